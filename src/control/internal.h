/*
 * Shared by the files of this layer.
 *
 * Lock order: a handle's lock, control->lock, then those of the layers below.
 */
#pragma once

#include "control/control.h"
#include "job/runner.h"

/*
 * The high bits of a node's number give its kind. NODE_FIXED alone marks /.vramfs and the files
 * directly in it. NODE_CHUNKS marks a node under chunks/, whose low bits are the number of the
 * volume's inode that it describes. NODE_JOBS marks a node under jobs/.
 */
#define NODE_FIXED ((uint64_t)1 << 62)
#define NODE_CHUNKS ((uint64_t)1 << 63)
#define NODE_JOBS (NODE_FIXED | (uint64_t)1 << 61)

/* The file CTL_FOLDER_NAME in the volume's directory whose inode number is in the low bits. */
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
    atomic_bool seal_lingers; /* sealed by CTL_LINGER, so no handle holds the seal */

    pthread_mutex_t lock;           /* taken after a handle's lock, and before those of src/job */
    struct control_handle *handles; /* under the lock */
    struct mailbox *mailboxes;      /* under the lock */
    struct record *records;         /* under the lock */
    uint64_t last_record;           /* under the lock */
};

/*
 * Frees the mailboxes and job records that have expired at `now`, a clock_now(). No timer does
 * this; control_lookup() calls it.
 */
void control_sweep(struct control *control, uint64_t now);

/*
 * The operations of one kind of control file. All but `read` are optional. They run under the
 * handle's lock, except `open`, which runs before any other thread can use the handle.
 */
struct file_type {
    int (*open)(struct control *control, struct control_handle *handle);
    void (*read)(struct control *control, struct control_handle *handle, struct control_read read);
    ssize_t (*write)(struct control *control, struct control_handle *handle, const char *data,
                     size_t length);
    int (*ioctl)(struct control *control, struct control_handle *handle, unsigned command,
                 const void *in, size_t in_size, void *out, size_t out_size);
    /* Runs under control->lock too. */
    void (*close)(struct control *control, struct control_handle *handle);

    /* Produces the whole text of a generated file, for the user `reader`. */
    void (*print)(struct control *control, uid_t reader, struct buf *out);
};

extern const struct file_type help_file, stats_file, stats_json_file, ctl_file, command_file,
    layout_file, trace_file, trace_json_file, metrics_file;
extern const struct file_type pending_file, job_status_file, job_result_file, job_wait_file,
    job_cancel_file;

/* exchange.c */

/* The part of a request that has arrived so far. Its bytes count against its user's quota. */
struct request_buffer {
    struct buf text;
    struct claim claim;
};

struct request_buffer request_buffer_begin(struct control *control, uid_t uid);
int request_buffer_add(struct request_buffer *buffer, const void *data, size_t length,
                       struct error *error);
void request_buffer_clear(struct request_buffer *buffer);

/* Whether the text has only spaces, tabs and line ends. */
bool text_is_blank(const char *text, size_t length);

/* One caller's request while it arrives, and the job whose output is the answer. */
struct exchange {
    struct caller caller; /* with its own copy of the groups */
    struct request_buffer request;
    struct job *answer;
};

/* Starts an exchange with a copy of the caller. Call exchange_free() even after -ENOMEM. */
int exchange_init(struct exchange *exchange, struct control *control, const struct caller *caller);
void exchange_free(struct exchange *exchange);

/* Takes over `answer`, which may be NULL, and closes the previous answer's job. */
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
    struct buf text;          /* under the lock: the whole text of a generated file */
    bool sealing;             /* under the lock: this handle holds the seal of CTL_SEAL */
};

/* A file_type's `read` that gives the exchange's answer, or nothing if there is none. */
void handle_read_answer(struct control *control, struct control_handle *handle,
                        struct control_read read);

/* Serves the read from the job's output, now or when there is some. */
void control_read_job(struct job *job, struct control_read read);

/*
 * handle_needs_text() empties `handle->text` and returns true if the read is at offset 0 or there
 * is no text yet. The caller then generates the text, and handle_read_text() serves the read from
 * it.
 */
bool handle_needs_text(struct control_handle *handle, struct control_read read);
void handle_read_text(struct control_handle *handle, struct control_read read);

/* nodes.c. Sets the handle's `type` and `operation` from its `ino`. */
int node_identify(struct control *control, struct control_handle *handle);

/*
 * jobdir.c: the tree under jobs/. These do for its nodes what control_lookup(), control_list() and
 * node_identify() do in general.
 */

int jobdir_lookup(struct control *control, uint64_t dir, const char *name,
                  const struct caller *caller, uint64_t *ino);
int jobdir_list(struct control *control, uint64_t dir, uint64_t cookie, const struct caller *caller,
                bool (*visit)(const struct fs_entry *entry, void *context), void *context);
int jobdir_identify(struct control *control, struct control_handle *handle);

/* Fills in the mode, the owner and the size of `st->st_ino`. */
void jobdir_stat(struct control *control, struct stat *st);

/* Creates pending/ID.json: makes a new job record, and attaches the handle to it. */
int jobdir_make(struct control *control, uint64_t dir, const char *name, int flags,
                struct control_handle *handle);

/* job_files.c. A file_type's `read` that gives the status of the handle's record. */
void job_file_read_status(struct control *control, struct control_handle *handle,
                          struct control_read read);

/*
 * chunkdir.c: the tree under chunks/. These do for nodes with NODE_CHUNKS what control_lookup() and
 * control_list() do in general.
 */

int chunkdir_lookup(struct control *control, uint64_t dir, const char *name,
                    const struct caller *caller, uint64_t *ino);
int chunkdir_list(struct control *control, uint64_t dir, uint64_t cookie,
                  const struct caller *caller,
                  bool (*visit)(const struct fs_entry *entry, void *context), void *context);

/* Returns S_IFDIR or S_IFREG, or 0 if the node's inode is gone or is of another type. */
mode_t chunkdir_type(struct control *control, uint64_t ino);

/*
 * mailbox.c: `echo ... > grep; cat grep` writes a command through one descriptor and reads the
 * answer through another. A mailbox keeps the exchange in between. Each user has at most one for
 * each command file.
 */

#define MAILBOX_MINUTES 5

/*
 * Puts `exchange` in its user's mailbox for that command file, replacing any that was there. Takes
 * over `exchange` even if it fails, with -ENOMEM.
 */
int mailbox_post(struct control *control, const struct operation *operation,
                 struct exchange *exchange);

/* Moves the user's exchange for that file, if there is one, to `*out`. */
bool mailbox_collect(struct control *control, const struct operation *operation, uid_t uid,
                     struct exchange *out);

/* Frees the mailboxes that have expired at `now`, a clock_now(). */
void mailbox_sweep(struct control *control, uint64_t now);
