#include "cmd/vramctl/top/top.h"

#include <errno.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/vramctl/top/screen.h"
#include "stats/options.h"

#define DEFAULT_INTERVAL SECOND
#define PRINTED_COLUMNS 80

/* How long a wait for an answer may ignore the keyboard. */
#define QUICK_ANSWER (100 * MILLISECOND)

struct answer {
    struct sample sample;
    struct error error;
    int status;
};

/*
 * A live view fetches its samples in a child. No signal ends a call that a stuck daemon has read,
 * and a process cannot exit while one of its threads is in such a call.
 */
static struct {
    struct watch watch;
    uint64_t interval;
    struct answer *answer; /* shared with the child */
    pid_t pending;         /* the child, or 0 */
    int ended;             /* a pipe that closes when the child ends */
} top;

static void fetch(void)
{
    top.answer->status = watch_fetch(top.watch.root, &top.answer->sample, &top.answer->error);
}

/* Adds the sample that fetch() got to the watch, or returns its error. */
static int accept_sample(struct error *error)
{
    if (top.answer->status)
        *error = top.answer->error;
    else
        watch_add(&top.watch, &top.answer->sample);
    return top.answer->status;
}

static int sample_now(struct error *error)
{
    fetch();
    return accept_sample(error);
}

static _Noreturn void fetch_as_child(void)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        close(fd);
    fetch();
    _exit(0);
}

static int start_fetch(struct error *error)
{
    int ends[2];
    if (pipe(ends))
        return error_set(error, -errno, "cannot make a pipe: %s", strerror(errno));
    top.answer->status = error_set(&top.answer->error, -EIO, "a helper process was killed");
    sigset_t all, before; /* in the child, our handlers would draw on the terminal */
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t child = fork();
    int code = errno;
    if (!child)
        fetch_as_child();
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (child < 0) {
        close(ends[0]);
        return error_set(error, -code, "cannot start a process: %s", strerror(code));
    }
    top.pending = child;
    top.ended = ends[0];
    return 0;
}

static int await_fetch(struct error *error)
{
    if (poll(&(struct pollfd){.fd = top.ended}, 1, QUICK_ANSWER / MILLISECOND) <= 0)
        return 0;
    close(top.ended);
    waitpid(top.pending, NULL, 0);
    top.pending = 0;
    return accept_sample(error);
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
        if (status ||
            !screen_wait(top.pending ? 0 : sub_or_zero(asked + top.interval, clock_now())))
            return status;
        if (!top.pending && clock_now() >= asked + top.interval) {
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
    screen_close();
    return status;
}

static int print_frame(bool json, struct error *error)
{
    clock_sleep(top.interval);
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
    uint64_t interval = report_options(request)->interval;
    top.interval = interval ? interval : DEFAULT_INTERVAL;
    top.answer =
        mmap(NULL, sizeof *top.answer, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (top.answer == MAP_FAILED)
        return error_no_memory(error);
    int status = watch_begin(&top.watch, request->paths[0], error);
    if (!status)
        status = sample_now(error);
    if (!status)
        status = !request->json && screen_possible() ? run_live(error)
                                                     : print_frame(request->json, error);
    munmap(top.answer, sizeof *top.answer);
    return status;
}
