#include "queue.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

struct item {
    struct item *next;
    const void *stream; /* only compared, since a thread's own stream ends with the thread */
    struct stream kind;
    struct work work;
    uint64_t ticket, after;
    bool running; /* a host function, on a thread of its own */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* guards the variables below */
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static struct item *items; /* of all streams, the oldest first */
static uint64_t last_ticket;

static bool is_ready(const struct item *item)
{
    for (const struct item *earlier = items; earlier != item; earlier = earlier->next)
        if (earlier->ticket == item->after || earlier->stream == item->stream ||
            (item->kind.legacy && earlier->kind.blocking) ||
            (item->kind.blocking && earlier->kind.legacy))
            return false;
    return !item->running;
}

/* Returns the link to that item; or, if it has finished, the link at the end of the list. */
static struct item **find(uint64_t ticket)
{
    struct item **link = &items;
    while (*link && (*link)->ticket != ticket)
        link = &(*link)->next;
    return link;
}

static void finish(struct item *item)
{
    *find(item->ticket) = item->next;
    if (item->work.owns_source)
        free((void *)item->work.from);
    free(item);
    pthread_cond_broadcast(&changed);
}

static void *run_host_function(void *argument);

/* Does or starts all work that is ready. The caller holds the lock. */
static void advance(void)
{
    for (struct item *item = items, *next; item; item = next) {
        struct work work = item->work;
        pthread_t thread;
        next = item->next;
        if (!is_ready(item))
            continue;
        if (work.function) {
            item->running = true;
            if (pthread_create(&thread, NULL, run_host_function, item) || pthread_detach(thread))
                abort();
            continue;
        }
        if (work.from)
            memmove(work.to, work.from, work.bytes);
        else if (work.to)
            memset(work.to, work.value, work.bytes);
        finish(item);
    }
}

static void *run_host_function(void *argument)
{
    struct item *item = argument;
    item->work.function(item->work.to);
    pthread_mutex_lock(&lock);
    finish(item);
    advance();
    pthread_mutex_unlock(&lock);
    return NULL;
}

uint64_t queue_add(const struct stream *stream, struct work work, uint64_t after)
{
    struct item *item = malloc(sizeof *item);
    if (!item)
        abort();
    pthread_mutex_lock(&lock);
    uint64_t ticket = ++last_ticket;
    *item = (struct item){
        .stream = stream, .kind = *stream, .work = work, .ticket = ticket, .after = after};
    *find(0) = item;
    if (work.function)
        advance();
    pthread_mutex_unlock(&lock);
    return ticket;
}

bool queue_is_done(uint64_t ticket)
{
    pthread_mutex_lock(&lock);
    advance();
    bool done = !*find(ticket);
    pthread_mutex_unlock(&lock);
    return done;
}

void queue_await(uint64_t ticket)
{
    pthread_mutex_lock(&lock);
    for (advance(); *find(ticket); advance())
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}

void queue_await_all(void)
{
    pthread_mutex_lock(&lock);
    uint64_t last = last_ticket;
    for (advance(); items && items->ticket <= last; advance())
        pthread_cond_wait(&changed, &lock);
    pthread_mutex_unlock(&lock);
}
