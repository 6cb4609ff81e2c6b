#include "os/notify.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/buf.h"
#include "text/utf8.h"

int notify_send(const char *message)
{
    const char *name = getenv("NOTIFY_SOCKET");
    if (!name || !*name)
        return 0;
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strlen(name);
    if ((*name != '/' && *name != '@') || length >= sizeof address.sun_path)
        return -EAFNOSUPPORT;
    memcpy(address.sun_path, name, length + 1);
    if (*name == '@') /* an abstract name */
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

/* systemd drops a text that is not UTF-8, and a newline would start another assignment. */
void notify_failure(const char *reason)
{
    struct buf message = {0};
    buf_add_string(&message, "STATUS=");
    for (size_t left = strlen(reason); left;) {
        uint32_t code;
        size_t length = utf8_decode(reason, left, &code);
        bool plain = length && code >= ' ';
        length += !length;
        buf_add(&message, plain ? reason : "?", length);
        reason += length;
        left -= length;
    }
    if (!message.failed)
        notify_send(message.data);
    buf_free(&message);
}
