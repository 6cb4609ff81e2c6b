/*
 * How vramctl talks to the daemon through a read-only descriptor of /.vramfs/ctl.
 *
 * A message goes in as pieces of at most CTL_PIECE_BYTES: the last by CTL_START, and any before it
 * by CTL_APPEND. Frames are then read from the descriptor until one on CTL_EXIT. Closing it
 * cancels. A piece fails with E2BIG past CTL_MESSAGE_MIB, and with EBUSY if the user has too many
 * bytes in unfinished requests. Numbers are in the machine's byte order.
 */
#pragma once

#include <linux/ioctl.h>

#include "proto/progress.h"
#include "proto/request.h"

#define CTL_VERSION 2
#define CTL_PATH "/.vramfs/ctl"

/*
 * A bind mount of a folder does not show CTL_PATH. So every directory but the root has a hidden
 * file of this name that works in the same way, except that paths start at that directory and
 * cannot leave it. The name is one byte longer than NAME_MAX, so it cannot clash with a real file.
 */
#define CTL_FOLDER_NAME CTL_TIMES_4(CTL_TIMES_4(".vramfs-control."))
#define CTL_TIMES_4(text) text text text text

#define CTL_PIECE_BYTES 16383 /* the largest size that an ioctl's number can encode */
#define CTL_MESSAGE_MIB 64

#define CTL_APPEND(bytes) _IOC(_IOC_WRITE, 'V', 0xc0, bytes)
#define CTL_START(bytes) _IOC(_IOC_WRITE, 'V', 0xc1, bytes)

/* Gets the progress of the job that was started through this descriptor. */
#define CTL_PROGRESS _IOR('V', 0xc2, struct ctl_progress)

/* Returns the daemon's process ID. */
#define CTL_PID _IO('V', 0xc3)

/*
 * Seals the volume for an unmount: until this descriptor is closed or sends CTL_UNSEAL, changes to
 * the volume fail with EROFS. It is for those who may unmount, and gives others EPERM. It
 * fails with EBUSY if a file is open, and with EALREADY under somebody else's seal.
 */
#define CTL_SEAL _IO('V', 0xc4)
#define CTL_UNSEAL _IO('V', 0xc5)

/*
 * Makes the seal last CTL_LINGER_SECONDS, whether or not the descriptor stays open, so that it can
 * be closed for the unmount.
 */
#define CTL_LINGER _IO('V', 0xc6)
#define CTL_LINGER_SECONDS 10

/*
 * As CTL_LINGER, and the daemon then tries for CTL_UNMOUNT_SECONDS to remove its mount, which works
 * once this descriptor is closed. It is for the owner of uid=, whom the kernel does not let
 * unmount. It takes the ID of the mount that is meant, and fails with EXDEV if that is not the
 * daemon's own.
 */
#define CTL_UNMOUNT _IOW('V', 0xd8, uint64_t)
#define CTL_UNMOUNT_SECONDS 1

/*
 * On any open file: waits for the file's writes, and gives EIO if one failed. Unlike fsync, it does
 * not also compress or deduplicate them.
 */
#define FILE_CONFIRM _IO('V', 0xca)

/* From 0 to 100, rounded down. */
unsigned ctl_progress_percent(struct ctl_progress progress);

#define BINDING_SKIP 1

/* What one path of a request means on this volume. */
struct binding {
    int status;       /* 0, a negative errno to report, or BINDING_SKIP if it is on another mount */
    const char *path; /* from the root of the mount */
};

/* The contents of a file that an option names. */
struct attachment {
    const char *data;
    size_t length;
};

struct ctl_message {
    const struct operation *operation;
    struct buf words;       /* see words.h */
    struct buf attachments; /* of struct attachment, in the order in which they are loaded */
    /*
     * Of struct binding: one for each path, and then for any output. A request that follows
     * symlinks has one more, whose path is that of the mount point as the client sees it.
     */
    struct buf bindings;
};

void ctl_encode(const struct ctl_message *message, struct buf *out);

/* Returns NULL if no operation has that name. */
typedef const struct operation *operation_finder(const char *name);

/*
 * Attachments and bindings point into `data`. Fails with -EPROTONOSUPPORT for another version,
 * -EBADMSG or -ENOMEM. Call ctl_message_free() either way.
 */
int ctl_decode(const char *data, size_t length, operation_finder *find,
               struct ctl_message *message);
void ctl_message_free(struct ctl_message *message);

enum ctl_channel {
    CTL_STDOUT = 1,
    CTL_STDERR,
    CTL_EXIT, /* two bytes: the exit status, and the errno of the first failure or 0 */
    CTL_FILE, /* part of an output file whose binding is -EMEDIUMTYPE; an empty frame ends it */
};

/* Followed by `length` bytes. */
struct ctl_frame {
    uint32_t channel;
    uint32_t length;
};
