/* Launches kernels on a bare device, whose memory is a row of cells. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "device/device.h"
#include "fixture.h"
#include "tools/table.h"

#define RIG_CELLS 96U
#define RIG_CELL_BYTES (2 * CHUNK_BYTES)
#define RIG_GUARD 0xa5

/* Offsets in scratch. */
#define RIG_TABLE 0U
#define RIG_INPUT (16U << 10)
#define RIG_RESULTS (32U << 10)
#define RIG_OUTPUT (64U << 10)

static struct {
    struct device *device;
    bool small;   /* the device is a simulator, which can take only a few inputs */
    bool on_host; /* the driver is known to run no kernel */
    struct slab_set slabs;
    struct device_wait wait;
    uint64_t seed;
} rig;

static inline int rig_open(void **state)
{
    (void)state;
    const char *spec = getenv("VRAMFS_TEST_DEVICE");
    struct device_sizing sizing = {(uint64_t)RIG_CELLS * RIG_CELL_BYTES, MIB, .fit = false};
    struct error error;
    if (device_open(spec ? spec : "cpu", &rig.device, &error))
        fail_msg("%s", error.text);
    rig.small = strstr(device_info(rig.device)->name, "Oclgrind");
    rig.on_host = getenv("VRAMFS_TEST_ON_HOST");
    if (device_commit(rig.device, sizing, &error))
        fail_msg("%s", error.text);
    tools_add_kernels(rig.device);
    device_compile(rig.device);
    return 0;
}

static inline int rig_close(void **state)
{
    (void)state;
    device_close(rig.device);
    return 0;
}

static inline uint32_t rig_below(uint32_t limit)
{
    return (uint32_t)(fixture_random(&rig.seed) % limit);
}

static inline uint64_t rig_cell(uint32_t index)
{
    assert_in_range(index, 0, RIG_CELLS - 1);
    return (uint64_t)index * RIG_CELL_BYTES;
}

static inline uint64_t rig_scratch(uint32_t offset)
{
    return device_scratch(rig.device) + offset;
}

/* The same place as kernels know it. */
static inline uint32_t rig_offset(uint32_t offset)
{
    return device_scratch_offset(rig.device, rig_scratch(offset));
}

static inline void rig_wait(void)
{
    assert_int_equal(device_wait(rig.device, &rig.wait), 0);
    rig.wait = (struct device_wait){0};
}

static inline void rig_put(uint64_t address, const void *data, size_t length)
{
    if (length)
        device_upload(rig.device, address, data, length, &rig.wait);
    rig_wait();
}

static inline void rig_get(uint64_t address, void *data, size_t length)
{
    device_read(rig.device, address, data, length, &rig.wait);
    rig_wait();
}

static inline void rig_guard(uint64_t address, size_t length)
{
    static uint8_t guard[RIG_CELL_BYTES];
    memset(guard, RIG_GUARD, length);
    rig_put(address, guard, length);
}

static inline void rig_expect_guard(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        if (bytes[i] != RIG_GUARD)
            fail_msg("byte %zu of a guard was overwritten", i);
}

static inline uint32_t rig_locate(uint64_t address, uint32_t *offset)
{
    int slab = device_locate(rig.device, &rig.slabs, address, offset);
    assert_true(slab >= 0);
    return (uint32_t)slab;
}

/* Puts the bytes in a cell, and after them others that a kernel must not take for the tile's. */
static inline struct tile rig_tile(uint32_t cell, const void *data, uint32_t stored,
                                   uint32_t length)
{
    struct tile tile = {.stored = stored, .length = length};
    tile.flags = rig_locate(rig_cell(cell), &tile.offset);
    rig_put(rig_cell(cell), data, stored);
    rig_guard(rig_cell(cell) + stored, length - stored + 64);
    return tile;
}

static inline void rig_launch(const struct kernel *kernel, const void *params, size_t params_bytes,
                              size_t groups, size_t group_size)
{
    assert_int_equal(device_await_kernel(rig.device, kernel, 200 * SECOND), 0);
    assert_int_equal(device_runs_kernel(rig.device, kernel), !rig.on_host);
    struct device_launch launch = {.kernel = kernel,
                                   .slabs = &rig.slabs,
                                   .params = params,
                                   .params_bytes = params_bytes,
                                   .groups = groups,
                                   .group_size = group_size};
    device_launch(rig.device, &launch, &rig.wait);
    rig_wait();
}
