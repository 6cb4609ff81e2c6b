#include "os/local_socket.h"

#include <errno.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/base.h"

union rights {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

static int open_socket(const char *name, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    size_t length = strnlen(name, sizeof address.sun_path - 1);
    memcpy(address.sun_path + 1, name, length);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + length);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return -errno;
    const struct sockaddr *place = (const struct sockaddr *)&address;
    if (listening ? !bind(fd, place, size) && !listen(fd, SOMAXCONN)
                  : !TEMP_FAILURE_RETRY(connect(fd, place, size)))
        return fd;
    int cause = errno;
    close(fd);
    return -cause;
}

int local_socket_listen(const char *name)
{
    return open_socket(name, true);
}

int local_socket_connect(const char *name)
{
    return open_socket(name, false);
}

int local_socket_peer(int socket, uid_t *uid)
{
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    int status = getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) ? -errno : 0;
    *uid = peer.uid;
    return status;
}

int local_socket_send(int socket, const void *data, size_t length, int fd)
{
    union rights rights = {.room = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, length}, .msg_iovlen = 1};
    if (fd >= 0) {
        rights.header.cmsg_level = SOL_SOCKET;
        rights.header.cmsg_type = SCM_RIGHTS;
        rights.header.cmsg_len = CMSG_LEN(sizeof fd);
        memcpy(rights.room + CMSG_LEN(0), &fd, sizeof fd);
        message.msg_control = &rights;
        message.msg_controllen = sizeof rights;
    }
    return sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? -errno : 0;
}

static int await(int socket, int milliseconds)
{
    struct pollfd wanted = {.fd = socket, .events = POLLIN};
    int ready = (int)TEMP_FAILURE_RETRY(poll(&wanted, 1, milliseconds));
    return ready < 0 ? -errno : ready ? 0 : -ETIMEDOUT;
}

ssize_t local_socket_receive(int socket, void *data, size_t room, int *fd, int seconds)
{
    union rights rights = {.room = {0}};
    /*
     * Without padding the control buffer holds one descriptor, and the kernel discards any others.
     */
    struct msghdr message = {.msg_iov = &(struct iovec){data, room},
                             .msg_iovlen = 1,
                             .msg_control = &rights,
                             .msg_controllen = fd ? CMSG_LEN(sizeof *fd) : 0};
    if (fd)
        *fd = -1;
    int status = await(socket, seconds < 0 ? -1 : seconds * 1000);
    if (status)
        return status;
    const int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
    ssize_t length = recvmsg(socket, &message, flags);
    /* If the peer closed with messages unread, ECONNRESET comes once, ahead of what it sent. */
    if (length < 0 && errno == ECONNRESET)
        length = recvmsg(socket, &message, flags);
    if (fd && length >= 0 && rights.header.cmsg_type == SCM_RIGHTS &&
        rights.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, rights.room + CMSG_LEN(0), sizeof *fd);
    return length < 0 ? -errno : length;
}

void local_socket_await(int socket)
{
    await(socket, -1);
}
