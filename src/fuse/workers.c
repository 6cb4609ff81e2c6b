/*
 * The threads that take requests from the kernel.
 *
 * Waking a thread costs more than most requests do. So a worker that has finished a request polls
 * briefly for the next, and while any worker polls, /dev/fuse is disarmed in the epoll set on which
 * the others sleep. It is armed again when a request is bulky or when requests are queueing up. A
 * handler may also block unexpectedly while it is disarmed, so a timer, which runs only while some
 * worker is awake, arms it too.
 */
#include "fuse/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/sync.h"
#include "fuse/wire.h"

#define WORKER_COUNT STAGING_HOLDERS
#define MIN_POLL_TIME (60 * MICROSECOND)
#define MAX_POLL_TIME (600 * MICROSECOND)
#define STAND_BY_TIME (4 * MICROSECOND)
#define POLL_PAUSES 2
#define WATCH_INTERVAL MILLISECOND

/* A worker counts as blocked once it has spent this long on one request. */
#define BLOCKED_TIME (20 * MILLISECOND)
#define MOST_BLOCKED (WORKER_COUNT - 2)

struct workers {
    struct daemon *daemon;
    int fuse_fd, epoll_fd, timer_fd, end_fd;
    unsigned max_polling;
    atomic_bool ended;
    atomic_bool armed;        /* a hint that the next request will wake a sleeper */
    _Atomic unsigned polling; /* a bit for each worker that is polling */
    _Atomic unsigned next_number;
    _Atomic uint64_t last_poll;
    _Atomic unsigned awake;

    pthread_mutex_t timer_lock;
    bool timer_runs;

    struct worker_state {
        /*
         * Odd from just before the worker reads /dev/fuse until the request, if there was one, is
         * marked by workers_mark_recorded().
         */
        _Atomic uint64_t count;
        _Atomic uint64_t busy_since; /* 0 with no request; see is_needed() */
        char padding[112];           /* keeps each worker's state in a cache line of its own */
    } states[WORKER_COUNT];

    size_t thread_count;
    pthread_t threads[WORKER_COUNT];
};

struct worker {
    struct workers *pool;
    unsigned bit;
    struct staging *staging;
    size_t length;    /* of the request in `staging`; 0 for none */
    uint64_t started; /* when receiving it began */
    uint64_t poll_time;
};

static _Thread_local struct staging *current_staging;
static _Thread_local struct worker_state *own_state;
static _Thread_local struct workers *own_pool;

struct staging *workers_staging(void)
{
    return current_staging;
}

void workers_mark_recorded(void)
{
    if (own_state && own_state->count % 2)
        own_state->count++;
}

void workers_await_recorded(struct workers *workers)
{
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        uint64_t count = workers->states[i].count;
        uint64_t spin_until = count % 2 ? clock_now() + MAX_POLL_TIME : 0;
        while (count % 2 && workers->states[i].count == count) {
            if (clock_now() < spin_until)
                sched_yield();
            else
                clock_sleep(MIN_POLL_TIME);
        }
    }
}

void workers_await_backlog(struct workers *workers)
{
    while (!workers->ended && poll(&(struct pollfd){workers->fuse_fd, POLLIN, 0}, 1, 0))
        clock_sleep(MIN_POLL_TIME);
    workers_await_recorded(workers);
}

/*
 * Whether this worker's request must stop waiting, because too many others are blocked. That counts
 * those that wait for room, and also those that wait behind them for anything else. A worker that
 * is told to stop no longer counts, so the others may go on waiting.
 */
static bool is_needed(void)
{
    uint64_t since = atomic_exchange(&own_state->busy_since, 0), now = clock_now();
    unsigned blocked = 0;
    for (size_t i = 0; i < WORKER_COUNT; i++) {
        uint64_t other = own_pool->states[i].busy_since;
        blocked += other && other + BLOCKED_TIME < now;
    }
    if (blocked < MOST_BLOCKED)
        own_state->busy_since = since ? since : now;
    return blocked >= MOST_BLOCKED;
}

static void end_all(struct workers *pool)
{
    pool->ended = true;
    if (eventfd_write(pool->end_fd, 1))
        log_error("cannot stop the workers: %s", strerror(errno));
}

static char *message_of(const struct worker *worker)
{
    return worker->staging->data - WIRE_WRITE_HEADER;
}

static bool try_receive(struct worker *worker)
{
    worker->started = clock_now();
    own_state->count++;
    ssize_t length =
        read(worker->pool->fuse_fd, message_of(worker), STAGING_BYTES + STAGING_MARGIN);
    if (length < 0 && errno != EAGAIN && errno != EINTR && errno != ENOENT) {
        if (errno != ENODEV && errno != ECONNABORTED)
            log_error("cannot read from /dev/fuse: %s", strerror(errno));
        end_all(worker->pool);
    }
    if (length <= 0)
        workers_mark_recorded();
    worker->length = length > 0 ? (size_t)length : 0;
    return length > 0;
}

/* While /dev/fuse is armed, the next request wakes one sleeping worker, which disarms it. */
static void set_armed(struct workers *pool, bool armed)
{
    struct epoll_event event = {.events = EPOLLONESHOT | (armed ? EPOLLIN : 0),
                                .data.fd = pool->fuse_fd};
    pool->armed = armed;
    if (epoll_ctl(pool->epoll_fd, EPOLL_CTL_MOD, pool->fuse_fd, &event)) {
        log_error("cannot wait for requests: %s", strerror(errno));
        end_all(pool);
    }
}

static void arm_unless_polled(struct workers *pool)
{
    if (!pool->polling)
        set_armed(pool, true);
}

/* Makes the timer run if, and only if, some worker is awake. */
static void update_timer(struct workers *pool)
{
    pthread_mutex_lock(&pool->timer_lock);
    bool wanted = pool->awake > 0;
    if (wanted != pool->timer_runs) {
        struct timespec interval = clock_timespec(wanted ? WATCH_INTERVAL : 0);
        if (!timerfd_settime(pool->timer_fd, 0, &(struct itimerspec){interval, interval}, NULL))
            pool->timer_runs = wanted;
    }
    pthread_mutex_unlock(&pool->timer_lock);
}

static bool lower_worker_polls(const struct worker *worker)
{
    return worker->pool->polling & (worker->bit - 1);
}

/*
 * Whether this polling worker should read /dev/fuse now. Normally only the poller with the lowest
 * number does, so that at low load one worker with warm caches takes every request and the others
 * time out. Another steps in when that worker is held up, for example by a long copy.
 */
static bool takes_turn(struct worker *worker, uint64_t now)
{
    struct workers *pool = worker->pool;
    if (lower_worker_polls(worker) && now < pool->last_poll + STAND_BY_TIME)
        return false;
    atomic_store_explicit(&pool->last_poll, now, memory_order_relaxed);
    return true;
}

static bool poll_for_request(struct worker *worker)
{
    struct workers *pool = worker->pool;
    unsigned others = atomic_fetch_or(&pool->polling, worker->bit);
    bool found = false;
    if ((unsigned)__builtin_popcount(others) < pool->max_polling) {
        if (pool->armed)
            set_armed(pool, false);
        uint64_t now = clock_now(), deadline = now + worker->poll_time;
        for (; !found && !pool->ended && now < deadline; now = clock_now()) {
            found = takes_turn(worker, now) && try_receive(worker);
            for (unsigned i = 0; !found && i < POLL_PAUSES; i++)
                sync_relax();
        }
    }
    pool->polling &= ~worker->bit;
    return found;
}

/* Returns whether a request may be waiting for this worker. */
static bool sleep_once(struct workers *pool)
{
    struct epoll_event event;
    if (epoll_wait(pool->epoll_fd, &event, 1, -1) != 1)
        return false;
    if (event.data.fd != pool->timer_fd)
        return true;
    uint64_t ticks;
    if (read(pool->timer_fd, &ticks, sizeof ticks) > 0 && pool->awake)
        arm_unless_polled(pool);
    else
        update_timer(pool);
    return false;
}

static void sleep_for_request(struct worker *worker)
{
    struct workers *pool = worker->pool;
    if (pool->awake == 1) /* no more small writes are coming to merge with */
        device_flush(pool->daemon->device);
    if (--pool->awake == 0)
        wire_count_withdrawn(&pool->awake);
    arm_unless_polled(pool);
    while (!sleep_once(pool))
        continue;
    pool->armed = false;
    if (pool->awake++ == 0)
        update_timer(pool);
}

static void handle_request(struct worker *worker, bool was_waiting)
{
    struct daemon *daemon = worker->pool->daemon;
    wire_receive(message_of(worker));
    if (!wire_request()->ordered)
        workers_mark_recorded();
    if (was_waiting || wire_request()->bulky)
        arm_unless_polled(worker->pool);

    current_staging = worker->staging;
    atomic_store_explicit(&own_state->busy_since, worker->started, memory_order_relaxed);
    fuse_session_process_buf(daemon->session,
                             &(struct fuse_buf){.mem = message_of(worker), .size = worker->length});
    atomic_store_explicit(&own_state->busy_since, 0, memory_order_relaxed);
    workers_mark_recorded();
    if (fuse_session_exited(daemon->session))
        end_all(worker->pool);

    /* Submit queued work after the reply, so that the driver runs while the caller wakes up. */
    device_kick(daemon->device);
    if (staging_in_flight(worker->staging)) {
        staging_put(worker->staging);
        worker->staging = device_staging(daemon->device);
    }
    /* A caller that moves much data takes longer to send its next request, so poll longer. */
    worker->poll_time =
        clamp_u64(2 * (clock_now() - worker->started), MIN_POLL_TIME, MAX_POLL_TIME);
}

static void *work(void *argument)
{
    struct workers *pool = argument;
    unsigned number = pool->next_number++;
    struct worker worker = {
        .pool = pool, .bit = 1U << number, .staging = device_staging(pool->daemon->device)};
    own_state = &pool->states[number];
    own_pool = pool;
    fs_become_worker(is_needed);
    bool just_woke = true;
    pool->awake++;
    update_timer(pool);
    while (!pool->ended) {
        bool at_once = (just_woke || !lower_worker_polls(&worker)) && try_receive(&worker);
        bool found = at_once || (!just_woke && poll_for_request(&worker));
        if (found)
            handle_request(&worker, at_once && !just_woke);
        else
            sleep_for_request(&worker);
        just_woke = !found;
    }
    staging_put(worker.staging);
    return NULL;
}

static bool watch(struct workers *pool, int fd, uint32_t events)
{
    struct epoll_event event = {.events = events, .data.fd = fd};
    return fd >= 0 && epoll_ctl(pool->epoll_fd, EPOLL_CTL_ADD, fd, &event) == 0;
}

static int start_threads(struct workers *pool)
{
    pool->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
    pool->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    pool->end_fd = eventfd(0, EFD_CLOEXEC);
    if (pool->epoll_fd < 0 || !watch(pool, pool->timer_fd, EPOLLIN | EPOLLET) ||
        !watch(pool, pool->end_fd, EPOLLIN) ||
        !watch(pool, pool->fuse_fd, EPOLLIN | EPOLLONESHOT) ||
        fcntl(pool->fuse_fd, F_SETFL, O_NONBLOCK))
        return -errno;
    for (; pool->thread_count < WORKER_COUNT; pool->thread_count++) {
        int status = pthread_create(&pool->threads[pool->thread_count], NULL, work, pool);
        if (status)
            return -status;
        pthread_setname_np(pool->threads[pool->thread_count], "vramfs-worker");
    }
    return 0;
}

int workers_start(struct daemon *daemon, struct error *error)
{
    struct workers *pool = daemon->workers = calloc(1, sizeof *pool);
    if (!pool)
        return error_no_memory(error);
    pool->daemon = daemon;
    pool->fuse_fd = fuse_session_fd(daemon->session);
    pool->max_polling = sync_cpu_count() / 2;
    pthread_mutex_init(&pool->timer_lock, NULL);
    int status = start_threads(pool);
    if (status)
        return error_set(error, status,
                         "cannot start the worker threads: %s; check 'ulimit -u' and 'ulimit -n'",
                         strerror(-status));
    return 0;
}

int workers_end_fd(const struct workers *workers)
{
    return workers->end_fd;
}

bool workers_ended(const struct workers *workers)
{
    return workers->ended;
}

void workers_stop(struct workers *workers)
{
    if (!workers)
        return;
    if (workers->thread_count)
        end_all(workers);
    for (size_t i = 0; i < workers->thread_count; i++)
        pthread_join(workers->threads[i], NULL);
    const int fds[] = {workers->epoll_fd, workers->timer_fd, workers->end_fd};
    for (size_t i = 0; i < ARRAY_LEN(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    free(workers);
}
