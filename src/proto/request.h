/* What can be asked of a volume: one model for vramctl and for the files under /.vramfs. */
#pragma once

#include "base/option.h"
#include "base/size.h"
#include "tools/archive/options.h"
#include "tools/codec/options.h"
#include "tools/grep/options.h"
#include "tools/hash/options.h"

/* Identifier and name. Each has an operation_NAME in this layer and a job_NAME in jobs/. */
#define REQUEST_OPERATIONS(X)                                                                      \
    X(GREP, grep)                                                                                  \
    X(HASH, hash)                                                                                  \
    X(ENCODE, encode)                                                                              \
    X(DECODE, decode)                                                                              \
    X(ARCHIVE, archive)                                                                            \
    X(EXTRACT, extract)                                                                            \
    X(SAVE, save)                                                                                  \
    X(UNMOUNT, unmount)                                                                            \
    X(STATS, stats)                                                                                \
    X(TOP, top)                                                                                    \
    X(CHUNKS, chunks)                                                                              \
    X(JOBS, jobs)                                                                                  \
    X(RESIZE, resize)                                                                              \
    X(FSCK, fsck)

#define OPERATION_ENUM(id, name) OPERATION_##id,
enum operation_id {
    REQUEST_OPERATIONS(OPERATION_ENUM) OPERATION_COUNT
};
#undef OPERATION_ENUM

#define REQUEST_LOAD_MIB 32 /* for all the files that one request's options name */

/* Fetches the files that options name, such as grep's -f, with the caller's rights. */
struct request_loader {
    /* Adds the bytes to `contents`. Returns a negative errno: -EFBIG for over `limit` of them. */
    int (*load)(void *context, const char *path, size_t limit, struct buf *contents);
    void *context;
};

struct request {
    const struct operation *operation;
    bool help; /* if set, the rest may be incomplete */
    bool json;
    bool recursive;
    bool trees;        /* the paths are taken as tar takes them: whole, and symlinks as they are */
    bool silent;       /* about files that cannot be read */
    bool implied_path; /* no path was given, so the only one is ".", which output leaves out */
    struct grep_options grep;
    struct hash_options hash;
    struct codec_options codec;
    enum archive_format archive_format;

    struct size_spec size; /* for resize */
    const char *output;    /* the file that it makes, which is none of the paths; or NULL */
    bool private_output;   /* for its owner alone */
    bool if_changed;       /* for save */
    bool made_directory;   /* for extract: vramctl has just made `output` */

    const char **paths;
    size_t path_count;

    /* Private. */
    struct buf words, operands;
    const struct request_loader *loader; /* while it is being parsed */
    size_t loaded_bytes;
};

#define EXIT_USAGE 2

/*
 * A key of a JSON request that is not the name of a long option. A table of these ends with all
 * zeros. Operands are in the order of the command line, and all but a list must be given.
 */
struct json_key {
    const char *key;
    const char *option; /* the long option that it stands for; NULL for an operand */
    bool list;          /* of operands */
};

struct operation {
    enum operation_id id;
    const char *name;
    const char *json_name; /* its "op" in the job directory; NULL if it has none */
    bool json_direction;   /* it shares that with another, and "direction" may give its `name` */
    const struct json_key *json_keys; /* NULL if its operands are "paths" */
    const char *synopsis;
    const char *summary;
    const struct option_spec *options;
    bool command_file; /* has one under /.vramfs */
    bool single_path;
    bool quotes_names;  /* in messages, as coreutils does */
    int failure_status; /* the exit status after an error */

    /* Both are optional. The first takes one option, and the second runs after the last. */
    int (*apply)(struct request *request, int key, const char *value, struct error *error);
    int (*finish)(struct request *request, struct error *error);
};

extern const struct operation *const operations[OPERATION_COUNT];

/* NULL if there is none of that name. */
const struct operation *operation_find(const char *name);

/* Adds the usage line, the summary and the options. */
void operation_describe(const struct operation *operation, struct buf *out);

/*
 * `words` (see words.h) are copied. Fails with -EINVAL for bad usage, and otherwise with the error
 * of a file that an option names. Call request_free() whether or not this succeeds.
 */
int request_parse(struct request *request, const struct operation *operation,
                  const struct buf *words, const struct request_loader *loader,
                  struct error *error);
void request_free(struct request *request);

/*
 * Fails if no request can start with these words. With `last_open`, the last word may be only the
 * start of one.
 */
int request_check_start(const struct operation *operation, const struct buf *words, bool last_open,
                        struct error *error);

/*
 * For an operation's `apply` or `finish`: adds that file's bytes to `contents`. They must pass on
 * its failure unchanged.
 */
int request_load(struct request *request, const char *path, struct buf *contents,
                 struct error *error);

/* The exit status after request_parse() has failed with `status`. */
int request_failure_status(const struct operation *operation, int status);

/* GNU grep reads neither patterns nor files when it is plain that no line can be selected. */
bool grep_is_pointless(const struct request *request);

/* A file's name as the operation's messages have it. `room` is as for quote_name(). */
const char *request_shown_name(const struct request *request, const char *name, struct buf *room);

/* Words for the negative errno of a path that cannot be read. */
const char *request_path_error(int error);
