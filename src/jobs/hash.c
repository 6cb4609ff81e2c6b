/* The hash job. */
#include <errno.h>
#include <string.h>

#include "jobs/hasher.h"
#include "jobs/lane.h"
#include "jobs/window.h"
#include "util/clock.h"
#include "util/trace.h"

#define GROUP_SIZE 256

/* For a part that ends its file. Each has its own wait, so that a damaged file fails alone. */
struct ending {
    struct device_wait wait;
    uint8_t bytes[HASHER_ENDING_BYTES];
    char digest[HASHER_DIGEST_TEXT];
};

struct hashing {
    struct job *job;
    const struct hasher *hasher;
    struct hash_state initial;
    struct hash_state state; /* of the file at hand */
    struct window window;
    struct buf endings; /* of struct ending: one for each part of the window */
};

static void queue_ending(struct hashing *hashing, const struct window_part *part,
                         struct ending *ending)
{
    const struct store_file *file = &part->entry->file;
    size_t length = part->last ? hashing->hasher->ending_length(file->size) : 0;
    ending->wait = (struct device_wait){0};
    if (length)
        store_read(hashing->job->store, file, file->size - length, ending->bytes, length,
                   &ending->wait);
}

/* Gives each tile the place of its sums, and returns the number of blocks. */
static uint32_t note_blocks(const struct window *window, uint32_t block_bytes)
{
    uint32_t blocks = 0;
    for (uint32_t i = 0; i < window->tile_count; i++) {
        window->tiles[i].note = blocks;
        blocks += (uint32_t)div_up(window->tiles[i].length, block_bytes);
    }
    return blocks;
}

static int sum_blocks(struct hashing *hashing, struct lane *lane)
{
    struct job *job = hashing->job;
    const struct hasher *hasher = hashing->hasher;
    const struct window *window = &hashing->window;
    size_t bytes = (size_t)note_blocks(window, hasher->block_bytes) * hasher->sum_bytes;
    struct job_params params = lane_params(lane, window->tile_count, bytes);
    struct device_launch launch = {
        .kernel = hasher->kernel,
        .slabs = &window->slabs,
        .params = &params,
        .params_bytes = sizeof params,
        .groups = window->tile_count,
        .group_size = min_u64(GROUP_SIZE, device_group_limit(job->device, hasher->kernel)),
    };
    uint64_t started = clock_now();
    lane_send_input(lane, job, hashing->initial.input, sizeof hashing->initial.input);
    lane_send_tiles(lane, window->tile_count);
    lane_launch(lane, &launch);
    int status = lane_collect(lane, bytes);
    lanes_measure(job->lanes, hasher->kernel, window->bytes, clock_now() - started);
    trace_timed(TRACE_JOB_LAUNCH, window->bytes, started);
    return status;
}

static void absorb_part(struct hashing *hashing, const struct lane *lane,
                        const struct window_part *part)
{
    const struct hasher *hasher = hashing->hasher;
    if (!part->first_chunk)
        hashing->state = hashing->initial;
    if (!part->tile_count)
        return;
    const struct tile *first = &lane->tiles[part->first_tile], *last = first + part->tile_count - 1;
    size_t blocks = last->note - first->note + div_up(last->length, hasher->block_bytes);
    const char *sums = (const char *)lane->output + (size_t)first->note * hasher->sum_bytes;
    hasher->absorb(&hashing->state, sums, blocks, part->last);
}

static void finish_part(struct hashing *hashing, struct window_part *part, struct ending *ending)
{
    int status = device_wait(hashing->job->device, &ending->wait);
    if (!part->error)
        part->error = status;
    if (part->last && !part->error)
        hashing->hasher->finish(&hashing->state, part->entry->file.size, ending->bytes,
                                ending->digest);
}

static int hash_in_lane(struct hashing *hashing, struct lane *lane)
{
    const struct hasher *hasher = hashing->hasher;
    struct window *window = &hashing->window;
    uint64_t fitting = LANE_OUTPUT_BYTES / hasher->sum_bytes * hasher->block_bytes;
    uint64_t pace = lanes_pace(hashing->job->lanes, hasher->kernel);
    int status = window_fill(window, lane->tiles, min_u64(pace, fitting), 0);
    struct window_part *parts = window_parts(window);
    size_t count = window_part_count(window);
    buf_truncate(&hashing->endings, 0);
    struct ending *endings = buf_extend(&hashing->endings, count * sizeof *endings);
    if (status || !endings)
        return -ENOMEM;

    /* These are ahead of the kernel in the queue, so waiting for that waits for them. */
    for (size_t i = 0; i < count; i++)
        queue_ending(hashing, &parts[i], &endings[i]);
    status = window->tile_count ? sum_blocks(hashing, lane) : 0;
    if (status)
        return status;
    window_find_damage(window);
    for (size_t i = 0; i < count; i++) {
        absorb_part(hashing, lane, &parts[i]);
        finish_part(hashing, &parts[i], &endings[i]);
    }
    return 0;
}

/* As sha256sum does: a leading backslash says that the name has escapes. */
static void print_line(struct buf *out, const char *digest, const char *name)
{
    static const char special[] = "\\\n\r";
    if (strpbrk(name, special))
        buf_add_char(out, '\\');
    buf_add_string(out, digest);
    buf_add_string(out, "  ");
    for (;;) {
        size_t plain = strcspn(name, special);
        buf_add(out, name, plain);
        name += plain;
        if (!*name)
            break;
        buf_add_string(out, *name == '\n' ? "\\n" : *name == '\r' ? "\\r" : "\\\\");
        name++;
    }
    buf_add_char(out, '\n');
}

static void print_file(struct job *job, const struct window_part *part, const char *digest)
{
    bool json = job->request.json;
    if (json) {
        document_open_object(&job->document, NULL);
        document_string(&job->document, "name", part->entry->name);
    }
    if (part->error) {
        job_file_error(job, part->entry->name, part->error);
    } else if (json) {
        document_number(&job->document, "size", part->entry->file.size);
        document_string(&job->document, "digest", digest);
    } else {
        print_line(&job->out, digest, part->entry->name);
    }
    if (json)
        document_close(&job->document);
}

static int hash_window(struct hashing *hashing)
{
    struct job *job = hashing->job;
    struct lane *lane;
    int status = lane_take(job, &lane);
    if (status)
        return status;
    status = hash_in_lane(hashing, lane);
    lane_give(job, lane);

    const struct window_part *parts = window_parts(&hashing->window);
    for (size_t i = 0; !status && i < window_part_count(&hashing->window) && parts[i].last; i++) {
        print_file(job, &parts[i], BUF_ITEMS(&hashing->endings, struct ending)[i].digest);
        status = job_flush_if_full(job);
    }
    return status;
}

static int run(struct job *job)
{
    struct hashing hashing = {
        .job = job,
        .hasher = &hasher_xxh3,
        .window = window_begin(job),
    };
    hashing.hasher->init(&hashing.initial);
    if (job->request.json) {
        document_string(&job->document, "algorithm", hash_algorithm_name(job->request.hash.algorithm));
        document_open_array(&job->document, "files");
    }
    int status = lane_await_kernel(job, hashing.hasher->kernel, 1);
    while (!status && window_more(&hashing.window)) {
        status = job_flush(job);
        if (!status)
            status = hash_window(&hashing);
    }
    window_free(&hashing.window);
    buf_free(&hashing.endings);
    return status;
}

const struct job_type job_hash = {.reads_files = true, .uses_kernels = true, .run = run};
