/*
 * The shim that injects faults. The linker's --wrap puts the files of this folder between the
 * project's own code and OpenCL, libc and libfuse; calls made inside those libraries are not seen.
 * vramfs-faulty is the daemon linked with all of the files, and the units have panel.c,
 * opencl.c and disk.c.
 *
 * A test steers the shim through the panel, and with a zeroed panel no call fails or waits. A unit
 * sets the fields itself. A mount test shares the panel with the daemon as the file that
 * VRAMFS_FAULT_PANEL names, and uses panel.py, which must be kept in step with this header.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

/* Which calls are counted, and may fail. */
enum fault_layer {
    FAULT_NONE,
    FAULT_OPENCL,     /* every OpenCL call */
    FAULT_ALLOCATION, /* every call that takes host memory */

    /*
     * Only the OpenCL calls that transfer, copy, fill, launch, wait or create a buffer. A failed
     * wait returns while its command may still run, and a refused buffer says that the card is
     * full.
     */
    FAULT_COMMAND,

    FAULT_DISK, /* every read, write and sync of a backing folder's file or of the spill file */
    FAULT_DISK_FULL, /* only those that need space, which fail with ENOSPC */
};

enum panel_order {
    ORDER_NONE,
    ORDER_WIPE,   /* zeroes slab `slab` of the last card; or with -1, all memory of every card */
    ORDER_REVIVE, /* undoes the loss of a device whose calls only pretended to fail */
};

/* What is held up for as long as `stall` keeps that value. */
enum panel_stall {
    STALL_NONE,
    STALL_DISK,  /* every write to an O_TMPFILE file, which is how an image is saved */
    STALL_READ,  /* the first FUSE read request that arrives while `stalled` is 0 */
    STALL_WRITE, /* the same for a write request */
    STALL_COPY,  /* every copy within the device, before the driver gets it */
};

struct panel {
    _Atomic int64_t layer;     /* an enum fault_layer; set it after the next two fields */
    _Atomic int64_t countdown; /* the call that brings it from 1 to 0 fails */
    _Atomic int64_t lasting;   /* if set, every call fails once the countdown is 0 */
    _Atomic int64_t calls;     /* counts the calls of the layer */
    _Atomic int64_t fired;     /* counts the calls that were made to fail */

    _Atomic int64_t events, buffers; /* OpenCL objects that were created and not yet released */
    _Atomic int64_t last_context;    /* the cl_context in which a buffer was last asked for */
    _Atomic int64_t full_context;    /* a cl_context that refuses every buffer, or 0 */

    _Atomic int64_t slept; /* seconds added to CLOCK_BOOTTIME, as by a suspend */
    _Atomic int64_t order; /* an enum panel_order; the daemon resets it when it is done */
    _Atomic int64_t slab;  /* the argument of ORDER_WIPE */

    _Atomic int64_t stall;       /* an enum panel_stall */
    _Atomic int64_t stalled;     /* the daemon sets it to 1 when it holds something up */
    _Atomic int64_t saves_begun; /* counts the writes to an O_TMPFILE file that is still empty */
};

extern struct panel *panel;

/* Whether the panel is a file that a test can reach. The daemon's helper processes have none. */
bool panel_is_shared(void);

/* Counts a call of that layer, and returns whether it must fail. */
bool fault_strikes(enum fault_layer layer);

/* Declares the real function and its replacement, under the names that the linker gives them. */
#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
