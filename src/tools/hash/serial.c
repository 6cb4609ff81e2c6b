/*
 * Runs the serial algorithms on the device, with one work-item for each file. A round advances
 * every active file by a slice of a few chunks. The host keeps the files' states between rounds, so
 * that no workspace is held for long.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/trace.h"
#include "job/window.h"
#include "job/workspace.h"
#include "tools/hash/hasher.h"
#include "tools/hash/job.h"
#include "tools/hash/kernels.h"

#define MAX_ACTIVE_FILES 16384U

_Static_assert(WORKSPACE_TILES / MAX_ACTIVE_FILES >= SERIAL_SLICE_TILES, "the tiles must fit");

static const struct serial_algorithm {
    const struct kernel *kernel;
    bool little_endian; /* the byte order of the digest's words */
    uint32_t initial[8];
} algorithms[HASH_ALGORITHM_COUNT] = {
    [HASH_SHA256] = {&kernel_sha256,
                     false,
                     {0x6a09e667, 0xbb67ae85, 0x3c6ef372, 0xa54ff53a, 0x510e527f, 0x9b05688c,
                      0x1f83d9ab, 0x5be0cd19}},
    [HASH_SHA1] = {&kernel_sha1,
                   false,
                   {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476, 0xc3d2e1f0}},
    [HASH_MD5] = {&kernel_md5, true, {0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476}},
    [HASH_FNV1A64] = {&kernel_fnv1a64, false, {FNV_BASIS >> 32, (uint32_t)FNV_BASIS}},
};

/* A file that has been started and is not finished. */
struct active_file {
    size_t entry;
    uint64_t chunk; /* the next to be hashed */
    uint32_t state[8];
};

struct serial {
    struct hashing *hashing;
    struct job *job;
    enum hash_algorithm id;
    const struct serial_algorithm *algorithm;
    size_t next; /* the first entry that was not looked at */
    struct active_file *active_files;
    size_t active_count;
    /* The last round used the bounce buffer, whose size may limit the next. */
    bool used_bounce_buffer;
};

/*
 * The first `slice_count` active files get a slice each. A slice is empty if the slab set or the
 * bounce buffer has no room for the file's next chunk.
 */
struct round {
    struct workspace *workspace;
    struct slab_set slabs;
    uint32_t slice_count, tile_count;
    uint64_t bytes;
};

/* Starts more files while there is room. Returns whether any file is active. */
static bool admit_files(struct serial *serial)
{
    for (; serial->next < serial->job->view->count && serial->active_count < MAX_ACTIVE_FILES;
         serial->next++) {
        const struct hash_result *result = &serial->hashing->results[serial->next];
        if (!result->due || result->algorithm != serial->id || result->on_host)
            continue;
        struct active_file *active = &serial->active_files[serial->active_count++];
        *active = (struct active_file){.entry = serial->next};
        memcpy(active->state, serial->algorithm->initial, sizeof active->state);
    }
    return serial->active_count;
}

static const struct store_file *file_of(const struct serial *serial,
                                        const struct active_file *active)
{
    return &serial->job->view->entries[active->entry].file;
}

/* An empty file has one tile too, for its padding. */
static uint64_t chunk_count(const struct store_file *file)
{
    return max_u64(div_up(file->size, CHUNK_BYTES), 1);
}

static void add_slice(struct serial *serial, struct round *round, uint64_t chunks)
{
    const struct active_file *active = &serial->active_files[round->slice_count];
    const struct store_file *file = file_of(serial, active);
    struct serial_slice slice = {.first_tile = round->tile_count,
                                 .size_low = (uint32_t)file->size,
                                 .size_high = (uint32_t)(file->size >> 32)};
    uint64_t end = min_u64(active->chunk + chunks, chunk_count(file));
    for (uint64_t chunk = active->chunk; chunk < end; chunk++) {
        struct tile *tile = &round->workspace->tiles[round->tile_count];
        if (!window_tile(serial->job, round->workspace, &round->slabs, file, chunk, tile))
            break;
        round->bytes += tile->length;
        round->tile_count++;
    }
    slice.end_tile = round->tile_count;
    memcpy(slice.state, active->state, sizeof slice.state);
    ((struct serial_slice *)round->workspace->output)[round->slice_count++] = slice;
}

static int launch(struct serial *serial, struct round *round)
{
    size_t bytes = round->slice_count * sizeof(struct serial_slice);
    struct job_params params = workspace_params(round->workspace, round->tile_count, bytes);
    struct device_launch launch = {
        .kernel = serial->algorithm->kernel,
        .slabs = &round->slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = div_up(round->slice_count, SERIAL_GROUP_SIZE),
        .group_size = SERIAL_GROUP_SIZE,
    };
    workspace_send_tiles(round->workspace, 0, round->tile_count);
    workspace_send_output(round->workspace, bytes);
    workspace_launch(round->workspace, &launch);
    return workspace_collect(round->workspace, bytes);
}

static void finish_file(struct serial *serial, const struct active_file *active)
{
    uint8_t *digest = serial->hashing->results[active->entry].digest;
    for (size_t i = 0; i < ARRAY_LEN(active->state); i++) {
        uint32_t word = active->state[i];
        hash_put_number(digest + i * sizeof word,
                        serial->algorithm->little_endian ? __builtin_bswap32(word) : word,
                        sizeof word);
    }
    hash_conclude(serial->hashing, active->entry, 0);
}

static void take_states(struct serial *serial, const struct round *round)
{
    const struct serial_slice *slices = round->workspace->output;
    size_t kept = 0;
    for (size_t i = 0; i < serial->active_count; i++) {
        struct active_file active = serial->active_files[i];
        if (i < round->slice_count) {
            active.chunk += slices[i].end_tile - slices[i].first_tile;
            memcpy(active.state, slices[i].state, sizeof active.state);
        }
        if (active.chunk < chunk_count(file_of(serial, &active)))
            serial->active_files[kept++] = active;
        else
            finish_file(serial, &active);
    }
    serial->active_count = kept;
    serial->job->done_bytes += round->bytes;
}

/* Advances many files a little rather than a few a lot, since the work-items run side by side. */
static int run_round(struct serial *serial, struct workspace *workspace)
{
    struct workspaces *workspaces = serial->job->workspaces;
    uint64_t launch_bytes = workspaces_launch_bytes(workspaces, serial->algorithm->kernel);
    uint64_t room =
        serial->used_bounce_buffer ? min_u64(launch_bytes, workspace->bounce_bytes) : launch_bytes;
    uint64_t chunks = clamp_u64(room / CHUNK_BYTES / serial->active_count, 1, SERIAL_SLICE_TILES);
    struct round round = {.workspace = workspace};
    workspace->follows_chunks = true;
    while (round.slice_count < serial->active_count && round.bytes < launch_bytes)
        add_slice(serial, &round, chunks);
    serial->used_bounce_buffer = workspace->bounce_used;

    uint64_t started = clock_now();
    int status = launch(serial, &round);
    /*
     * With few files a round takes as long as one slice, and a smaller launch size would not help.
     */
    if (round.bytes >= launch_bytes / 2)
        workspaces_record_round(workspaces, serial->algorithm->kernel, round.bytes,
                                clock_now() - started);
    trace_timed(TRACE_JOB_LAUNCH, round.bytes, started);
    if (!status)
        take_states(serial, &round);
    return status;
}

int hash_serial(struct hashing *hashing, enum hash_algorithm algorithm)
{
    struct job *job = hashing->job;
    struct serial serial = {
        .hashing = hashing,
        .job = job,
        .id = algorithm,
        .algorithm = &algorithms[algorithm],
        .active_files =
            calloc(min_u64(job->view->count, MAX_ACTIVE_FILES), sizeof *serial.active_files),
    };
    if (!serial.active_files)
        return -ENOMEM;
    int status = workspace_await_kernel(job, serial.algorithm->kernel);
    struct workspace *workspace;
    while (!status && admit_files(&serial) && !(status = workspace_acquire(job, &workspace))) {
        status = run_round(&serial, workspace);
        workspace_release(job, workspace);
        if (!status)
            status = hash_print(hashing);
    }
    free(serial.active_files);
    return status;
}
