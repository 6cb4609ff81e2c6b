/*
 * vramfs-faulty is the daemon, linked so that shims stand between its own code and OpenCL and libc.
 * A test steers them through the file that VRAMFS_FAULT_PANEL names. Keep panel.py in step.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum fault_layer {
    FAULT_NONE,
    FAULT_OPENCL,
    FAULT_ALLOCATION,
};

enum panel_order {
    ORDER_NONE,
    ORDER_WIPE,   /* `slab` of the last card, or with -1 all memory of each, becomes zeros */
    ORDER_REVIVE, /* undoes the loss of a device whose calls only pretended to fail */
};

struct panel {
    _Atomic int64_t layer;     /* whose calls are counted */
    _Atomic int64_t countdown; /* the call that brings it to 0 fails */
    _Atomic int64_t lasting;   /* and so do all later ones */
    _Atomic int64_t fired;     /* calls that failed */
    _Atomic int64_t slept;     /* seconds added to CLOCK_BOOTTIME */
    _Atomic int64_t order;     /* ORDER_NONE again once it is carried out */
    _Atomic int64_t slab;
    _Atomic int64_t events, buffers; /* made and not released */
};

extern struct panel *panel;

bool fault_strikes(enum fault_layer layer);

#define WRAPPED(name) __typeof__(name) __real_##name, __wrap_##name
