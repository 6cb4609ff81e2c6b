#include "cmd/vramfs/service.h"

#include <errno.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/log.h"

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

/* A name that starts with '@' is abstract. */
static int notify(const char *name, const char *message)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if ((*name != '/' && *name != '@') || length >= sizeof address.sun_path)
        return -EAFNOSUPPORT;
    memcpy(address.sun_path, name, length + 1);
    if (*name == '@')
        *address.sun_path = '\0';
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    ssize_t sent = sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
                          (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length));
    int status = sent < 0 ? -errno : 0;
    close(fd);
    return status;
}

void service_report_ready(void)
{
    const char *name = getenv("NOTIFY_SOCKET");
    int status = name && *name ? notify(name, "READY=1") : 0;
    if (status)
        log_warning("cannot report readiness to NOTIFY_SOCKET %s: %s", name, strerror(-status));
}
