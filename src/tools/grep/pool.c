#include "tools/grep/pool.h"

#include <stdlib.h>

#include "base/sync.h"

/*
 * Each thread has a finder or a helper process of its own, so this bounds their memory. A search
 * that gets no thread does the work itself.
 */
#define THREADS_IN_ALL 32

/* A batch is large if it has this many bytes of text, or all the lines that it may have. */
#define LARGE_BATCH_BYTES (256 * KIB)
#define FEWEST_SLICE_LINES 16
#define KEPT_SPAN_BYTES (64 * KIB) /* of a slice, from one batch to the next */

static _Atomic unsigned threads_in_all;

struct worker {
    struct line_pool *pool;
    struct matcher *matcher; /* the thread frees it, since a helper dies with its thread */
    pthread_t thread;
};

struct line_pool {
    const struct scan *scan;
    struct matcher *matcher;
    bool drafts;
    struct worker workers[POOL_THREADS];
    size_t worker_count;

    pthread_mutex_t lock; /* guards the rest; no other is taken inside it */
    pthread_cond_t started, idle;
    bool closing;
    struct line *lines;
    size_t count;
    struct slices *slices;
    bool drafting; /* this batch; with no threads, a draft would only be one more copy */
    size_t taken;  /* lines that a thread has taken or finished */
    unsigned busy; /* threads that are working on a slice */
    int status;    /* the batch's first failure */
    struct error error;
};

void slices_free(struct slices *slices)
{
    for (size_t i = 0; i < POOL_SLICES; i++) {
        buf_free(&slices->items[i].spans);
        buf_free(&slices->items[i].draft.text);
    }
}

/* One slice, as a thread takes it. */
struct task {
    struct line *lines;
    size_t count;
    const struct view_entry *entry; /* the file of all the lines; NULL for no draft */
    struct slice *slice;
};

static int examine(struct matcher *matcher, struct task task, struct buf *spans,
                   struct error *error)
{
    struct line *lines = task.lines;
    struct match_line results[POOL_SLICE_LINES];
    for (size_t i = 0; i < task.count; i++)
        results[i] = (struct match_line){
            .text = lines[i].text, .length = lines[i].end - lines[i].start, .scanned = true};
    if (spans->capacity > KEPT_SPAN_BYTES || spans->failed)
        buf_free(spans);
    int status = matcher_examine(matcher, results, task.count, spans, error);
    for (size_t i = 0; !status && i < task.count; i++)
        line_take_result(&lines[i], &results[i], spans);
    return status;
}

static int run_task(struct job *job, struct matcher *matcher, struct task task, struct error *error)
{
    /* A copy, since the slices of other threads share cache lines with this one. */
    struct slice slice = *task.slice;
    int status = matcher ? examine(matcher, task, &slice.spans, error) : 0;
    slice.drafted = !status && task.entry &&
                    grep_print_draft(job, task.entry, task.lines, task.count, &slice.draft);
    *task.slice = slice;
    return status;
}

/* The caller holds the lock. */
static struct task take_task(struct line_pool *pool)
{
    struct task task = {
        .lines = pool->lines + pool->taken,
        .count = min_u64(pool->slices->lines_each, pool->count - pool->taken),
        .slice = &pool->slices->items[pool->taken / pool->slices->lines_each],
    };
    if (pool->drafting && task.lines->part == task.lines[task.count - 1].part)
        task.entry = window_parts(&pool->scan->window)[task.lines->part].entry;
    pool->taken += task.count;
    return task;
}

/* The caller holds the lock, which is released during the work. */
static void take_slices(struct line_pool *pool, struct matcher *matcher)
{
    while (pool->taken < pool->count && !pool->status) {
        struct task task = take_task(pool);
        pool->busy++;
        pthread_mutex_unlock(&pool->lock);
        struct error error = {0};
        int status = run_task(pool->scan->window.job, matcher, task, &error);
        pthread_mutex_lock(&pool->lock);
        pool->busy--;
        if (status && !pool->status) {
            pool->status = status;
            pool->error = error;
        }
    }
    if (!pool->busy)
        pthread_cond_signal(&pool->idle);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct line_pool *pool = worker->pool;
    pthread_mutex_lock(&pool->lock);
    for (;;) {
        take_slices(pool, worker->matcher);
        if (pool->closing)
            break;
        pthread_cond_wait(&pool->started, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    matcher_free(worker->matcher);
    return NULL;
}

static bool start_worker(struct line_pool *pool, struct worker *worker)
{
    *worker = (struct worker){.pool = pool};
    bool ready = ++threads_in_all <= THREADS_IN_ALL;
    if (ready && pool->matcher)
        ready = (worker->matcher = matcher_share(pool->matcher));
    if (ready && !pthread_create(&worker->thread, NULL, work, worker))
        return true;
    matcher_free(worker->matcher);
    threads_in_all--;
    return false;
}

static void start_workers(struct line_pool *pool)
{
    size_t wanted = min_u64(POOL_THREADS, sub_or_zero(sync_cpu_count(), 1));
    while (pool->worker_count < wanted && start_worker(pool, &pool->workers[pool->worker_count]))
        pool->worker_count++;
}

struct line_pool *line_pool_create(const struct scan *scan, struct matcher *matcher, bool drafts)
{
    struct line_pool *pool = calloc(1, sizeof *pool);
    if (!pool)
        return NULL;
    pool->scan = scan;
    pool->matcher = matcher;
    pool->drafts = drafts;
    sync_mutex_init_brief(&pool->lock);
    sync_cond_init(&pool->started);
    sync_cond_init(&pool->idle);
    return pool;
}

void line_pool_free(struct line_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->taken = pool->count;
    pool->closing = true;
    pthread_cond_broadcast(&pool->started);
    pthread_mutex_unlock(&pool->lock);
    for (size_t i = 0; i < pool->worker_count; i++, threads_in_all--)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->started);
    pthread_cond_destroy(&pool->idle);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

static bool is_large(const struct line *lines, size_t count)
{
    return count == (size_t)POOL_SLICES * POOL_SLICE_LINES ||
           (count > FEWEST_SLICE_LINES &&
            (size_t)(lines[count - 1].text - lines->text) >= LARGE_BATCH_BYTES);
}

void line_pool_start(struct line_pool *pool, struct line *lines, size_t count,
                     struct slices *slices)
{
    if (!pool->worker_count && is_large(lines, count))
        start_workers(pool);
    slices->lines_each = pool->worker_count
                             ? max_u64(div_up(count, POOL_SLICES), FEWEST_SLICE_LINES)
                             : POOL_SLICE_LINES;
    for (size_t i = 0; i < POOL_SLICES; i++)
        slices->items[i].drafted = false;
    pthread_mutex_lock(&pool->lock);
    pool->lines = lines;
    pool->count = count;
    pool->slices = slices;
    pool->drafting = pool->drafts && pool->worker_count;
    pool->taken = 0;
    pool->status = 0;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->started);
}

/* The caller holds the lock. */
static void await_slices(struct line_pool *pool)
{
    pool->taken = pool->count;
    while (pool->busy)
        pthread_cond_wait(&pool->idle, &pool->lock);
}

int line_pool_finish(struct line_pool *pool, struct error *error)
{
    pthread_mutex_lock(&pool->lock);
    take_slices(pool, pool->matcher);
    await_slices(pool);
    int status = pool->status;
    if (status)
        *error = pool->error;
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void line_pool_abandon(struct line_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    await_slices(pool);
    pthread_mutex_unlock(&pool->lock);
}
