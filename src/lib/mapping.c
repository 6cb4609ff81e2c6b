/* Maps a file's own device memory, or else makes a private copy of the file. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/connection.h"
#include "lib/file.h"
#include "lib/memory.h"
#include "lib/report.h"
#include "lib/transfer.h"
#include "os/local_socket.h"

struct vramfs_mapping {
    struct vramfs_memory *memory;
    uint64_t shift, size;         /* where the file lies in the memory */
    struct connection connection; /* has no socket for a private copy */
    struct error reason;          /* for a private copy */
};

/* Returns how far past an aligned address the file should start. */
static uint64_t choose_shift(const struct vramfs_extent *extents, size_t count)
{
    uint64_t roughly[SHARE_MAP_LEAST_ALIGNMENT] = {0}, fully[SHARE_MAP_ALIGNMENT] = {0}, best = 0;
    for (size_t i = 0; i < count; i++) {
        roughly[-extents[i].offset % SHARE_MAP_LEAST_ALIGNMENT] += extents[i].length;
        fully[-extents[i].offset % SHARE_MAP_ALIGNMENT] += extents[i].length;
    }
    for (uint64_t shift = 1; shift < SHARE_MAP_ALIGNMENT; shift++) {
        uint64_t own = roughly[shift % SHARE_MAP_LEAST_ALIGNMENT],
                 other = roughly[best % SHARE_MAP_LEAST_ALIGNMENT];
        best = own > other || (own == other && fully[shift] > fully[best]) ? shift : best;
    }
    return best;
}

/* Sharing */

/*
 * Opens the file again, for writing, so that Linux checks everything that could forbid that: modes,
 * a read-only mount and security modules. Closing that descriptor would release the POSIX locks of
 * this process, so a file that has any lock is left alone.
 */
static int reopen_for_writing(int fd, const char *link, struct error *reason)
{
    if (file_is_locked(fd))
        return error_set(reason, -1, "the file is locked, and is not open for writing");
    int writable = (int)TEMP_FAILURE_RETRY(open(link, O_RDWR | O_NONBLOCK | O_CLOEXEC));
    if (writable < 0)
        error_format(reason,
                     "only a program that may write to the file can share it, and this one cannot "
                     "open it for writing: %s",
                     strerror(errno));
    return writable;
}

static int fetch_piece(void *context, uint64_t index, struct error *reason)
{
    const struct connection *connection = context;
    struct share_answer answer;
    int fd;
    local_socket_send(connection->socket, &index, sizeof index, -1); /* a failure gets no answer */
    bool received = connection_receive(connection, &answer, &fd);
    if (received)
        return fd >= 0 ? fd : error_set(reason, -EMFILE, "too many files are open");
    if (fd >= 0)
        close(fd);
    *reason = answer.error;
    return -EIO;
}

/* Returns whether the daemon has moved the file into memory that `mapping->connection` holds. */
static bool ask_daemon(struct vramfs_mapping *mapping, int fd, const struct share_address *address,
                       struct share_map *map)
{
    struct error *reason = &mapping->reason;
    struct share_answer answer;
    struct share_offer offer = {SHARE_VERSION, SHARE_MAPPING, .secret = address->secret};
    mapping->connection = connection_open(fd, address, offer, -1, &answer);
    if (mapping->connection.socket < 0)
        return error_set(reason, false, "%s", answer.error.text);
    map->token = answer.token;
    if (TEMP_FAILURE_RETRY(ioctl(fd, SHARE_MAP, map)))
        return error_set(reason, false, "the daemon cannot share the file: %s", strerror(errno));
    map->error.text[sizeof map->error.text - 1] = '\0';
    if (map->status)
        return error_set(reason, false, "%s", map->error.text);
    bool sound = map->piece_bytes && map->file_bytes <= sub_or_zero(map->memory_bytes, map->shift);
    return sound || error_set(reason, false, "the daemon gave an answer that makes no sense");
}

static bool share(struct vramfs_mapping *mapping, int fd, const struct share_address *address)
{
    struct vramfs_memory *memory = mapping->memory;
    struct error *reason = &mapping->reason;
    struct cuda_uuid uuid;
    if (cuda_check(memory->cuda->device_uuid(&uuid, memory->device), "identify the GPU", reason))
        return false;
    struct share_map map = {.shift = mapping->shift};
    char link[40];
    memcpy(map.uuid, uuid.bytes, sizeof map.uuid);
    snprintf(link, sizeof link, "/proc/thread-self/fd/%d", fd);
    if (readlink(link, map.path, sizeof map.path - 1) < 0)
        *map.path = '\0';

    int writable =
        (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR ? fd : reopen_for_writing(fd, link, reason);
    bool moved = writable >= 0 && ask_daemon(mapping, writable, address, &map);
    if (writable >= 0 && writable != fd)
        close(writable);
    if (!moved)
        return false;
    mapping->shift = map.shift;
    mapping->size = map.file_bytes;
    memory->held_bytes = map.memory_bytes;
    memory->part_bytes = map.piece_bytes;
    return !cuda_memory_import(memory, fetch_piece, &mapping->connection, reason);
}

static void let_go(struct vramfs_mapping *mapping)
{
    vramfs_memory_free(mapping->memory);
    connection_close(&mapping->connection);
    mapping->memory = NULL;
    mapping->connection.socket = -1;
}

/* Copying */

static int copy(struct vramfs_mapping *mapping, int fd, int device, struct error *error)
{
    struct statx file;
    if (statx(fd, "", AT_EMPTY_PATH, STATX_SIZE, &file)) {
        int status = -errno;
        return error_set(error, status, "cannot find the file's size: %s", strerror(-status));
    }
    struct vramfs_range range = {0, mapping->shift, file.stx_size};
    int64_t result = vramfs_alloc_cuda(device, mapping->shift + range.length, &mapping->memory);
    if (!result)
        result = vramfs_read(fd, mapping->memory, &range, 1);
    if (result < 0)
        return error_set(error, (int)result, "%.200s; a copy was needed because %.400s",
                         vramfs_error(), mapping->reason.text);
    mapping->size = (uint64_t)result;
    vramfs_memory_detach(mapping->memory);
    return 0;
}

static int map_or_copy(struct vramfs_mapping *mapping, int fd, int device, unsigned flags,
                       struct error *error)
{
    int status = flags & ~(unsigned)VRAMFS_MAP_NO_COPY
                     ? error_set(error, -EINVAL, "an unknown flag is set")
                     : transfer_check_readable(fd, error);
    if (status || (status = memory_open_cuda(device, 0, &mapping->memory, error)))
        return status;
    struct share_address address;
    bool on_volume = connection_find_address(fd, &address, &mapping->reason);
    if (on_volume && (status = file_write_back(fd, &(struct share_file_state){0}, error)))
        return status;
    if (on_volume && share(mapping, fd, &address))
        return 0;
    let_go(mapping);
    if (flags & VRAMFS_MAP_NO_COPY)
        return error_set(error, -ENOTSUP, "%s", mapping->reason.text);
    return copy(mapping, fd, device, error);
}

int vramfs_map_cuda(int fd, int device, const struct vramfs_extent *extents, size_t count,
                    unsigned flags, struct vramfs_mapping **mapping)
{
    struct error error;
    struct vramfs_mapping *made = malloc(sizeof *made);
    if (made)
        *made =
            (struct vramfs_mapping){.shift = choose_shift(extents, count), .connection.socket = -1};
    int status = made ? map_or_copy(made, fd, device, flags, &error) : error_no_memory(&error);
    if (status)
        vramfs_unmap(made);
    *mapping = status ? NULL : made;
    return (int)report_result(status, &error);
}

const void *vramfs_mapping_address(const struct vramfs_mapping *mapping)
{
    return mapping->memory->address + mapping->shift;
}

size_t vramfs_mapping_size(const struct vramfs_mapping *mapping)
{
    return mapping->size;
}

const char *vramfs_mapping_copy_reason(const struct vramfs_mapping *mapping)
{
    return mapping->connection.socket < 0 ? mapping->reason.text : NULL;
}

void vramfs_unmap(struct vramfs_mapping *mapping)
{
    if (mapping)
        let_go(mapping);
    free(mapping);
}
