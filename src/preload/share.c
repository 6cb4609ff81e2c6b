/*
 * For `vramctl run --share`: what sharing.py calls through ctypes, to put a mapping of a file's own
 * device memory in place of a copy from the host.
 */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>
#include <vramfs/vramfs.h>

#include "lib/file.h"
#include "preload/export.h"
#include "preload/mappings.h"
#include "preload/source.h"

/* sharing.py has the same fields. */
struct run_place {
    uint64_t mount_id, volume, inode, version; /* together they stand for the file's contents */
    uint64_t offset;
    uint64_t locked; /* see file_is_locked() */
    char path[PATH_MAX];
};

struct run_mapping {
    struct vramfs_mapping *mapping;
    const void *address;
    uint64_t size;
};

/* Whether those host addresses hold bytes of a file on a volume, unchanged, and if so which. */
EXPORT int vramfs_run_locate(uint64_t address, uint64_t bytes, struct run_place *place);

/* Maps the file that lies at those host addresses. Returns NULL, or the reason why it could not. */
EXPORT const char *vramfs_run_map(uint64_t address, uint64_t bytes, int device,
                                  const struct vramfs_extent *extents, size_t count,
                                  struct run_mapping *out);
EXPORT void vramfs_run_unmap(struct vramfs_mapping *mapping);

/* Counts bytes that needed no copy, for --report. */
EXPORT void vramfs_run_count_shared(uint64_t bytes);

int vramfs_run_locate(uint64_t address, uint64_t bytes, struct run_place *place)
{
    if (!mappings_hold(address, address + 1))
        return false;
    struct byte_range addresses = {address, address + bytes};
    struct source source;
    bool found = source_open(&source, addresses) == ON_DEVICE &&
                 source_prepare(&source, addresses) == ON_DEVICE;
    if (found) {
        const struct file_contents *contents = &source.contents;
        *place = (struct run_place){
            contents->state.mount_id, contents->volume, contents->inode,
            contents->state.version,  source.offset,    .locked = file_is_locked(source.fd)};
        char link[40];
        snprintf(link, sizeof link, "/proc/self/fd/%d", source.fd);
        found = readlink(link, place->path, sizeof place->path - 1) > 0;
    }
    source_close(&source, ON_DEVICE, 0);
    return found;
}

const char *vramfs_run_map(uint64_t address, uint64_t bytes, int device,
                           const struct vramfs_extent *extents, size_t count,
                           struct run_mapping *out)
{
    struct source source;
    const char *reason = NULL;
    if (source_open(&source, (struct byte_range){address, address + bytes}) != ON_DEVICE)
        reason = "the file has been deleted or replaced";
    else if (vramfs_map_cuda(source.fd, device, extents, count, VRAMFS_MAP_NO_COPY, &out->mapping))
        reason = vramfs_error();
    else
        *out = (struct run_mapping){out->mapping, vramfs_mapping_address(out->mapping),
                                    vramfs_mapping_size(out->mapping)};
    source_close(&source, ON_DEVICE, 0);
    return reason;
}

void vramfs_run_unmap(struct vramfs_mapping *mapping)
{
    vramfs_unmap(mapping);
}

void vramfs_run_count_shared(uint64_t bytes)
{
    report_shared(bytes);
}
