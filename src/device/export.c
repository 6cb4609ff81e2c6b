#include "device/export.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "device/internal.h"

/*
 * A file that moves into an export is on the card twice for the length of a piece. So a piece takes
 * at most this part of the card.
 */
#define PIECES_PER_CARD 16

_Static_assert(DEVICE_FOREIGN_SLOTS + DEVICE_EXPORTS < SCRATCH_ADDRESS >> FOREIGN_SHIFT,
               "every export needs a slot");

bool device_can_export(const struct device *device)
{
    for (unsigned i = 0; i < device->count; i++)
        if (device->cards[i]->importer.create)
            return true;
    return false;
}

int device_export_card(const struct device *device, const uint8_t uuid[DEVICE_UUID_BYTES],
                       struct error *error)
{
    if (!device_can_export(device))
        return foreign_unsupported(device, error);
    for (unsigned i = 0; i < device->count; i++) {
        const struct importer *importer = &device->cards[i]->importer;
        if (importer->create && !memcmp(importer->uuid, uuid, sizeof importer->uuid))
            return (int)i;
    }
    return error_set(error, -EXDEV, "the volume is on another device");
}

/* Describes allocations on the card that can be exported. CUDA needs no context for them. */
static int find_properties(const struct cuda *cuda, const struct card *card,
                           struct cuda_properties *properties, struct error *error)
{
    struct cuda_uuid uuid;
    for (int number = 0, found; !cuda->device(&found, number); number++) {
        *properties = (struct cuda_properties){CUDA_PINNED, CUDA_POSIX_FD,
                                               .location = {CUDA_ON_DEVICE, found}};
        if (!cuda->device_uuid(&uuid, found) &&
            !memcmp(uuid.bytes, card->importer.uuid, sizeof uuid))
            return 0;
    }
    return error_set(error, -ENOTSUP, "the daemon's CUDA does not list %s", card->info.name);
}

static uint64_t choose_piece_bytes(const struct card *card, uint64_t grain)
{
    uint64_t most = min_u64(card->info.memory / PIECES_PER_CARD, card->info.largest_allocation);
    uint64_t bytes = DEVICE_MOST_ARENA_BYTES;
    while (bytes > most && bytes > CHUNK_BYTES)
        bytes /= 2;
    return round_up(bytes, grain);
}

int device_export_open(struct device *device, unsigned card, unsigned number, uint64_t bytes,
                       struct device_export *export, struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    struct cuda_properties properties;
    size_t grain;
    int status = cuda ? find_properties(cuda, device->cards[card], &properties, error) : -ENOTSUP;
    if (!status)
        status =
            cuda_check(cuda->granularity(&grain, &properties, 0), "ask for the page size", error);
    if (status)
        return status;
    uint64_t slot = DEVICE_FOREIGN_SLOTS + 1 + number;
    *export = (struct device_export){
        device_address_on(SCRATCH_ADDRESS | slot << FOREIGN_SHIFT, card), round_up(bytes, grain),
        choose_piece_bytes(device->cards[card], grain), .properties = properties};
    export->pieces = calloc(div_up(export->bytes, export->piece_bytes), sizeof *export->pieces);
    if (!export->pieces)
        return error_no_memory(error);
    device->cards[card]->exports[number] = export;
    return 0;
}

void device_export_close(struct device *device, struct device_export *export)
{
    card_at(device, export->address)->exports[device_export_number(export->address)] = NULL;
    free(export->pieces);
}

unsigned device_export_number(uint64_t address)
{
    return foreign_slot(address) - DEVICE_FOREIGN_SLOTS - 1;
}

static int descriptor_of(const struct export_piece *piece, struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    int fd = -1;
    int status = cuda_check(cuda->export_handle(&fd, piece->handle, CUDA_POSIX_FD, 0),
                            "export the file's memory", error);
    return status ? status : fd;
}

static void release_handle(const struct export_piece *piece)
{
    struct error error;
    if (cuda_check(cuda_load(&error)->release(piece->handle), "free exported memory", &error))
        log_error("%s", error.text);
}

static int import_piece(struct card *card, struct export_piece *piece, uint64_t bytes,
                        struct error *error)
{
    int fd = descriptor_of(piece, error);
    if (fd < 0)
        return fd;
    piece->buffer = foreign_import_buffer(card, fd, bytes, error);
    if (piece->buffer)
        return 0;
    close(fd);
    return -EIO;
}

/* OpenCL has a piece acquired for as long as it exists, since other programs only read it. */
static int hand_over(struct device *device, enum op_kind kind, uint64_t address)
{
    struct device_wait wait = {0};
    foreign_hand_over(device, kind, address, &wait);
    return device_wait(device, &wait);
}

static void free_last_piece(struct card *card, struct device_export *export)
{
    uint64_t start = device_export_last_piece(export);
    struct export_piece *piece = &export->pieces[start / export->piece_bytes];
    cl_check(card, clReleaseMemObject(piece->buffer), "clReleaseMemObject");
    release_handle(piece);
    card->export_bytes -= export->held_bytes - start;
    export->held_bytes = start;
}

int device_export_grow(struct device *device, struct device_export *export, struct error *error)
{
    const struct cuda *cuda = cuda_load(error);
    struct card *card = card_at(device, export->address);
    uint64_t start = export->held_bytes, bytes = device_export_next_piece_bytes(export);
    struct export_piece *piece = &export->pieces[start / export->piece_bytes];
    int status = cuda_check(cuda->create(&piece->handle, bytes, &export->properties, 0),
                            "allocate GPU memory to move the file into", error);
    if (status)
        return status;
    status = import_piece(card, piece, bytes, error);
    if (status) {
        release_handle(piece);
        return status;
    }
    export->held_bytes += bytes;
    card->export_bytes += bytes;
    if (!hand_over(device, OP_ACQUIRE, export->address + start))
        return 0;
    free_last_piece(card, export);
    return error_set(error, -EIO, "OpenCL cannot use the memory that the file was to move into");
}

/* The queue is in order, so waiting for the release waits for all earlier operations too. */
void device_export_shrink(struct device *device, struct device_export *export)
{
    hand_over(device, OP_RELEASE, export->address + device_export_last_piece(export));
    free_last_piece(card_at(device, export->address), export);
}

int device_export_descriptor(const struct device_export *export, uint64_t index,
                             struct error *error)
{
    if (index >= div_up(export->held_bytes, export->piece_bytes))
        return error_set(error, -ERANGE, "the file's memory has no such piece");
    return descriptor_of(&export->pieces[index], error);
}
