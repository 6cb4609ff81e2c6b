/*
 * How libvramfs shares memory with the daemon, and moves a file's bytes to and from it.
 *
 * SHARE_ADDRESS, on /.vramfs/ctl or any open file, names an abstract SOCK_SEQPACKET socket. The
 * client sends one offer there, with the memory's descriptor, and gets one answer. The memory then
 * stays registered until anything more happens on that connection; the daemon closes its end once
 * it has let go. A client in another network or user namespace cannot use that socket, and makes
 * the connection with SHARE_CONNECT instead.
 *
 * To map a file's own memory, the client offers SHARE_MAPPING, with no descriptor, and passes the
 * token to SHARE_MAP. It then sends the number of each piece as a uint64_t, and gets an answer with
 * that piece's descriptor. The mapping lasts until the connection closes.
 *
 * A transfer is an ioctl on the open file itself. So the right to it is that descriptor's, and the
 * daemon never holds a file of its own mount. Numbers are in the machine's byte order.
 */
#pragma once

#include <linux/ioctl.h>
#include <linux/limits.h>

#include "base/log.h"

#define SHARE_VERSION 2

/* The st_blksize of a volume's files, by which most other files can be ruled out at no cost. */
#define SHARE_FILE_BLKSIZE MIB

struct share_secret {
    uint64_t words[2];
};

struct share_address {
    uint32_t version;
    uint32_t uid;               /* of the daemon; the client checks the socket's peer against it */
    char name[48];              /* without the NUL that starts it */
    struct share_secret secret; /* shows that the client can reach the mount */
};

#define SHARE_ADDRESS _IOR('V', 0xc7, struct share_address)

/*
 * Has the daemon take that descriptor from the caller with pidfd_getfd(), and treat it as a new
 * connection. It must be one end of a SOCK_SEQPACKET pair that the caller made. Fails with EPERM if
 * the daemon may not trace the caller, with ESRCH if the caller is outside the daemon's PID
 * namespace, and with EBUSY past the limit on connections.
 */
#define SHARE_CONNECT _IOW('V', 0xcb, int32_t)

/* On an open file: tells whether bytes that were read from it earlier are still its contents. */
struct share_file_state {
    uint64_t mount_id;    /* differs between mounts, which may reuse device and inode numbers */
    uint64_t version;     /* changes with the file's contents and size */
    uint64_t has_writers; /* if so, the page cache may hold stores that the daemon has not seen */
};

#define SHARE_FILE_STATE _IOR('V', 0xcd, struct share_file_state)

/* On an open file: adds one copy of a program under `vramctl run` to the figures of `stats`. */
struct share_copy_count {
    uint64_t on_device, from_host; /* bytes */
};

#define SHARE_COUNT_COPY _IOW('V', 0xcc, struct share_copy_count)

enum share_kind {
    SHARE_HOST = 1, /* a memfd that is sealed against shrinking, with all its pages allocated */
    SHARE_CUDA,     /* from cuMemExportToShareableHandle() */
    SHARE_MAPPING,  /* no memory; the connection stands for a mapping */
};

struct share_offer {
    uint32_t version;
    uint32_t kind;
    uint64_t bytes;
    struct share_secret secret;
};

/* Names registered memory. Whoever knows the token may use the memory. */
struct share_token {
    uint64_t slot;
    struct share_secret secret;
};

struct share_answer {
    int32_t status; /* 0 or a negative errno */
    uint32_t version;
    struct share_token token;
    struct error error;
};

/* The alignment that cudaMalloc() gives, and so the most that GPU kernels may count on. */
#define SHARE_MAP_ALIGNMENT 256
#define SHARE_MAP_LEAST_ALIGNMENT 16 /* that the fast paths of GPU libraries need */

struct share_map {
    /* From the client. */
    struct share_token token;
    uint8_t uuid[16]; /* of the GPU that it uses */
    /*
     * Where the file is to start in the memory; below SHARE_MAP_ALIGNMENT. If the file is mapped
     * already, the daemon may change this by a multiple of SHARE_MAP_LEAST_ALIGNMENT.
     */
    uint64_t shift;
    char path[PATH_MAX]; /* only for `vramctl mappings` */

    /* From the daemon. The memory is made of pieces, of which only the last may be smaller. */
    uint64_t file_bytes, memory_bytes, piece_bytes;
    int32_t status; /* 0 or a negative errno */
    struct error error;
};

/*
 * Whoever maps the memory can also write to it, so this fails with EBADF unless the file is open
 * for both reading and writing. It fails with ESTALE for a token that is not a new SHARE_MAPPING.
 * Other failures are in `status`.
 */
#define SHARE_MAP _IOWR('V', 0xce, struct share_map)

struct share_range {
    uint64_t file_offset, memory_offset, length;
};

/* One transfer holds up other I/O, and cannot be interrupted, for a few milliseconds at most. */
#define SHARE_RANGES 512
#define SHARE_HOST_BYTES (128 * MIB)
#define SHARE_CUDA_BYTES GIB

struct share_transfer {
    struct share_token token;
    struct share_range ranges[SHARE_RANGES]; /* as many as the ioctl's size holds */
};

/*
 * Both return the bytes moved. They fail with ESTALE for a token that is not registered, EBADF if
 * the file is not open for that, ERANGE for a range outside the memory, and E2BIG past the limit.
 *
 * A write is not made while the page cache may hold any of the file from its first page on. It
 * fails with EAGAIN if an fdatasync() would invalidate those pages, and otherwise with EBUSY.
 */
#define SHARE_READ(bytes) _IOC(_IOC_WRITE, 'V', 0xc8, bytes)
#define SHARE_WRITE(bytes) _IOC(_IOC_WRITE, 'V', 0xc9, bytes)

static inline size_t share_transfer_bytes(size_t count)
{
    return offsetof(struct share_transfer, ranges) + count * sizeof(struct share_range);
}

/*
 * Returns 0, -ERANGE if the range ends past the memory, or -EFBIG if it ends past the largest
 * possible file.
 */
int share_check_range(struct share_range range, uint64_t memory_bytes);

/* Copies an ioctl's bytes, and returns the number of ranges; or -EBADMSG. */
int share_decode(const void *data, size_t length, struct share_transfer *transfer);

/* Checks each range, and that together they have at most `most_bytes`. */
int share_check_ranges(const struct share_range *ranges, size_t count, uint64_t memory_bytes,
                       uint64_t most_bytes);
