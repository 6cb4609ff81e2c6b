/* The ioctls of proto/share.h: transfers to and from a program's own memory, and GPU mappings. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/tally.h"
#include "base/trace.h"
#include "control/share_socket.h"
#include "fuse/cache/cache.h"
#include "fuse/ops.h"

/*
 * A transfer is queued in steps of this size. The device works on one step while the next is being
 * queued, and the file is unlocked between steps.
 */
#define STEP_BYTES (128 * MIB)

/* NOLINTNEXTLINE(misc-redundant-expression) */
_Static_assert(SHARE_FILE_BLKSIZE == STAGING_BYTES, "clients tell a volume's files by it");

struct transfer {
    fuse_req_t req;
    struct daemon *daemon;
    struct handle *handle;
    const struct device_foreign *memory;
    struct device_wait wait;
    uint64_t moved;
};

/* read_step() or write_step(). Returns how many bytes it queued, or a negative errno. */
typedef ssize_t transfer_step(struct transfer *transfer, struct share_range range);

static struct store_target target_at(const struct transfer *transfer, uint64_t offset)
{
    const struct device_foreign *memory = transfer->memory;
    return (struct store_target){memory->host ? memory->host + offset : NULL,
                                 memory->address + offset};
}

static ssize_t read_step(struct transfer *transfer, struct share_range range)
{
    bool touch_atime = !transfer->moved && !(transfer->handle->flags & O_NOATIME);
    return (ssize_t)fs_read_to(transfer->daemon->fs, transfer->handle->inode, range.file_offset,
                               target_at(transfer, range.memory_offset), range.length, touch_atime,
                               &transfer->wait);
}

static ssize_t write_step(struct transfer *transfer, struct share_range range)
{
    struct store_target target = target_at(transfer, range.memory_offset);
    struct fs_write write = {range.file_offset, target.data, range.length, .source = target.address,
                             .wait = &transfer->wait};
    return fs_write(transfer->daemon->fs, transfer->handle->inode, &write,
                    &(struct fs_cancel_check){request_interrupted, transfer->req});
}

/*
 * Queues one range, or its part before the end of the file. After a short write, the next step
 * returns the error.
 */
static int queue_range(struct transfer *transfer, struct share_range range, transfer_step *step)
{
    while (range.length) {
        struct share_range part = range;
        part.length = min_u64(range.length, STEP_BYTES);
        ssize_t done = step(transfer, part);
        if (done <= 0)
            return (int)done;
        range.file_offset += (uint64_t)done;
        range.memory_offset += (uint64_t)done;
        range.length -= (uint64_t)done;
        if (transfer->moved % STEP_BYTES + (uint64_t)done >= STEP_BYTES)
            device_flush(transfer->daemon->device);
        transfer->moved += (uint64_t)done;
    }
    return 0;
}

static int move(struct transfer *transfer, const struct share_range *ranges, size_t count,
                transfer_step *step)
{
    struct device *device = transfer->daemon->device;
    int status = 0;
    device_foreign_begin(device, transfer->memory, &transfer->wait);
    for (size_t i = 0; !status && i < count; i++)
        status = queue_range(transfer, ranges[i], step);
    device_foreign_end(device, transfer->memory, &transfer->wait);
    int outcome = device_wait(device, &transfer->wait);
    return outcome ? outcome : status ? status : (int)transfer->moved;
}

/* If the device has just failed, a backed file's second try comes from the folder. */
static int read_ranges(struct transfer *transfer, const struct share_range *ranges, size_t count)
{
    int result = move(transfer, ranges, count, read_step);
    if (result != -EIO || !fs_is_backed(transfer->handle->inode))
        return result;
    transfer->moved = 0;
    transfer->wait = (struct device_wait){0};
    return move(transfer, ranges, count, read_step);
}

static int write_ranges(struct transfer *transfer, const struct share_range *ranges, size_t count)
{
    struct daemon *daemon = transfer->daemon;
    struct handle *handle = transfer->handle;
    uint64_t lowest = UINT64_MAX;
    for (size_t i = 0; i < count; i++)
        lowest = ranges[i].length ? min_u64(lowest, ranges[i].file_offset) : lowest;
    if (lowest == UINT64_MAX)
        return 0;
    int result = cache_begin_library_write(daemon->cache, handle, lowest);
    if (result)
        return result;
    handle->written = true;
    remove_file_privileges(transfer->req, handle->inode, fuse_req_ctx(transfer->req)->uid != 0);
    result = move(transfer, ranges, count, write_step);
    fuse_lowlevel_notify_inval_inode(daemon->session, handle->ino, -1, 0);
    cache_end_bypass(daemon->cache, handle);
    return result;
}

static int serve(fuse_req_t req, struct handle *handle, bool writing, const void *in, size_t size)
{
    uint64_t started = clock_now();
    struct daemon *daemon = daemon_of(req);
    struct share_transfer arguments;
    int count = (writing ? handle_writes(handle) : handle_reads(handle))
                    ? share_decode(in, size, &arguments)
                    : -EBADF;
    if (count < 0)
        return count;
    struct registration *registration =
        share_socket_borrow(daemon->share_socket, &arguments.token, false);
    if (!registration)
        return -ESTALE;
    struct transfer transfer = {req, daemon, handle, .memory = registration_memory(registration)};
    bool host = transfer.memory->host;
    int result = share_check_ranges(arguments.ranges, (size_t)count, transfer.memory->bytes,
                                    host ? SHARE_HOST_BYTES : SHARE_CUDA_BYTES);
    if (!result)
        result = writing ? write_ranges(&transfer, arguments.ranges, (size_t)count)
                         : read_ranges(&transfer, arguments.ranges, (size_t)count);
    share_socket_return(registration);
    if (result < 0)
        return result;
    fuse_reply_ioctl(req, result, NULL, 0);
    static const enum trace_path paths[2][2] = {{TRACE_READ_TO_GPU, TRACE_WRITE_FROM_GPU},
                                                {TRACE_READ_TO_SHARED, TRACE_WRITE_FROM_SHARED}};
    trace_timed(paths[host][writing], transfer.moved, started);
    return 0;
}

/* FUSE names the calling thread. Returns its process, or 0 if that cannot be found. */
static pid_t calling_process(fuse_req_t req)
{
    static const char key[] = "\nTgid:";
    char text[512];
    requester_read(req, "status", text, sizeof text);
    const char *line = strstr(text, key);
    return line ? (pid_t)strtol(line + strlen(key), NULL, 10) : 0;
}

static int connect_caller(fuse_req_t req, const void *in)
{
    pid_t process = calling_process(req);
    if (!process)
        return -ESRCH;
    int32_t fd;
    memcpy(&fd, in, sizeof fd);
    int status = share_socket_take_connection(daemon_of(req)->share_socket, fuse_req_ctx(req)->uid,
                                              process, fd);
    if (!status)
        fuse_reply_ioctl(req, 0, NULL, 0);
    return status;
}

static struct gpu_mapper mapper_of(fuse_req_t req)
{
    struct gpu_mapper mapper = {calling_process(req), .uid = fuse_req_ctx(req)->uid};
    char name[40];
    snprintf(name, sizeof name, "task/%ld/comm", (long)mapper.pid); /* a thread may have its own */
    requester_read(req, name, mapper.program, sizeof mapper.program);
    mapper.program[strcspn(mapper.program, "\n")] = '\0';
    return mapper;
}

static int map_file(fuse_req_t req, struct handle *handle, const void *in)
{
    struct daemon *daemon = daemon_of(req);
    struct share_map map;
    memcpy(&map, in, sizeof map);
    map.path[sizeof map.path - 1] = '\0';
    if (!handle_reads(handle) || !handle_writes(handle))
        return -EBADF;
    if (map.shift >= SHARE_MAP_ALIGNMENT)
        return -EINVAL;
    struct registration *registration = share_socket_borrow(daemon->share_socket, &map.token, true);
    if (!registration)
        return -ESTALE;
    struct gpu_mapping_request request = {mapper_of(req), map.path, map.uuid, (uint32_t)map.shift,
                                          SHARE_MAP_LEAST_ALIGNMENT};
    struct gpu_mapping *mapping;
    map.status = gpu_mapping_create(daemon->fs, handle->inode, &request,
                                    &(struct fs_cancel_check){request_interrupted, req}, &mapping,
                                    &map.error);
    if (!map.status) {
        map.shift = store_export_shift(mapping->export);
        map.file_bytes = mapping->size;
        map.memory_bytes = store_export_memory(mapping->export)->bytes;
        map.piece_bytes = store_export_memory(mapping->export)->piece_bytes;
        registration_set_mapping(registration, mapping);
    }
    share_socket_return(registration);
    if (map.status == -EINTR)
        return -EINTR;
    fuse_reply_ioctl(req, 0, &map, sizeof map);
    return 0;
}

/* A client can claim any amount, but not so much at once that a counter wraps. */
static int count_copy(fuse_req_t req, const void *in)
{
    struct share_copy_count count;
    memcpy(&count, in, sizeof count);
    if (max_u64(count.on_device, count.from_host) > KIB * GIB)
        return -ERANGE;
    tally_add_run_copy(count.on_device, count.from_host);
    fuse_reply_ioctl(req, 0, NULL, 0);
    return 0;
}

bool share_op_ioctl(fuse_req_t req, struct handle *handle, unsigned command, const void *in,
                    size_t in_size)
{
    int status;
    if (command == SHARE_ADDRESS) {
        struct share_address description;
        status = share_socket_describe(daemon_of(req)->share_socket, &description);
        if (!status)
            fuse_reply_ioctl(req, 0, &description, sizeof description);
    } else if (handle && command == SHARE_FILE_STATE) {
        struct daemon *daemon = daemon_of(req);
        struct share_file_state state = {daemon->started,
                                         .has_writers = cache_has_writers(daemon->cache, handle)};
        state.version =
            fs_version(handle->inode); /* after that, as a writer may close in between */
        fuse_reply_ioctl(req, 0, &state, sizeof state);
        status = 0;
    } else if (command == SHARE_CONNECT && in_size == _IOC_SIZE(command)) {
        status = connect_caller(req, in);
    } else if (handle && command == SHARE_MAP && in_size == _IOC_SIZE(command)) {
        status = map_file(req, handle, in);
    } else if (handle && command == SHARE_COUNT_COPY && in_size == _IOC_SIZE(command)) {
        status = count_copy(req, in);
    } else if (handle && (command == SHARE_READ(in_size) || command == SHARE_WRITE(in_size))) {
        status = serve(req, handle, command == SHARE_WRITE(in_size), in, in_size);
    } else {
        return false;
    }
    if (status)
        reply_status(req, status);
    return true;
}
