/*
 * Runs the serial algorithms on the host, with one thread for each file. A thread hashes one half
 * of a stream's buffer (see job/workspace.h) while the device fills the other.
 */
#include <errno.h>
#include <stdlib.h>

#include "base/clock.h"
#include "job/workspace.h"
#include "tools/hash/cpu.h"
#include "tools/hash/job.h"

#define PIECE_BYTES (WORKSPACE_STREAM_BYTES / 2)
/* After this many, other threads get a turn with the stream. */
#define TURN_BYTES (16 * PIECE_BYTES)
#define PRINT_TIME (20 * MILLISECOND)

struct hash_host {
    struct hashing *hashing;
    _Atomic size_t next; /* the first entry that no thread has looked at */
    _Atomic int stop;    /* a negative errno once the job has given up */
    pthread_t threads[WORKSPACE_STREAMS];
    size_t thread_count;

    pthread_mutex_t lock;
    pthread_cond_t ended;
    size_t ended_count; /* under the lock */
};

struct piece {
    uint8_t *data;
    size_t length;
    struct device_wait wait;
};

/* One file, as far as it was read. */
struct reading {
    struct job *job;
    const struct store_file *file;
    uint64_t offset;
    struct hash_cpu hash;
};

static void fetch(struct reading *reading, struct piece *piece, uint64_t end)
{
    piece->length = min_u64(end - reading->offset, PIECE_BYTES);
    piece->wait = (struct device_wait){0};
    if (!piece->length)
        return;
    store_read(reading->job->store, reading->file, reading->offset, piece->data, piece->length,
               &piece->wait);
    device_flush(reading->job->device);
    reading->offset += piece->length;
}

static int take_turn(struct reading *reading, const struct workspace *stream)
{
    uint64_t end = min_u64(reading->file->size, reading->offset + TURN_BYTES);
    struct piece pieces[2] = {{.data = stream->output},
                              {.data = (uint8_t *)stream->output + PIECE_BYTES}};
    int status = 0;
    fetch(reading, &pieces[0], end);
    for (size_t at = 0; pieces[at].length; at ^= 1) {
        if (device_wait(reading->job->device, &pieces[at].wait))
            return -EIO;
        status = job_stopped(reading->job);
        if (status)
            break;
        fetch(reading, &pieces[at ^ 1], end);
        hash_cpu_add(&reading->hash, pieces[at].data, pieces[at].length);
        reading->job->done_bytes += pieces[at].length;
    }
    return status;
}

static void skip_hole(struct reading *reading)
{
    int64_t data = store_seek(reading->file, reading->offset, true);
    uint64_t zeros = (data < 0 ? reading->file->size : (uint64_t)data) - reading->offset;
    if (hash_cpu_add_zeros(&reading->hash, zeros)) {
        reading->offset += zeros;
        reading->job->done_bytes += zeros;
    }
}

static int stopped(const struct hash_host *host)
{
    return host->stop ? host->stop : job_stopped(host->hashing->job);
}

static void hash_file(struct hash_host *host, size_t entry)
{
    struct job *job = host->hashing->job;
    struct hash_result *result = &host->hashing->results[entry];
    struct reading reading = {.job = job, .file = &job->view->entries[entry].file};
    hash_cpu_begin(&reading.hash, result->algorithm);
    int status = 0;
    struct workspace *stream;
    while (!status && reading.offset < reading.file->size && !(status = stopped(host)) &&
           !(status = workspace_acquire_stream(job, &stream))) {
        skip_hole(&reading);
        status = take_turn(&reading, stream);
        workspace_release(job, stream);
    }
    hash_cpu_end(&reading.hash, result->digest);
    if (!stopped(host))
        hash_conclude(host->hashing, entry, status);
}

static void *work(void *argument)
{
    struct hash_host *host = argument;
    size_t entry;
    while (!stopped(host) && (entry = host->next++) < host->hashing->job->view->count)
        if (host->hashing->results[entry].due && host->hashing->results[entry].on_host)
            hash_file(host, entry);
    pthread_mutex_lock(&host->lock);
    host->ended_count++;
    pthread_cond_signal(&host->ended);
    pthread_mutex_unlock(&host->lock);
    return NULL;
}

int hash_host_start(struct hashing *hashing, size_t count, struct hash_host **out)
{
    struct hash_host *host = *out = calloc(1, sizeof *host);
    if (!host)
        return -ENOMEM;
    host->hashing = hashing;
    pthread_mutex_init(&host->lock, NULL);
    sync_cond_init(&host->ended);
    size_t wanted = min_u64(min_u64(count, WORKSPACE_STREAMS), sync_cpu_count());
    int code = 0;
    while (host->thread_count < wanted &&
           !(code = pthread_create(&host->threads[host->thread_count], NULL, work, host)))
        host->thread_count++;
    return code && !host->thread_count ? hash_host_finish(host, -code) : 0;
}

/* Waits a little, and returns whether all threads have ended. */
static bool await_threads(struct hash_host *host)
{
    uint64_t deadline = clock_now() + PRINT_TIME;
    pthread_mutex_lock(&host->lock);
    while (host->ended_count < host->thread_count &&
           sync_cond_wait_until(&host->ended, &host->lock, deadline))
        continue;
    bool ended = host->ended_count == host->thread_count;
    pthread_mutex_unlock(&host->lock);
    return ended;
}

int hash_host_finish(struct hash_host *host, int status)
{
    for (bool ended = false; !status && !ended;) {
        ended = await_threads(host);
        status = hash_print(host->hashing);
    }
    host->stop = status;
    for (size_t i = 0; i < host->thread_count; i++)
        pthread_join(host->threads[i], NULL);
    pthread_cond_destroy(&host->ended);
    pthread_mutex_destroy(&host->lock);
    free(host);
    return status;
}
