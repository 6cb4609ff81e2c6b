#include "preload/report.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "proto/run.h"

static const char *const reasons[OUTCOME_COUNT] = {
    [NOT_MAPPED] = "the source was not a mapping of a file on a volume",
    [FILE_GONE] = "the mapped file had been deleted or replaced, or could not be opened again",
    [PAGES_CHANGED] = "the program had changed its private mapping",
    [PAGES_UNKNOWN] = "/proc/self/pagemap could not be read",
    [PAST_END] = "the copy went past the end of the file",
    [SOURCE_PINNED] = "the program had pinned the mapping with cudaHostRegister",
    [OTHER_TARGET] = "the target was not plain memory of the current GPU",
    [CAPTURING] = "the stream was being captured into a graph",
    [STREAM_BUSY] = "the stream was busy for longer than an ordinary copy takes",
    [NO_ROOM] = "the GPU had no room for a staging buffer",
};

static _Atomic uint64_t counts[OUTCOME_COUNT], shared;
static atomic_bool failure_taken, failure_ready;
static struct error failure;
static bool wanted;
static pid_t command_pid; /* the process that `vramctl run` became, if this is it */

void report_copy(enum outcome outcome, uint64_t bytes)
{
    atomic_fetch_add_explicit(&counts[outcome], bytes, memory_order_relaxed);
}

void report_shared(uint64_t bytes)
{
    shared += bytes;
}

enum outcome report_failure(const struct error *cause)
{
    if (!atomic_exchange(&failure_taken, true)) {
        failure = *cause;
        failure_ready = true;
    }
    return FAILED;
}

bool report_wanted(void)
{
    return wanted;
}

static void forget_parents_copies(void)
{
    for (size_t i = 0; i < OUTCOME_COUNT; i++)
        counts[i] = 0;
    shared = 0;
}

__attribute__((constructor)) static void start(void)
{
    const char *value = getenv(RUN_REPORT_VARIABLE);
    wanted = value && *value;
    if (!wanted)
        return;
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    command_pid = strcmp(value, pid) ? 0 : getpid();
    pthread_atfork(NULL, NULL, forget_parents_copies);
}

/* The command itself always reports. Its children do so only if they have copied something. */
__attribute__((destructor)) static void print_report(void)
{
    uint64_t others = 0;
    for (size_t i = ON_DEVICE + 1; i < OUTCOME_COUNT; i++)
        others += counts[i];
    if (!wanted || !(others || shared || counts[ON_DEVICE] || command_pid == getpid()))
        return;
    dprintf(STDERR_FILENO,
            "vramctl run: %s (pid %d): %s stayed on the GPU, %s came from the host\n",
            program_invocation_short_name, getpid(), size_format(counts[ON_DEVICE]).text,
            size_format(others).text);
    for (size_t i = ON_DEVICE + 1; i < OUTCOME_COUNT; i++)
        if (counts[i])
            dprintf(STDERR_FILENO, "vramctl run:   %s: %s\n", size_format(counts[i]).text,
                    i == FAILED && failure_ready ? failure.text
                    : reasons[i]                 ? reasons[i]
                                                 : "it failed");
    if (shared)
        dprintf(STDERR_FILENO, "vramctl run: %s more was shared with the volume, and not copied\n",
                size_format(shared).text);
}
