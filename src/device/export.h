/*
 * An *export* is device memory that other programs may map. CUDA allocates it and OpenCL imports
 * it, so only NVIDIA's cards have any. It is one range of addresses, made of *pieces* that are
 * separate allocations, so that it can grow and shrink at its end.
 *
 * A program that maps an export can also write to it at any time. So its addresses are those of
 * foreign memory (see foreign.h): use them only for copies, reads and device_clear(). No kernel
 * sees them, and they hold no guard.
 */
#pragma once

#include "device/device.h"
#include "os/cuda.h"

#define DEVICE_EXPORTS 1024
#define DEVICE_UUID_BYTES 16

struct device_export {
    uint64_t address;
    uint64_t bytes;       /* once it has all its pieces */
    uint64_t piece_bytes; /* the size of each piece but the last, which may be smaller */
    uint64_t held_bytes;  /* the size of the pieces that exist */

    /* Private. */
    struct cuda_properties properties;
    struct export_piece *pieces;
};

/* Whether any card's driver can import memory, without which there are no exports. */
bool device_can_export(const struct device *device);

/*
 * Returns the card that is the GPU with this UUID. Fails with -ENOTSUP if no card can have exports,
 * and with -EXDEV if that GPU is not one of them.
 */
int device_export_card(const struct device *device, const uint8_t uuid[DEVICE_UUID_BYTES],
                       struct error *error);

/*
 * Sets up an export of at least `bytes`, with no piece yet. `number` is below DEVICE_EXPORTS, and
 * no other export of the device has it. The struct must stay in place until device_export_close().
 */
int device_export_open(struct device *device, unsigned card, unsigned number, uint64_t bytes,
                       struct device_export *export, struct error *error);

/* The export must have no piece left. */
void device_export_close(struct device *device, struct device_export *export);

/* The `number` of the export that holds the address. */
unsigned device_export_number(uint64_t address);

static inline uint64_t device_export_next_piece_bytes(const struct device_export *export)
{
    return min_u64(export->piece_bytes, export->bytes - export->held_bytes);
}

/* The offset of the last piece that exists. There must be one. */
static inline uint64_t device_export_last_piece(const struct device_export *export)
{
    return round_down(export->held_bytes - 1, export->piece_bytes);
}

/*
 * Allocates the next piece, or fails with -ENOMEM if the card is full. The piece may hold anybody's
 * old data, so the caller must overwrite all of it.
 */
int device_export_grow(struct device *device, struct device_export *export, struct error *error);

/*
 * Waits for all queued operations, and releases the last piece. The driver frees it once no program
 * has it mapped.
 */
void device_export_shrink(struct device *device, struct device_export *export);

/*
 * Returns a new descriptor of piece number `index`, for cuMemImportFromShareableHandle(), or a
 * negative errno.
 */
int device_export_descriptor(const struct device_export *export, uint64_t index,
                             struct error *error);
