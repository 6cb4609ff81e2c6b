/*
 * Shared by the files of this layer.
 *
 * Lock order: a handle's lock, control->lock, then those of the layers below.
 */
#pragma once

#include "control/control.h"
#include "job/runner.h"

/* A node is a fixed one, lies in jobs/, or mirrors the inode whose number is in its low bits. */
#define NODE_FIXED ((uint64_t)1 << 62)
#define NODE_CHUNKS ((uint64_t)1 << 63)
#define NODE_JOBS (NODE_FIXED | (uint64_t)1 << 61)

/* CTL_FOLDER_NAME in the directory whose number is in the low bits. */
#define NODE_FOLDER_CTL (NODE_FIXED | (uint64_t)1 << 60)

static inline bool node_is_folder_ctl(uint64_t ino)
{
    return ino >> 60 == NODE_FOLDER_CTL >> 60;
}

static inline bool node_in_jobs(uint64_t ino)
{
    return (ino & (NODE_CHUNKS | NODE_JOBS)) == NODE_JOBS;
}

struct control {
    struct fs *fs;
    struct jobs *jobs;
    uid_t owner;
    struct timespec created;
    atomic_bool seal_lingers; /* no handle holds it */

    pthread_mutex_t lock;           /* comes after a handle's, and before those of jobs/ */
    struct control_handle *handles; /* under the lock */
    struct mailbox *mailboxes;      /* under the lock */
    struct record *records;         /* under the lock */
    uint64_t last_record;           /* under the lock */
};

/* Drops the answers and results that have expired at that clock_now(); no timer does. */
void control_sweep(struct control *control, uint64_t now);

/* What a kind of file does. All but `read` are optional. They run under the handle's lock. */
struct file_type {
    int (*open)(struct control *control, struct control_handle *handle);
    void (*read)(struct control *control, struct control_handle *handle, struct control_read read);
    ssize_t (*write)(struct control *control, struct control_handle *handle, const char *data,
                     size_t length);
    int (*ioctl)(struct control *control, struct control_handle *handle, unsigned command,
                 const void *in, size_t in_size, void *out, size_t out_size);
    /* Under control->lock too. */
    void (*close)(struct control *control, struct control_handle *handle);

    /* The text of a generated file. */
    void (*print)(struct control *control, uid_t reader, struct buf *out);
};

extern const struct file_type help_file, stats_file, stats_json_file, ctl_file, command_file,
    layout_file, trace_file, trace_json_file, metrics_file;
extern const struct file_type pending_file, job_status_file, job_result_file, job_wait_file,
    job_cancel_file;

/* exchange.c */

/* As much of a request as has come, charged to its user. */
struct request_buffer {
    struct buf text;
    struct claim claim;
};

struct request_buffer request_buffer_begin(struct control *control, uid_t uid);
int request_buffer_add(struct request_buffer *buffer, const void *data, size_t length,
                       struct error *error);
void request_buffer_clear(struct request_buffer *buffer);

/* Whether it is all blanks and line ends. */
bool text_is_blank(const char *text, size_t length);

/* A request on its way in and its answer on its way out. */
struct exchange {
    struct caller caller; /* with its own copy of the groups */
    struct request_buffer request;
    struct job *answer;
};

/* Starts an exchange with a copy of the caller. Fails with -ENOMEM, and needs freeing even so. */
int exchange_init(struct exchange *exchange, struct control *control, const struct caller *caller);
void exchange_free(struct exchange *exchange);

/* Closes the answer that it had. */
void exchange_set_answer(struct exchange *exchange, struct job *answer);

/* control.c */

struct control_handle {
    struct control_handle *next, **link; /* under control->lock */
    uint64_t ino;
    const struct file_type *type;
    const struct operation *operation; /* of a command file */
    int access;                        /* O_RDONLY, O_WRONLY or O_RDWR */
    struct record *record;             /* of a file in jobs/ */
    struct claim claim;

    pthread_mutex_t lock;
    struct exchange exchange; /* under the lock */
    struct buf text;          /* under the lock: all of a generated file */
    bool sealing;             /* under the lock: holds CTL_SEAL */
};

/* A file_type's `read` that gives the exchange's answer, or nothing if there is none. */
void handle_read_answer(struct control *control, struct control_handle *handle,
                        struct control_read read);

void control_read_job(struct job *job, struct control_read read);

/* A read from the start empties `text`, and wants it made anew before handle_read_text(). */
bool handle_needs_text(struct control_handle *handle, struct control_read read);
void handle_read_text(struct control_handle *handle, struct control_read read);

/* nodes.c. Sets the handle's `type` and `operation` from its `ino`. */
int node_identify(struct control *control, struct control_handle *handle);

/* jobdir.c: the tree under jobs/. As the functions of control.h and node_identify(). */

int jobdir_lookup(struct control *control, uint64_t dir, const char *name,
                  const struct caller *caller, uint64_t *ino);
int jobdir_list(struct control *control, uint64_t dir, uint64_t cookie, const struct caller *caller,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context);
int jobdir_identify(struct control *control, struct control_handle *handle);

/* Fills in the mode, the owner and the size of `st->st_ino`. */
void jobdir_stat(struct control *control, struct stat *st);

/* Makes the handle that of a new request. */
int jobdir_make(struct control *control, uint64_t dir, const char *name, int flags,
                struct control_handle *handle);

/* job_files.c. A file_type's `read` that gives the status of the handle's record. */
void job_file_read_status(struct control *control, struct control_handle *handle,
                          struct control_read read);

/* mirror.c: the tree under chunks/. As the functions of control.h, for nodes with NODE_CHUNKS. */

int chunkdir_lookup(struct control *control, uint64_t dir, const char *name,
                    const struct caller *caller, uint64_t *ino);
int chunkdir_list(struct control *control, uint64_t dir, uint64_t cookie,
                  const struct caller *caller,
                  bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* S_IFDIR, S_IFREG, or 0 if the node mirrors nothing. */
mode_t chunkdir_type(struct control *control, uint64_t ino);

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
