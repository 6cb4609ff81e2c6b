#include "cmd/vramctl/progress.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#include "base/size.h"

#define FIRST_DELAY_US 500000
#define INTERVAL_US 100000
#define MAX_COLUMNS 80
#define MAX_CELLS 30

static struct {
    bool active;
    int ctl;
    const char *label;
    bool mid_line;    /* the terminal's cursor is after an unfinished line of output */
    bool output_here; /* standard output is a terminal too */
    bool output_piped;
    volatile sig_atomic_t due;
    volatile sig_atomic_t columns; /* how many the bar covers now */
} bar;

/* A bar that cannot be written is no reason to fail. Safe in a signal handler. */
static void show(const char *text, size_t length)
{
    (void)!TEMP_FAILURE_RETRY(write(STDERR_FILENO, text, length));
}

/* Overwrites the bar with spaces, which works on every terminal. Safe in a signal handler. */
static void erase(void)
{
    size_t columns = (size_t)bar.columns;
    if (!columns)
        return;
    char blanks[MAX_COLUMNS + 2];
    memset(blanks, ' ', sizeof blanks);
    blanks[0] = blanks[columns + 1] = '\r';
    show(blanks, columns + 2);
    bar.columns = 0;
}

static void on_timer(int number)
{
    (void)number;
    bar.due = true;
}

/* The handler has been reset, so the signal ends the process, and that cancels the job. */
static void on_fatal_signal(int number)
{
    erase();
    raise(number);
}

static void erase_on(int number)
{
    struct sigaction action;
    if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_DFL) {
        action = (struct sigaction){.sa_handler = on_fatal_signal, .sa_flags = (int)SA_RESETHAND};
        sigaction(number, &action, NULL);
    }
}

void progress_begin(int ctl, const char *label)
{
    struct stat st;
    bar.active = isatty(STDERR_FILENO) && fstat(STDOUT_FILENO, &st) == 0;
    if (!bar.active)
        return;
    bar.ctl = ctl;
    bar.label = label;
    bar.output_here = isatty(STDOUT_FILENO);
    bar.output_piped = S_ISFIFO(st.st_mode) || S_ISSOCK(st.st_mode);
    bar.due = false;
    erase_on(SIGINT);
    erase_on(SIGTERM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_timer}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, INTERVAL_US}, {0, FIRST_DELAY_US}}, NULL);
}

void progress_end(void)
{
    if (!bar.active)
        return;
    bar.active = false;
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    erase();
}

/* One column less than the terminal has, since some terminals wrap after the last. */
static size_t usable_columns(void)
{
    struct winsize size;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col;
    return min_u64(known ? size.ws_col : MAX_COLUMNS, MAX_COLUMNS) - 1;
}

static void draw(struct ctl_progress progress)
{
    unsigned percent = ctl_progress_percent(progress);
    char cells[MAX_CELLS + 1] = {0}, text[2 * MAX_COLUMNS], line[MAX_COLUMNS + 2];
    memset(cells, '-', MAX_CELLS);
    memset(cells, '#', percent * MAX_CELLS / 100);
    snprintf(text, sizeof text, "%.20s %3u%% [%s] %s of %s", bar.label, percent, cells,
             size_format(progress.done_bytes).text, size_format(progress.total_bytes).text);
    int columns = (int)min_u64(max_u64(strlen(text), (size_t)bar.columns), usable_columns());
    snprintf(line, sizeof line, "\r%-*.*s", columns, columns, text);
    bar.columns = columns;
    show(line, strlen(line));
}

static bool in_background(void)
{
    pid_t foreground = tcgetpgrp(STDERR_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

static bool redraw_due(void)
{
    if (!bar.active || !bar.due || bar.mid_line)
        return false;
    bar.due = false;
    return !in_background();
}

void progress_update(void)
{
    struct ctl_progress progress;
    if (redraw_due() && ioctl(bar.ctl, CTL_PROGRESS, &progress) == 0 && progress.total_bytes)
        draw(progress);
}

void progress_show(struct ctl_progress progress)
{
    if (redraw_due() && progress.total_bytes)
        draw(progress);
}

void progress_make_way(int fd, const char *data, size_t length)
{
    if (fd == STDOUT_FILENO && bar.output_piped) {
        progress_end(); /* the next program may print to the terminal at any moment from now on */
    } else if (fd == STDERR_FILENO || bar.output_here) {
        erase();
        bar.mid_line = data[length - 1] != '\n';
    }
}
