/* Starting processes, and telling what they did. */
#include <signal.h>
#include <stdarg.h>
#include <sys/prctl.h>

#include "soak.h"

void note(struct client *client, const char *format, ...)
{
    struct journal *journal = &client->journal;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(journal->lines[journal->count % JOURNAL_LINES], sizeof *journal->lines, format,
              arguments);
    va_end(arguments);
    journal->count++;
}

void print_journal(const struct client *client)
{
    const struct journal *journal = &client->journal;
    for (size_t i = sub_or_zero(journal->count, JOURNAL_LINES); i < journal->count; i++)
        fprintf(stderr, "  %s\n", journal->lines[i % JOURNAL_LINES]);
}

pid_t fork_bound(void)
{
    pid_t parent = getpid(), child = (pid_t)MUST(fork());
    if (!child) {
        MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
        if (getppid() != parent)
            _exit(1);
    }
    return child;
}
