/*
 * The soak test's processes. Each works in the volume's root, and keeps what it knows in memory
 * that outlives it, so that its successor can check what a SIGKILL has left.
 */
#pragma once

#include <stdatomic.h>
#include <vramfs/vramfs.h>

#include "../../support/tools/tool.h"

#define FILES_EACH 3
#define FILE_LIMIT (20 * CHUNK) /* more than one request */
#define FOLDERS 4               /* shared by all clients */

/* What a file should hold. It is zero past `size`, and an empty one need not exist. */
struct model {
    size_t size, folder;
    char bytes[FILE_LIMIT];
};

/* A change under way. Until it is resolved, each of its bytes may be the old or the new one. */
struct intent {
    _Atomic(struct model *) file; /* set last, and NULL if there is none */
    size_t offset, length;
    size_t old_size, new_size;
    bool mapped;            /* pages that were refused stay in the page cache */
    bool at_once;           /* all is old, or all is new */
    char bytes[FILE_LIMIT]; /* at their offsets in the file */
};

#define JOURNAL_LINES 256

/* The last things that a process and its forerunners did, to be shown if it fails. */
struct journal {
    size_t count;
    char lines[JOURNAL_LINES][80];
};

struct client {
    size_t number, life;
    uint64_t random;
    struct model files[FILES_EACH];
    struct intent intent;
    struct journal journal;
    const char *outside;          /* a folder that is not on the volume */
    struct vramfs_memory *memory; /* of the present process, or NULL */
};

/* The weight of an action that gets a quarter of the time, however long it takes. */
#define SELDOM 0

/* Any fault ends the process. `run` is given one of the client's files, picked at random. */
struct action {
    const char *name;
    bool (*run)(struct client *client, struct model *file); /* false if the volume was too full */
    unsigned weight;
};

/* Each ends with an entry that has no name. */
extern const struct action file_actions[], job_actions[], save_actions[], check_actions[],
    resize_actions[];

static inline size_t pick(struct client *client, size_t limit)
{
    return random_below(&client->random, limit);
}

/* process.c */

__attribute__((format(printf, 2, 3))) void note(struct client *client, const char *format, ...);
void print_journal(const struct client *client);

/* As fork(), but the child is killed when its parent ends. */
pid_t fork_bound(void);

/* model.c */

struct path {
    char text[64];
};

struct path path_in(const struct client *client, const struct model *file, size_t folder);
struct path path_of(const struct client *client, const struct model *file);

/*
 * A name for passing use, in a folder that is new with each life of the client: the job of a killed
 * process may still make its output a moment later.
 */
struct path spare_path(const struct client *client, const char *name);
void empty_spare_folder(const struct client *client);

/* Makes the file if it is missing. Chooses at random whether to bypass the page cache. */
int open_file(struct client *client, const struct model *file, int access);

/* Holds the size and all bytes against the model. */
void check_open_file(struct client *client, int fd, const struct model *file);

/* The new bytes must be in `client->intent.bytes` already. */
void intend(struct client *client, struct model *file, size_t offset, size_t length,
            size_t new_size);

/* The same, for replacing all of `file` at once by the contents of `source`. */
void intend_copy(struct client *client, struct model *file, const struct model *source);

/* Ends the intent, of which the first `length` bytes were stored. */
void resolve(struct client *client, size_t length);

/* Ends the intent by reading the file, in which each byte may be the old or the new one. */
void resolve_unknown(struct client *client);

/* For a new process: finds the files, resolves what a killed one was doing, and checks them. */
void check_client(struct client *client);

/* jobs.c */

/* Removes the client's background job, if it has one. */
void forget_job(const struct client *client);

/* answers.c */

struct text {
    char text[1024];
};

/* Reads to the end, and keeps the start. */
struct text read_and_close(int fd);

/* The only reason for which a job may fail. */
void expect_full(const char *message);
