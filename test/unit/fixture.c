#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "fs/backing/folder.h"
#include "tools/table.h"

const struct caller fixture_root = {0};

/* PoCL calls its driver "pthread" before version 4, and then still answers to that. */
void fixture_allow_pools(void)
{
    setenv("POCL_DEVICES", "pthread pthread", true);
}

void fixture_open(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes)
{
    fixture_open_with(fixture, bytes, slab_bytes, (struct store_features){0});
}

void fixture_open_with(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes,
                       struct store_features features)
{
    fixture_open_shaped(fixture, bytes, slab_bytes, features, (struct fixture_shape){0});
}

static void add_disk(struct fixture *fixture, uint64_t bytes, bool backed)
{
    const char *parent = getenv("TMPDIR");
    assert_true(asprintf(fixture->folders, "%s/vramfs-unit.XXXXXX", parent ? parent : "/tmp") > 0);
    assert_non_null(mkdtemp(*fixture->folders));
    uint64_t card_bytes = device_sizing(fixture->device).bytes;
    struct store_residency residency = {backed, backed ? card_bytes : bytes,
                                        backed ? 0 : card_bytes, .spills = !backed,
                                        .folders = (const char *const *)fixture->folders};
    struct error error;
    if (store_set_residency(fs_store(fixture->fs), &residency, &error) ||
        (backed && folder_attach(fixture->fs, *fixture->folders, "/", false, &error)))
        fail_msg("%s", error.text);
}

void fixture_open_shaped(struct fixture *fixture, uint64_t bytes, uint64_t slab_bytes,
                         struct store_features features, struct fixture_shape shape)
{
    const char *spec = getenv("VRAMFS_TEST_DEVICE");
    struct error error;
    bool has_disk = shape.backed || shape.spills;
    *fixture = (struct fixture){0};
    if (device_open(shape.pool ? "0,1" : spec ? spec : "cpu", &fixture->device, &error))
        fail_msg("%s", error.text);
    struct device_sizing sizing = {has_disk ? round_up(bytes / 8, CHUNK_BYTES) : bytes, slab_bytes,
                                   .elastic = shape.elastic};
    sizing.extra_scratch = store_scratch_bytes(fixture->device, sizing, features);
    if (device_commit(fixture->device, sizing, &error))
        fail_msg("%s", error.text);
    tools_add_kernels(fixture->device);
    device_compile(fixture->device);
    fixture->fs =
        fs_create(fixture->device, &(struct fs_config){.root_mode = 0755, .features = features});
    assert_non_null(fixture->fs);
    if (has_disk)
        add_disk(fixture, bytes, shape.backed);
    fixture->root = fs_inode(fixture->fs, FS_ROOT_INO);
}

void fixture_check(struct fixture *fixture)
{
    struct buf problems = {0};
    assert_int_equal(fs_check(fixture->fs, &problems), 0);
    assert_string_equal(buf_string(&problems), "");
}

void fixture_expect_problem(struct fixture *fixture, const char *words)
{
    struct buf problems = {0};
    assert_int_equal(fs_check(fixture->fs, &problems), 0);
    if (!strstr(buf_string(&problems), words))
        fail_msg("expected '%s' in: %s", words, buf_string(&problems));
    buf_free(&problems);
}

void fixture_close(struct fixture *fixture)
{
    fixture_check(fixture);
    fs_destroy(fixture->fs);
    device_close(fixture->device);
    if (*fixture->folders)
        assert_int_equal(rmdir(*fixture->folders), 0);
    free(*fixture->folders);
}

struct inode *fixture_file(struct fixture *fixture, const char *name)
{
    struct inode *inode = NULL;
    struct fs_node node = {.mode = S_IFREG | 0644};
    assert_int_equal(fs_make(fixture->fs, fixture->root, name, &fixture_root, node, &inode), 0);
    return inode;
}

void fixture_write(struct fixture *fixture, struct inode *inode, uint64_t offset, const void *data,
                   size_t length)
{
    struct fs_write write = {.offset = offset, .data = data, .length = length};
    assert_int_equal(fs_write(fixture->fs, inode, &write, NULL), length);
}

static ssize_t read_once(struct fixture *fixture, struct inode *inode, struct stream_read *read)
{
    fs_read(fixture->fs, inode, read, true);
    ssize_t got = stream_wait(fs_store(fixture->fs), read);
    char *to = read->buffer;
    for (int i = 0; got > 0 && i < read->part_count; to += read->parts[i++].iov_len)
        memmove(to, read->parts[i].iov_base, read->parts[i].iov_len);
    stream_end(read);
    return got;
}

ssize_t fixture_read(struct fixture *fixture, struct inode *inode, struct stream_reader *reader,
                     uint64_t offset, void *data, size_t length)
{
    size_t done = 0;
    while (done < length) {
        struct stream_read read = {
            .reader = reader,
            .offset = offset + done,
            .length = min_u64(length - done, STAGING_BYTES),
            .buffer = (char *)data + done,
        };
        ssize_t got = read_once(fixture, inode, &read);
        if (got <= 0)
            return got ? got : (ssize_t)done;
        done += (size_t)got;
    }
    return (ssize_t)done;
}

ssize_t fixture_request(struct fixture *fixture, struct inode *inode, struct stream_reader *reader,
                        uint64_t offset, void *data, size_t length)
{
    struct staging *staging = device_staging(fixture->device);
    struct stream_read read = {reader, offset, length, staging->data, .full_size_buffer = true};
    ssize_t got = read_once(fixture, inode, &read);
    if (got > 0)
        memcpy(data, staging->data, (size_t)got);
    staging_put(staging);
    return got;
}

void fixture_delete(struct fixture *fixture, const char *name, struct inode *inode)
{
    assert_int_equal(fs_remove(fixture->fs, fixture->root, name, NULL, false), 0);
    fs_forget(fixture->fs, inode, 1);
}

/* SplitMix64. */
uint64_t fixture_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15U;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9U;
    z = (z ^ z >> 27) * 0x94d049bb133111ebU;
    return z ^ z >> 31;
}

void fixture_fill(uint64_t *state, void *data, size_t length)
{
    for (size_t at = 0; at < length; at += sizeof(uint64_t)) {
        uint64_t word = fixture_random(state);
        memcpy((char *)data + at, &word, min_u64(sizeof word, length - at));
    }
}

void fixture_fill_text(uint64_t *state, void *data, size_t length)
{
    for (size_t at = 0; at < length; at += 2 * sizeof(uint64_t)) {
        uint64_t word = fixture_random(state) % 64;
        fixture_fill(&word, (char *)data + at, min_u64(2 * sizeof(uint64_t), length - at));
    }
}
