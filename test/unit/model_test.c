/* Random operations on a few files, held against plain arrays. Each case has a fixed seed. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../support/faults/panel.h"
#include "base/clock.h"
#include "fixture.h"
#include "fs/backing/folder.h"
#include "fs/view.h"
#include "kernels/builtin.h"
#include "store/internal.h"

#define FILES 4
#define MAX_SIZE (5 * MIB) /* past one leaf of a map, and past the blocks of a stream */

struct plain {
    struct inode *inode;
    struct stream_reader reader;
    char name[16];
    uint64_t size;
    char *bytes; /* zeros from `size` on */
};

struct model {
    struct fixture *fixture;
    uint64_t random;
    uint64_t reach; /* files stay below this size */
    bool alone;     /* no other model runs, so this one may make the disk fail */
    bool may_fill;  /* ENOSPC is an accepted answer */
    unsigned steps, refusals, steps_to_reclaim;
    struct fixture_shape shape;
    struct store_features features; /* the first model's count */
    struct store_savings most;      /* that were seen */
    struct plain files[FILES];
    char *buffer;
    struct view *view; /* of the first file, which then held `frozen` */
    char *frozen;
};

static uint64_t below(struct model *model, uint64_t limit)
{
    return limit ? fixture_random(&model->random) % limit : 0;
}

/* Mostly small numbers and those near a chunk border, where the mistakes are. */
static uint64_t pick(struct model *model, uint64_t limit)
{
    uint64_t border = below(model, limit / CHUNK_BYTES + 1) * CHUNK_BYTES;
    const uint64_t choices[] = {
        below(model, 100),
        below(model, 5000),
        below(model, 70000),
        border,
        border,
        sub_or_zero(border + below(model, 5), 2),
        below(model, limit),
    };
    return min_u64(choices[below(model, ARRAY_LEN(choices))], limit);
}

/* How much of a change took place. */
static uint64_t accepted(struct model *model, ssize_t result, uint64_t length)
{
    if (result == (ssize_t)length)
        return length;
    assert_true(model->may_fill || panel->layer);
    model->refusals++;
    if (result >= 0)
        return (uint64_t)result;
    assert_int_equal(result, panel->layer == FAULT_DISK && result == -EIO ? -EIO : -ENOSPC);
    return 0;
}

static void put(struct plain *file, uint64_t offset, const char *data, uint64_t length)
{
    memmove(file->bytes + offset, data, length);
    if (length)
        file->size = max_u64(file->size, offset + length);
}

/* Random bytes, text, zeros, or what some other file has in the same place of a chunk. */
static void make_data(struct model *model, char *data, uint64_t offset, uint64_t length)
{
    const struct plain *other = &model->files[below(model, FILES)];
    uint64_t kind = below(model, 8);
    if (kind < 2)
        fixture_fill(&model->random, data, length);
    else if (kind < 5)
        fixture_fill_text(&model->random, data, length);
    else if (kind < 6)
        memset(data, 0, length);
    else
        memcpy(data, other->bytes + offset % CHUNK_BYTES, length);
}

/* With no `data`, some is made up. */
static void write_bytes(struct model *model, struct plain *file, uint64_t offset, const char *data,
                        uint64_t length)
{
    struct staging *staging = device_staging(model->fixture->device);
    if (data)
        memcpy(staging->data, data, length);
    else
        make_data(model, staging->data, offset, length);
    struct fs_write write = {offset, staging->data, length, below(model, 2) ? staging : NULL,
                             .from_mapping = false};
    ssize_t result = fs_write(model->fixture->fs, file->inode, &write, NULL);
    put(file, offset, staging->data, accepted(model, result, length));
    staging_put(staging);
}

static void do_write(struct model *model, struct plain *file, uint64_t offset, uint64_t length)
{
    write_bytes(model, file, offset, NULL, min_u64(length, STAGING_BYTES));
}

static void do_read(struct model *model, struct plain *file, uint64_t offset, uint64_t length)
{
    uint64_t expected = min_u64(length, sub_or_zero(file->size, offset));
    bool at_once = length <= STAGING_BYTES && below(model, 2);
    assert_int_equal((at_once ? fixture_request : fixture_read)(
                         model->fixture, file->inode, &file->reader, offset, model->buffer, length),
                     expected);
    assert_true(!memcmp(model->buffer, file->bytes + offset, expected));
}

/* Long enough to be fetched ahead, with a write ahead of the reader half way. */
static void do_stream(struct model *model, struct plain *file, uint64_t offset)
{
    uint64_t step = 1 + below(model, 20000);
    for (int i = 0; i < 80 && offset + 2 * step < model->reach; i++, offset += step) {
        if (i == 70)
            do_write(model, file, offset + below(model, step), 1);
        do_read(model, file, offset, step);
    }
}

static void do_truncate(struct model *model, struct plain *file, uint64_t size)
{
    struct stat st = {.st_size = (off_t)size};
    assert_int_equal(fs_setattr(model->fixture->fs, file->inode, &fixture_root, FS_SET_SIZE, &st),
                     0);
    memset(file->bytes + size, 0, sub_or_zero(file->size, size));
    file->size = size;
}

static void do_fallocate(struct model *model, struct plain *file, uint64_t offset, uint64_t length)
{
    static const int modes[] = {0,
                                FALLOC_FL_KEEP_SIZE,
                                FALLOC_FL_ZERO_RANGE,
                                FALLOC_FL_ZERO_RANGE | FALLOC_FL_KEEP_SIZE,
                                FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                                FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE};
    int mode = modes[below(model, ARRAY_LEN(modes))];
    int status =
        length ? fs_fallocate(model->fixture->fs, file->inode, mode, offset, length, NULL, NULL)
               : 0;
    if (!length || (status && !accepted(model, status, 1))) {
        /* A hole that could not be finished may have been begun. */
        if (length && mode & FALLOC_FL_PUNCH_HOLE)
            do_truncate(model, file, min_u64(offset, file->size));
        return;
    }
    if (mode & (FALLOC_FL_ZERO_RANGE | FALLOC_FL_PUNCH_HOLE))
        memset(file->bytes + offset, 0, length);
    if (!(mode & FALLOC_FL_KEEP_SIZE))
        file->size = max_u64(file->size, offset + length);
}

static void do_copy(struct model *model, struct plain *file, uint64_t offset, uint64_t length)
{
    struct plain *from = &model->files[below(model, FILES)];
    uint64_t source = pick(model, from->size);
    if (below(model, 2)) {
        offset = round_down(offset, CHUNK_BYTES);
        source = round_down(source, CHUNK_BYTES);
    }
    ssize_t result =
        fs_copy(model->fixture->fs, file->inode, offset, from->inode, source, length, NULL);
    length = min_u64(length, from->size - source);
    if (from == file && ranges_overlap(offset, length, source, length))
        assert_int_equal(result, -EINVAL);
    else
        put(file, offset, from->bytes + source, accepted(model, result, length));
}

/* Whatever SEEK_HOLE calls a hole must be zeros. */
static void do_seek(struct plain *file, uint64_t offset)
{
    int64_t hole = fs_seek(file->inode, offset, false);
    if (offset >= file->size) {
        assert_int_equal(hole, -ENXIO);
        return;
    }
    assert_in_range(hole, offset, file->size);
    int64_t data = fs_seek(file->inode, (uint64_t)hole, true);
    uint64_t end = data == -ENXIO ? file->size : (uint64_t)data;
    assert_true(end > (uint64_t)hole || end == file->size);
    char any = 0;
    for (uint64_t at = (uint64_t)hole; at < end; at++)
        any = (char)(any | file->bytes[at]);
    assert_int_equal(any, 0);
}

static void toggle_view(struct model *model)
{
    struct fs *fs = model->fixture->fs;
    if (!model->view) {
        struct view_operand operand = {.path = model->files[0].name, .name = ""};
        struct view_request request = {
            .caller = &fixture_root, .operands = &operand, .operand_count = 1};
        assert_int_equal(view_take(fs, &request, &model->view), 0);
        assert_int_equal(model->view->entries[0].file.size, model->files[0].size);
        memcpy(model->frozen, model->files[0].bytes, model->files[0].size);
        if (!model->shape.backed) /* whose views are no snapshots */
            return;
    }
    const struct store_file *file = &model->view->entries[0].file;
    if (below(model, 2) && (model->shape.backed || model->shape.spills))
        assert_int_equal(store_fetch(fs_store(fs), &(struct store_fetch){.file = file}, 1, NULL),
                         0);
    struct device_wait wait = {0};
    store_read(fs_store(fs), file, 0, model->buffer, file->size, &wait);
    assert_int_equal(device_wait(model->fixture->device, &wait), 0);
    assert_true(!memcmp(model->buffer, model->frozen, file->size));
    view_release(model->view);
    model->view = NULL;
}

static void do_sync(struct model *model, struct plain *file)
{
    assert_int_equal(fs_sync(model->fixture->fs, file->inode), 0);
    struct store_savings now = fs_usage(model->fixture->fs).store.savings, *most = &model->most;
    *most =
        (struct store_savings){max_u64(most->compress, now.compress),
                               max_u64(most->dedup, now.dedup), max_u64(most->zeros, now.zeros)};
}

/*
 * Chance alone seldom makes equal chunks, and fewer still on one card of a pool. They go past the
 * files' ends, because chunks that are reserved or often overwritten are not settled.
 */
static void do_duplicates(struct model *model, struct plain *file)
{
    struct plain *files[] = {file, &model->files[below(model, FILES)]};
    uint64_t offsets[ARRAY_LEN(files)];
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        offsets[i] = below(model, model->reach / CHUNK_BYTES) * CHUNK_BYTES;
        do_truncate(model, files[i], offsets[i]);
    }
    make_data(model, model->buffer, 0, CHUNK_BYTES);
    for (size_t i = 0; i < ARRAY_LEN(files); i++) {
        write_bytes(model, files[i], offsets[i], model->buffer, CHUNK_BYTES);
        do_sync(model, files[i]);
    }
}

static void shrink(struct store *store)
{
    store_lock_reclaim(store);
    arenas_shrink(store);
    store_unlock_reclaim(store);
}

static void do_reclaim(struct model *model)
{
    struct error error;
    if (fs_reclaim(model->fixture->fs, false, NULL, &error) && !panel->layer)
        fail_msg("%s", error.text);
}

static void do_release(struct model *model)
{
    struct error error;
    struct store_release release = {below(model, 2) ? UINT64_MAX : below(model, 2 * MIB),
                                    .sleep = !below(model, 8)};
    if (below(model, 3)) {
        do_reclaim(model);
        return;
    }
    if (fs_release(model->fixture->fs, release, NULL, &error) && !panel->layer)
        fail_msg("%s", error.text);
    /* Among threads, the scheduler would otherwise decide whether the card is ever used again. */
    if (!model->alone)
        model->steps_to_reclaim = 5;
}

/* A write that the disk refuses must change nothing, and neither must a release. */
static void do_with_bad_disk(struct model *model, struct plain *file, uint64_t offset,
                             uint64_t length)
{
    panel->countdown = (int64_t)below(model, 4) + 1;
    panel->lasting = true;
    panel->layer = below(model, 2) ? FAULT_DISK : FAULT_DISK_FULL;
    /* Within one chunk, since a write that ends in EIO does not say how far it came. */
    do_write(model, file, offset, min_u64(length, CHUNK_BYTES - offset % CHUNK_BYTES));
    do_release(model);
    do_write(model, file, offset, min_u64(length, CHUNK_BYTES - offset % CHUNK_BYTES));
    panel->layer = FAULT_NONE;
}

/* Another program writes in the folder, and ours opens the file again. */
static void do_write_in_folder(struct model *model, struct plain *file, uint64_t offset,
                               uint64_t length)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", *model->fixture->folders, file->name);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    make_data(model, model->buffer, offset, length = min_u64(length, MIB));
    assert_int_equal(pwrite(fd, model->buffer, length, (off_t)offset), length);
    close(fd);
    put(file, offset, model->buffer, length);
    folder_close(file->inode, O_RDWR);
    assert_int_equal(folder_open(file->inode, &fixture_root, O_RDWR), 0);
}

static void step_on_disk(struct model *model, struct plain *file, uint64_t offset, uint64_t length)
{
    uint64_t choice = below(model, 100);
    if (model->steps_to_reclaim && !--model->steps_to_reclaim)
        do_reclaim(model);
    if (choice < 1 || (choice >= 95 && !model->alone))
        do_release(model);
    else if (choice < 2 && model->alone)
        do_with_bad_disk(model, file, offset, length);
    else if (choice < 4 && model->shape.backed)
        do_write_in_folder(model, file, offset, length);
    else if (choice < 30)
        do_read(model, file, offset, length);
}

static void step(struct model *model)
{
    struct plain *file = &model->files[below(model, FILES)];
    uint64_t offset = pick(model, model->reach), length = pick(model, model->reach - offset);
    if (model->shape.backed || model->shape.spills)
        step_on_disk(model, file, offset, length);
    uint64_t choice = below(model, 100);
    if (choice < 25) {
        do_write(model, file, offset, length);
    } else if (choice < 30) { /* enough at once to be scattered by the kernel */
        for (int i = 0; i < 20; i++)
            do_write(model, file, below(model, model->reach - 5000), below(model, 5000));
    } else if (choice < 32) {
        do_duplicates(model, file);
    } else if (choice < 37) {
        do_sync(model, file);
    } else if (choice < 50) {
        do_read(model, file, offset, length);
    } else if (choice < 52) {
        do_stream(model, file, offset);
    } else if (choice < 62) {
        do_truncate(model, file, offset);
    } else if (choice < 72) {
        do_fallocate(model, file, offset, length);
    } else if (choice < 87) {
        do_copy(model, file, offset, length);
    } else if (choice < 92) {
        do_seek(file, offset);
    } else if (choice < 96) {
        fs_open(model->fixture->fs, file->inode);
        fs_close(model->fixture->fs, file->inode, true);
    } else if (choice < 99 && !model->may_fill) {
        toggle_view(model);
    } else {
        if (model->shape.elastic) /* the maintenance thread would wait for a second */
            shrink(fs_store(model->fixture->fs));
        fixture_check(model->fixture);
    }
}

static void *run_model(void *argument)
{
    struct model *model = argument;
    model->buffer = malloc(MAX_SIZE);
    model->frozen = malloc(MAX_SIZE);
    assert_true(model->buffer && model->frozen);
    for (unsigned i = 0; i < FILES; i++) {
        struct plain *file = &model->files[i];
        snprintf(file->name, sizeof file->name, "%u-%u", (unsigned)model->random % 1000, i % FILES);
        file->inode = fixture_file(model->fixture, file->name);
        if (model->shape.backed)
            assert_int_equal(folder_open(file->inode, &fixture_root, O_RDWR), 0);
        file->bytes = calloc(1, MAX_SIZE);
        assert_non_null(file->bytes);
    }
    for (unsigned i = 0; i < model->steps; i++)
        step(model);
    if (model->view)
        toggle_view(model);
    for (struct plain *file = model->files; file < model->files + FILES; file++) {
        do_read(model, file, 0, MAX_SIZE);
        stream_reader_close(&file->reader);
        if (model->shape.backed)
            folder_close(file->inode, O_RDWR);
        fixture_delete(model->fixture, file->name, file->inode);
        free(file->bytes);
    }
    free(model->buffer);
    free(model->frozen);
    return NULL;
}

/* Runs the models at once on one volume, which must then be empty. */
static void run_models(uint64_t bytes, uint64_t slab_bytes, struct model *models, size_t count)
{
    struct fixture fixture;
    pthread_t threads[8];
    struct store_features features = models[0].features;
    fixture_open_shaped(&fixture, bytes, slab_bytes, features, models[0].shape);
    assert_int_equal(device_await_kernel(fixture.device, &kernel_move, 120 * SECOND), 0);
    for (size_t i = 0; i < count; i++)
        models[i].fixture = &fixture;
    models[0].alone = count == 1;
    for (size_t i = 1; i < count; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_model, &models[i]), 0);
    run_model(&models[0]);
    for (size_t i = 1; i < count; i++)
        assert_int_equal(pthread_join(threads[i], NULL), 0);

    struct fs_usage usage = fs_usage(fixture.fs);
    assert_int_equal(usage.store.used_bytes, 0);
    assert_int_equal(usage.store.stranded_bytes, 0);
    if (models[0].shape.backed || models[0].shape.spills) {
        uint64_t least = count == 1 ? 100 : 10; /* threads meet in another order each time */
        assert_in_range(usage.store.residency.hits, least, UINT64_MAX);
        assert_in_range(usage.store.residency.misses, least, UINT64_MAX);
        assert_int_equal(usage.store.residency.spilled_bytes, 0);
    }
    if (!models[0].shape.backed) { /* whose fsync settles nothing */
        assert_int_equal(models[0].most.compress > 0, features.compress);
        assert_int_equal(models[0].most.dedup > 0, features.dedup);
        assert_int_equal(models[0].most.zeros > 0, features.compress || features.dedup);
    }
    assert_int_equal(usage.logical_bytes, 0);
    assert_int_equal(usage.inodes, 1);
    assert_int_equal(device_stats(fixture.device).errors, 0);
    assert_true(models[0].shape.backed || device_stats(fixture.device).kernel_launches > 0);
    fixture_close(&fixture);
}

struct mode {
    struct store_features features;
    struct fixture_shape shape;
};

/* Settling is slow on a processor, and so is a disk, so those modes take fewer steps. */
static struct model model_for(void **state, uint64_t seed, uint64_t reach, unsigned steps)
{
    const struct mode *mode = *state;
    bool settles = mode->features.compress || mode->features.dedup;
    steps /= mode->shape.backed || mode->shape.spills ? 3 : 1;
    return (struct model){.random = seed,
                          .reach = reach,
                          .features = mode->features,
                          .shape = mode->shape,
                          .steps = settles ? steps / 4 : steps};
}

static void small_files_in_size_classes(void **state)
{
    struct model model = model_for(state, 1, 150000, 10000);
    run_models(4 * MIB, 0, &model, 1);
}

static void large_files_over_many_slabs(void **state)
{
    struct model model = model_for(state, 2, MAX_SIZE, 3000);
    run_models(32 * MIB, 256 * KIB, &model, 1);
}

static void a_volume_that_keeps_filling(void **state)
{
    struct model model = model_for(state, 3, 600000, 10000);
    model.may_fill = true;
    run_models(model.features.compress ? 512 * KIB : 768 * KIB, 0, &model, 1);
    assert_true(model.refusals > model.steps / 100);
}

static void four_threads_at_once(void **state)
{
    struct model models[4];
    for (unsigned i = 0; i < ARRAY_LEN(models); i++)
        models[i] = model_for(state, 10 + i, 1500000, 1500);
    run_models(40 * MIB, 4 * MIB, models, ARRAY_LEN(models));
}

static struct mode raw, compress = {.features.compress = true}, dedup = {.features.dedup = true};
static struct mode both = {.features = {.compress = true, .dedup = true}};
static struct mode elastic_pool = {{.compress = true, .dedup = true},
                                   {.pool = true, .elastic = true}};
static struct mode raw_pool = {.shape.pool = true};
static struct mode backed = {.shape.backed = true}, spilling = {.shape.spills = true};
static struct mode backed_both = {{.compress = true, .dedup = true},
                                  {.backed = true, .elastic = true}};
static struct mode spilling_both = {{.compress = true, .dedup = true},
                                    {.spills = true, .pool = true}};

#define IN_MODE(test, mode)                                                                        \
    {                                                                                              \
#test " (" #mode ")", test, NULL, NULL, &(mode)                                            \
    }
#define IN_ALL_MODES(test)                                                                         \
    IN_MODE(test, raw), IN_MODE(test, compress), IN_MODE(test, dedup), IN_MODE(test, both)

int main(void)
{
    const struct CMUnitTest tests[] = {
        IN_ALL_MODES(small_files_in_size_classes),
        IN_ALL_MODES(large_files_over_many_slabs),
        IN_ALL_MODES(a_volume_that_keeps_filling),
        IN_ALL_MODES(four_threads_at_once),
        IN_MODE(large_files_over_many_slabs, elastic_pool),
        IN_MODE(a_volume_that_keeps_filling, raw_pool),
        IN_MODE(a_volume_that_keeps_filling, elastic_pool),
        IN_MODE(four_threads_at_once, elastic_pool),
        IN_MODE(small_files_in_size_classes, backed),
        IN_MODE(large_files_over_many_slabs, backed),
        IN_MODE(four_threads_at_once, backed_both),
        IN_MODE(small_files_in_size_classes, spilling),
        IN_MODE(large_files_over_many_slabs, spilling_both),
        IN_MODE(a_volume_that_keeps_filling, spilling),
        IN_MODE(four_threads_at_once, spilling),
        IN_MODE(four_threads_at_once, spilling_both),
    };
    fixture_allow_pools();
    if (getenv("VRAMFS_TEST_FILTER"))
        cmocka_set_test_filter(getenv("VRAMFS_TEST_FILTER"));
    return cmocka_run_group_tests(tests, NULL, NULL);
}
