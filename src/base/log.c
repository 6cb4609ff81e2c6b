#include "base/log.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <syslog.h>

#include "base/clock.h"

#define RARE_TIME (60 * SECOND)

static atomic_bool use_syslog, use_journal;

void log_to_syslog(void)
{
    openlog("vramfs", LOG_PID, LOG_DAEMON);
    use_syslog = true;
}

void log_to_journal(void)
{
    use_journal = true;
}

static PRINTF_LIKE(2, 0) void log_line(int priority, const char *format, va_list arguments)
{
    char line[2048];
    vsnprintf(line, sizeof line, format, arguments);
    if (use_syslog)
        syslog(priority, "%s", line);
    else if (use_journal)
        fprintf(stderr, "<%d>%s\n", priority, line);
    else
        fprintf(stderr, "vramfs: %s%s\n", priority == LOG_WARNING ? "warning: " : "", line);
}

void log_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_ERR, format, arguments);
    va_end(arguments);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_WARNING, format, arguments);
    va_end(arguments);
}

void log_warning_rarely(_Atomic uint64_t *next, const char *format, ...)
{
    uint64_t due = *next, now = clock_now();
    if (now < due || !atomic_compare_exchange_strong(next, &due, now + RARE_TIME))
        return;
    va_list arguments;
    va_start(arguments, format);
    log_line(LOG_WARNING, format, arguments);
    va_end(arguments);
}

void error_format(struct error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);

    /* A script with CRLF line ends leaves an invisible carriage return on each line's last word. */
    static const char hint[] = " (it has a carriage return: are the line ends CRLF?)";
    size_t length = strlen(error->text);
    if (strchr(error->text, '\r') && !strstr(error->text, hint))
        snprintf(error->text + length, sizeof error->text - length, "%s", hint);
}
