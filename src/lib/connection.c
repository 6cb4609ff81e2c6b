#include "lib/connection.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "os/local_socket.h"

#define CLOSE_SECONDS 10

/* Other filesystems might mean something else by the ioctl's number. */
bool connection_find_address(int fd, struct share_address *address, struct error *reason)
{
    struct statfs system;
    if (fstatfs(fd, &system) || system.f_type != FUSE_SUPER_MAGIC)
        return error_set(reason, false, "the file is not on vramfs");
    if (ioctl(fd, SHARE_ADDRESS, address) < 0)
        return errno == ENOTTY || errno == ENOSYS
                   ? error_set(reason, false, "the file is not on vramfs")
                   : error_set(reason, false, "the mount offers no socket: %s", strerror(errno));
    address->name[sizeof address->name - 1] = '\0';
    return true;
}

/* Returns -1 if the name leads nowhere in this network namespace, or to somebody else. */
static int connect_by_name(const struct share_address *address)
{
    int socket = local_socket_connect(address->name);
    uid_t uid;
    if (socket < 0 || (!local_socket_peer(socket, &uid) && uid == address->uid))
        return socket < 0 ? -1 : socket;
    close(socket);
    return -1;
}

static int connect_through_file(int fd, struct error *reason)
{
    int32_t ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        return error_set(reason, -1, "cannot make a socket: %s", strerror(errno));
    int cause = TEMP_FAILURE_RETRY(ioctl(fd, SHARE_CONNECT, &ends[1])) < 0 ? errno : 0;
    close(ends[1]);
    if (!cause)
        return ends[0];
    close(ends[0]);
    if (cause == EBUSY)
        return error_set(reason, -1, "too many pieces of memory are registered with the volume");
    return error_set(reason, -1,
                     "the daemon is in another network or user namespace, and may not take a "
                     "descriptor from this process (%s); mount the volume as root, on the host",
                     strerror(cause));
}

static ino_t inode_of(int socket)
{
    struct statx st;
    return statx(socket, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_INO, &st) ||
                   !S_ISSOCK(st.stx_mode)
               ? 0
               : st.stx_ino;
}

bool connection_receive(const struct connection *connection, struct share_answer *answer, int *fd)
{
    if (local_socket_receive(connection->socket, answer, sizeof *answer, fd, -1) != sizeof *answer)
        return error_set(&answer->error, false, "the daemon gave no answer that can be read");
    answer->error.text[sizeof answer->error.text - 1] = '\0';
    return !answer->status;
}

struct connection connection_open(int file, const struct share_address *address,
                                  struct share_offer offer, int offered,
                                  struct share_answer *answer)
{
    struct connection made = {connect_by_name(address), .pid = getpid()};
    if (made.socket < 0)
        made.socket = connect_through_file(file, &answer->error);
    if (made.socket < 0)
        return made;
    made.socket_inode = inode_of(made.socket);
    /* A refusal may come before the offer has been sent, so the answer is read in any case. */
    local_socket_send(made.socket, &offer, sizeof offer, offered);
    if (!connection_receive(&made, answer, NULL)) {
        close(made.socket);
        made.socket = -1;
    }
    return made;
}

/*
 * A forked child shares the socket with its parent, so it only closes its descriptor. A program
 * that closes all its descriptors may have reused the number.
 */
void connection_close(const struct connection *connection)
{
    if (connection->socket < 0 || inode_of(connection->socket) != connection->socket_inode)
        return;
    if (connection->pid == getpid() && !shutdown(connection->socket, SHUT_WR))
        local_socket_receive(connection->socket, NULL, 0, NULL, CLOSE_SECONDS);
    close(connection->socket);
}
