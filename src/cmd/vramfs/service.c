#include "cmd/vramfs/service.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "os/notify.h"

void service_adopt_journal(void)
{
    /* Programs whose output goes elsewhere inherit the variable too, so it must match stderr. */
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat st;
    if (!journal || fstat(STDERR_FILENO, &st))
        return;
    char ours[48];
    snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)st.st_dev, (uintmax_t)st.st_ino);
    if (!strcmp(ours, journal))
        log_to_journal();
}

void service_report_ready(void)
{
    int status = notify_send("READY=1");
    if (status)
        log_warning("cannot report readiness to NOTIFY_SOCKET %s: %s", getenv("NOTIFY_SOCKET"),
                    strerror(-status));
}
