#include "ctl/top.h"

#include <errno.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "ctl/top_screen.h"
#include "util/clock.h"

#define INTERVAL SECOND
#define PRINTED_COLUMNS 80
#define QUICK_ANSWER (100 * MILLISECOND) /* keys are not looked at for this long */

/*
 * Samples are fetched on a thread, since only a fatal signal ends a call to a daemon that is stuck,
 * and the terminal must be restored first. It is static, as the thread may outlive the command.
 */
static struct {
    struct watch watch;
    pthread_t thread;
    bool pending; /* while it is, the rest is the thread's */
    struct sample sample;
    struct error error;
    int status;
} top;

static void *fetch(void *unused)
{
    top.status = watch_fetch(top.watch.root, &top.sample, &top.error);
    return unused;
}

/* Takes in what fetch() has got. */
static int accept_sample(struct error *error)
{
    if (top.status)
        *error = top.error;
    else
        watch_add(&top.watch, &top.sample);
    return top.status;
}

static int sample_now(struct error *error)
{
    fetch(NULL);
    return accept_sample(error);
}

static int start_fetch(struct error *error)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int code = pthread_create(&top.thread, NULL, fetch, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    top.pending = !code;
    return code ? error_set(error, -code, "cannot start a thread: %s", strerror(code)) : 0;
}

static int await_fetch(struct error *error)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    struct timespec deadline =
        clock_timespec((uint64_t)now.tv_sec * SECOND + (uint64_t)now.tv_nsec + QUICK_ANSWER);
    top.pending = pthread_timedjoin_np(top.thread, NULL, &deadline) != 0;
    return top.pending ? 0 : accept_sample(error);
}

static int show(uint64_t silence, struct error *error)
{
    struct buf frame = {0};
    struct frame_shape shape = screen_shape();
    shape.silence = silence / SECOND;
    frame_draw(&top.watch, shape, &frame);
    int status = frame.failed ? error_no_memory(error) : 0;
    if (!status)
        screen_show(&frame);
    buf_free(&frame);
    return status;
}

static int show_until_quit(struct error *error)
{
    for (uint64_t asked = clock_now();;) {
        int status = show(top.pending ? clock_now() - asked : 0, error);
        if (status || !screen_wait(top.pending ? 0 : sub_or_zero(asked + INTERVAL, clock_now())))
            return status;
        if (!top.pending && clock_now() >= asked + INTERVAL) {
            asked = clock_now();
            status = start_fetch(error);
        }
        if (top.pending)
            status = await_fetch(error);
        if (status)
            return status;
    }
}

static int run_live(struct error *error)
{
    int status = screen_open(error);
    if (status)
        return status;
    status = show_until_quit(error);
    if (top.pending)
        pthread_detach(top.thread);
    screen_close();
    return status;
}

static int print_frame(bool json, struct error *error)
{
    clock_sleep(INTERVAL);
    int status = sample_now(error);
    if (status)
        return status;
    struct buf frame = {0};
    if (json)
        frame_json(&top.watch, &frame);
    else
        frame_draw(&top.watch, (struct frame_shape){PRINTED_COLUMNS, .rows = SIZE_MAX}, &frame);
    status = frame.failed ? error_no_memory(error) : 0;
    for (size_t i = 0; !status && i < frame.length; i++)
        if ((unsigned char)frame.data[i] >= STYLE_END)
            putchar(frame.data[i]);
    buf_free(&frame);
    if (fflush(stdout) || ferror(stdout))
        return error_set(error, -EIO, "write error: %s", strerror(errno));
    return status;
}

int top_command(const struct request *request, struct error *error)
{
    setlocale(LC_CTYPE, "");
    int status = watch_begin(&top.watch, request->paths[0], error);
    if (!status)
        status = sample_now(error);
    if (status)
        return status;
    return !request->json && screen_possible() ? run_live(error)
                                               : print_frame(request->json, error);
}
