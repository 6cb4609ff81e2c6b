#include "job/sink.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "fs/as_caller.h"
#include "job/announcer.h"

static bool is_stopped(void *job)
{
    return job_stopped(job);
}

struct fs_cancel_check job_cancel_check(struct job *job)
{
    return (struct fs_cancel_check){is_stopped, job};
}

static int explain(struct sink *sink, int status)
{
    struct job *job = sink->job;
    if (!status || job_stopped(job))
        return status ? job_stopped(job) : 0;
    const char *cause = status == -EXDEV ? request_path_error(status) : strerror(-status);
    return error_set(&job->failure, status, "cannot write %.400s: %s", job->request.output, cause);
}

static int find_directory(struct sink *sink, const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    if (strlen(name) > FS_NAME_MAX)
        return -ENAMETOOLONG;
    memcpy(sink->name, name, strlen(name) + 1);
    char *directory = slash ? strndup(path, (size_t)(name - path)) : strdup("/");
    if (!directory)
        return -ENOMEM;
    struct inode *dir;
    int status = fs_resolve_as(sink->job->fs, &sink->job->caller, directory, &dir);
    sink->dir = status ? NULL : dir;
    free(directory);
    return status;
}

/*
 * Fails early if the name cannot be given, so that no work is wasted. Narrows `*mode` to that of
 * the file to be replaced, so that a private file stays private.
 */
static int check_name(struct sink *sink, mode_t *mode)
{
    struct job *job = sink->job;
    struct inode *old;
    int status = fs_may_name(job->fs, &job->caller, sink->dir, sink->name);
    if (status || fs_lookup(job->fs, sink->dir, sink->name, &old))
        return status;
    struct stat st;
    fs_stat(old, &st);
    fs_forget(job->fs, old, 1);
    if (S_ISREG(st.st_mode))
        *mode &= st.st_mode | S_IRWXU;
    return S_ISDIR(st.st_mode) ? -EISDIR : 0;
}

int sink_open(struct sink *sink, struct job *job, mode_t mode)
{
    *sink = (struct sink){.job = job};
    if (!job->output_path)
        return 0;
    struct inode *inode;
    int status = find_directory(sink, job->output_path);
    if (!status)
        status = check_name(sink, &mode);
    if (!status)
        status = fs_make(job->fs, sink->dir, NULL, &job->caller,
                         (struct fs_node){.mode = S_IFREG | mode}, &inode);
    if (!status) {
        sink->inode = inode;
        fs_open(job->fs, inode);
    }
    return explain(sink, status);
}

static int add(struct sink *sink, struct fs_write write)
{
    struct fs_cancel_check cancel_check = job_cancel_check(sink->job);
    write.offset = sink->size;
    ssize_t written = fs_write(sink->job->fs, sink->inode, &write, &cancel_check);
    sink->size += write.length;
    return explain(sink, written < 0 ? (int)written : (size_t)written < write.length ? -ENOSPC : 0);
}

int sink_write(struct sink *sink, const void *data, size_t length)
{
    if (sink->inode)
        return add(sink, (struct fs_write){.data = data, .length = length});
    sink->size += length;
    return buf_add(&sink->pending, data, length) ? 0 : -ENOMEM;
}

int sink_copy(struct sink *sink, uint64_t address, uint64_t length)
{
    if (sink->inode)
        return add(sink, (struct fs_write){.source = address, .length = length});
    char *room = buf_extend(&sink->pending, length);
    if (!room)
        return -ENOMEM;
    struct device_wait wait = {0};
    sink->size += length;
    device_read(sink->job->device, address, room, length, &wait);
    return device_wait(sink->job->device, &wait);
}

int sink_preallocate(struct sink *sink, uint64_t bytes)
{
    uint64_t size = round_up(sink->size + bytes, CHUNK_BYTES);
    if (!sink->inode || size <= sink->preallocated)
        return 0;
    sink->preallocated = size;
    return explain(sink, fs_preallocate(sink->job->fs, sink->inode, size));
}

struct device_range sink_extent(const struct sink *sink, uint64_t most)
{
    return sink->preallocated ? fs_extent(sink->job->fs, sink->inode, sink->size, most)
                              : (struct device_range){0};
}

int sink_flush(struct sink *sink)
{
    int status = job_stopped(sink->job);
    if (!status && sink->file)
        status = newfile_write(sink->file, sink->pending.data, sink->pending.length,
                               &sink->job->failure);
    for (size_t at = 0; !status && !sink->file && at < sink->pending.length; at += PIPE_BYTES)
        status = job_send_file(sink->job, sink->pending.data + at,
                               min_u64(sink->pending.length - at, PIPE_BYTES));
    buf_truncate(&sink->pending, 0);
    return status;
}

static void announce(struct sink *sink)
{
    size_t length = strlen(sink->name);
    struct buf names = {.data = sink->name, .length = length + 1};
    announcer_run(sink->job, sink->dir, strlen(sink->job->output_path) - length, &names);
}

int sink_commit(struct sink *sink)
{
    struct job *job = sink->job;
    int status = sink_flush(sink);
    if (!status && sink->file)
        return newfile_commit(sink->file, &job->failure);
    if (status || !sink->inode)
        return status ? status : job_send_file(job, "", 0);
    if (sink->preallocated)
        status = fs_preallocate(job->fs, sink->inode, sink->size);
    if (!status)
        status = fs_confirm(job->fs, sink->inode);
    if (!status)
        status = fs_place_as(job->fs, &job->caller, sink->inode, sink->dir, sink->name);
    if (!status && !job->framed)
        announce(sink);
    return explain(sink, status);
}

void sink_close(struct sink *sink)
{
    struct fs *fs = sink->job->fs;
    if (sink->inode) {
        fs_close(fs, sink->inode, true);
        fs_forget(fs, sink->inode, 1);
    }
    if (sink->dir)
        fs_forget(fs, sink->dir, 1);
    buf_free(&sink->pending);
}
