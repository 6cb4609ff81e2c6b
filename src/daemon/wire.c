#include "daemon/wire.h"

#include <errno.h>
#include <linux/fuse.h>
#include <string.h>
#include <unistd.h>

#include "request/share.h"
#include "util/tally.h"

/* Values that older kernel headers lack. */
#define OPCODE_TMPFILE 51
#define INIT_KILLPRIV_V2 (1U << 28)
#define INIT_EXTENDED (1U << 30)
#define INIT2_DIRECT_IO_ALLOW_MMAP (1U << 4)
#define OPEN_PARALLEL_DIRECT_WRITES (1U << 6)
#define OPEN_KILL_SETID (1U << 0)
#define WRITE_KILL_SETID (1U << 2)
#define SETATTR_KILL_SETID (1U << 11)
#define INIT_IN_FLAGS2 4 /* places among the 32-bit words of INIT and of its reply */
#define INIT_OUT_FLAGS2 8

#define BULKY_BYTES (64 * KIB)

_Static_assert(sizeof(struct fuse_in_header) + sizeof(struct fuse_write_in) == WIRE_WRITE_HEADER,
               "the WRITE header has changed");

static bool installed;
static atomic_bool maps_direct_files, leaves_setid;

static _Thread_local struct {
    struct wire_request request;
    uint32_t opcode;
    bool parallel_writes;
} current;

static void note_offer(const void *body, size_t length)
{
    const struct fuse_init_in *init = body;
    leaves_setid = installed && init->flags & INIT_KILLPRIV_V2;
    maps_direct_files = installed && init->flags & INIT_EXTENDED &&
                        length > INIT_IN_FLAGS2 * sizeof(uint32_t) &&
                        ((const uint32_t *)body)[INIT_IN_FLAGS2] & INIT2_DIRECT_IO_ALLOW_MMAP;
}

static void accept_offer(struct iovec reply)
{
    struct fuse_init_out *init = reply.iov_base;
    if (reply.iov_len < sizeof *init) {
        leaves_setid = maps_direct_files = false;
        return;
    }
    if (leaves_setid)
        init->flags |= INIT_KILLPRIV_V2;
    if (maps_direct_files) {
        init->flags |= INIT_EXTENDED;
        ((uint32_t *)reply.iov_base)[INIT_OUT_FLAGS2] |= INIT2_DIRECT_IO_ALLOW_MMAP;
    }
}

static enum tally_kind kind_of(const struct fuse_in_header *header)
{
    const struct fuse_ioctl_in *in =
        header->opcode == FUSE_IOCTL ? (const void *)(header + 1) : NULL;
    if (header->opcode == FUSE_READ || (in && in->cmd == SHARE_READ(in->in_size)))
        return TALLY_READ;
    if (header->opcode == FUSE_WRITE || (in && in->cmd == SHARE_WRITE(in->in_size)))
        return TALLY_WRITE;
    return TALLY_OTHER;
}

/* Leaves out the kernel's housekeeping, and the control files, so that watching is not counted. */
static void count_request(const struct fuse_in_header *header)
{
    uint32_t opcode = header->opcode;
    if (!header->nodeid || control_owns(header->nodeid) || opcode == FUSE_FORGET)
        return;
    if (opcode == FUSE_LOOKUP && header->nodeid == FS_ROOT_INO &&
        !strcmp((const char *)(header + 1), FS_CONTROL_NAME))
        return;
    tally_add(kind_of(header));
}

void wire_receive(void *message, size_t length)
{
    struct fuse_in_header *header = message;
    const void *body = header + 1;
    struct wire_request request = {.number = header->unique};
    switch (header->opcode) {
    case FUSE_INIT:
        note_offer(body, length - sizeof *header);
        break;
    case FUSE_READ: {
        /* Only a read on behalf of a process, and not of the page cache, has an owner. */
        const struct fuse_read_in *read = body;
        request.direct = read->read_flags & FUSE_READ_LOCKOWNER;
        request.bulky = read->size >= BULKY_BYTES;
        break;
    }
    case FUSE_WRITE: {
        const struct fuse_write_in *write = body;
        request.direct = write->write_flags & FUSE_WRITE_LOCKOWNER;
        request.drops_setid = write->write_flags & WRITE_KILL_SETID;
        request.bulky = write->size >= BULKY_BYTES;
        break;
    }
    case FUSE_OPEN:
        request.drops_setid =
            leaves_setid ? ((const uint32_t *)body)[1] & OPEN_KILL_SETID : header->uid;
        break;
    case FUSE_SETATTR:
        request.drops_setid = ((const struct fuse_setattr_in *)body)->valid & SETATTR_KILL_SETID;
        break;
    case OPCODE_TMPFILE: /* the same message as CREATE, and the same reply */
        header->opcode = FUSE_CREATE;
        request.unnamed = true;
        break;
    default:
        break;
    }
    count_request(header);
    current.request = request;
    current.opcode = header->opcode;
    current.parallel_writes = false;
}

static ssize_t send_reply(int fd, struct iovec *parts, int count, void *context)
{
    (void)context;
    const struct fuse_out_header *header = parts[0].iov_base;
    if (count == 2 && !header->error && header->unique == current.request.number) {
        if (current.opcode == FUSE_INIT) {
            accept_offer(parts[1]);
        } else if (current.parallel_writes) {
            /* It ends the replies to both OPEN and CREATE. */
            struct fuse_open_out *open = (void *)((char *)parts[1].iov_base + parts[1].iov_len);
            open[-1].open_flags |= OPEN_PARALLEL_DIRECT_WRITES;
        }
    }
    return writev(fd, parts, count);
}

/* libfuse insists on having this, though the workers read for themselves. */
static ssize_t receive_request(int fd, void *buffer, size_t length, void *context)
{
    (void)context;
    return read(fd, buffer, length);
}

int wire_install(struct fuse_session *session)
{
    const struct fuse_custom_io io = {.writev = send_reply, .read = receive_request};
    int status = fuse_session_custom_io(session, &io, fuse_session_fd(session));
    installed = status == 0;
    return status;
}

bool wire_maps_direct_files(void)
{
    return maps_direct_files;
}

bool wire_leaves_setid(void)
{
    return leaves_setid;
}

const struct wire_request *wire_request(void)
{
    return &current.request;
}

void wire_allow_parallel_writes(void)
{
    current.parallel_writes = true;
}
