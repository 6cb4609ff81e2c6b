#include "fuse/wire.h"

#include <errno.h>
#include <linux/fuse.h>
#include <string.h>
#include <unistd.h>

#include "base/tally.h"
#include "proto/share.h"

/* Values that older kernel headers lack. */
#define OPCODE_TMPFILE 51
#define INIT_KILLPRIV_V2 (1U << 28)
#define OPEN_PARALLEL_DIRECT_WRITES (1U << 6)
#define WRITE_KILL_SETID (1U << 2)
#define SETATTR_KILL_SETID (1U << 11)

#define BULKY_BYTES (64 * KIB)

/* Request numbers rise in steps of two. An INTERRUPT has the number of its request, plus one. */
#define NUMBER_STEP 2

_Static_assert(sizeof(struct fuse_in_header) + sizeof(struct fuse_write_in) == WIRE_WRITE_HEADER,
               "the WRITE header has changed");

static bool installed;
static atomic_bool leaves_setid;
static _Atomic uint64_t highest_number, received, withdrawn;

static _Thread_local struct {
    struct wire_request request;
    uint32_t opcode;
    bool parallel_writes;
} current;

static void amend_init_reply(struct iovec reply)
{
    struct fuse_init_out *init = reply.iov_base;
    if (reply.iov_len < sizeof *init)
        leaves_setid = false;
    if (leaves_setid)
        init->flags |= INIT_KILLPRIV_V2;
}

static void count_number(uint64_t number)
{
    if (number % NUMBER_STEP)
        return;
    uint64_t highest = highest_number;
    while (highest < number && !atomic_compare_exchange_weak(&highest_number, &highest, number))
        continue;
    received++;
}

uint64_t wire_withdrawn_at_least(void)
{
    return withdrawn;
}

uint64_t wire_withdrawn_at_most(void)
{
    uint64_t count = received;
    return highest_number / NUMBER_STEP - count;
}

void wire_count_withdrawn(const _Atomic unsigned *awake)
{
    uint64_t count = received, gaps = wire_withdrawn_at_most();
    if (!*awake && received == count)
        withdrawn = gaps;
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

/*
 * Counts the request for the statistics. The kernel's housekeeping is left out, and so are the
 * control files, so that watching the statistics does not change them.
 */
static void count_request(const struct fuse_in_header *header)
{
    uint32_t opcode = header->opcode;
    if (!header->nodeid || control_owns(header->nodeid) || opcode == FUSE_FORGET)
        return;
    if (opcode == FUSE_LOOKUP && control_owns_name(header->nodeid, (const char *)(header + 1)))
        return;
    tally_add(kind_of(header));
}

void wire_receive(void *message)
{
    struct fuse_in_header *header = message;
    const void *body = header + 1;
    struct wire_request request = {.number = header->unique};
    switch (header->opcode) {
    case FUSE_INIT:
        leaves_setid = installed && ((const struct fuse_init_in *)body)->flags & INIT_KILLPRIV_V2;
        break;
    case FUSE_READ: {
        /* The kernel names a lock owner for a direct read, but not when it fills the page cache. */
        const struct fuse_read_in *read = body;
        request.direct = read->read_flags & FUSE_READ_LOCKOWNER;
        request.bulky = read->size >= BULKY_BYTES;
        break;
    }
    case FUSE_WRITE: {
        const struct fuse_write_in *write = body;
        request.direct = write->write_flags & FUSE_WRITE_LOCKOWNER;
        request.ordered = !request.direct && !control_owns(header->nodeid);
        request.clears_setid = write->write_flags & WRITE_KILL_SETID;
        request.bulky = write->size >= BULKY_BYTES;
        break;
    }
    case FUSE_RELEASE:
        request.ordered = !control_owns(header->nodeid);
        break;
    case FUSE_SETATTR:
        request.clears_setid = ((const struct fuse_setattr_in *)body)->valid & SETATTR_KILL_SETID;
        break;
    case OPCODE_TMPFILE: /* the same message as CREATE, and the same reply */
        header->opcode = FUSE_CREATE;
        request.unnamed = true;
        break;
    default:
        break;
    }
    count_number(header->unique);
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
            amend_init_reply(parts[1]);
        } else if (current.parallel_writes) {
            /* The replies to OPEN and CREATE both end with this structure. */
            struct fuse_open_out *open = (void *)((char *)parts[1].iov_base + parts[1].iov_len);
            open[-1].open_flags |= OPEN_PARALLEL_DIRECT_WRITES;
        }
    }
    return writev(fd, parts, count);
}

/* libfuse requires a read hook, though the workers read /dev/fuse themselves. */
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
