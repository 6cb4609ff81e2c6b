/*
 * Shared by the files of this layer.
 *
 * Lock order: a handle's lock, control->lock, then those of the layers below.
 */
#pragma once

#include "control/control.h"
#include "jobs/jobs.h"

/* A node is one of the fixed ones, or else mirrors the inode whose number is in its low bits. */
#define NODE_FIXED ((uint64_t)1 << 62)
#define NODE_MIRROR ((uint64_t)1 << 63)

struct control {
    struct fs *fs;
    struct jobs *jobs;
    uid_t owner;
    struct timespec created;

    pthread_mutex_t lock;
    struct control_handle *handles; /* under the lock */
    struct mailbox *mailboxes;      /* under the lock */
};

/* What a kind of file does. All but `read` are optional. They run under the handle's lock. */
struct file_type {
    int (*open)(struct control *control, struct control_handle *handle);
    void (*read)(struct control *control, struct control_handle *handle, struct control_read read);
    ssize_t (*write)(struct control *control, struct control_handle *handle, const char *data,
                     size_t length);
    int (*ioctl)(struct control *control, struct control_handle *handle, unsigned command,
                 const void *in, size_t in_size);
    void (*print)(struct fs *fs, struct buf *out); /* the text of a generated file */
};

extern const struct file_type help_file, stats_file, stats_json_file, ctl_file, command_file,
    layout_file;
extern const struct file_type trace_file, trace_json_file;

/* A request on its way in and its answer on its way out. */
struct exchange {
    struct caller caller; /* with its own copy of the groups */
    struct buf text;      /* as much of a request as has come; or all of a generated file */
    struct job *answer;
};

/* Starts an exchange with a copy of the caller. Fails with -ENOMEM, and needs freeing even so. */
int exchange_init(struct exchange *exchange, const struct caller *caller);
void exchange_free(struct exchange *exchange);

/* Closes the answer that it had. */
void exchange_set_answer(struct exchange *exchange, struct job *answer);

struct control_handle {
    struct control_handle *next, **link; /* under control->lock */
    uint64_t ino;
    const struct file_type *type;
    const struct operation *operation; /* of a command file */
    int access;                        /* O_RDONLY, O_WRONLY or O_RDWR */

    pthread_mutex_t lock;
    struct exchange exchange; /* under the lock */
};

/* A file_type's `read` that gives the exchange's answer, or nothing if there is none. */
void handle_read_answer(struct control *control, struct control_handle *handle,
                        struct control_read read);

/* nodes.c. Sets the handle's `type` and `operation` from its `ino`. */
int node_identify(struct control_handle *handle);

/* mirror.c: the tree under chunks/. As the functions of control.h, for nodes with NODE_MIRROR. */

int mirror_lookup(struct control *control, uint64_t dir, const char *name,
                  const struct caller *caller, uint64_t *ino);
void mirror_forget(struct control *control, uint64_t ino, uint64_t count);
int mirror_list(struct control *control, uint64_t dir, uint64_t cookie, const struct caller *caller,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* S_IFDIR, S_IFREG, or 0 if the node mirrors nothing. */
mode_t mirror_type(struct control *control, uint64_t ino);

/* mailbox.c: what a user wrote through a write-only descriptor, kept for their next read. */

#define MAILBOX_MINUTES 5

/* Takes over `exchange`, also on failure (-ENOMEM), in place of the user's last for that file. */
int mailbox_post(struct control *control, const struct operation *operation,
                 struct exchange *exchange);

/* Moves the user's exchange for that file, if there is one, to `*out`. */
bool mailbox_collect(struct control *control, const struct operation *operation, uid_t uid,
                     struct exchange *out);

/* Frees those that have expired at that clock_now(). */
void mailbox_sweep(struct control *control, uint64_t now);
