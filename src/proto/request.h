/* What can be asked of a volume: one model for vramctl and for the files under /.vramfs. */
#pragma once

#include "text/option.h"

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
    bool trees;         /* the paths are taken as tar takes them: whole, and symlinks as they are */
    bool follow;        /* every symlink stands for what it names, also in `trees` */
    bool special_files; /* recursion reports devices, FIFOs and sockets instead of skipping them */
    bool silent;        /* print no messages about files that cannot be read */
    bool implied_path;  /* no path was given, so the only one is ".", which output leaves out */
    bool needs_no_path;
    bool ends_at_success; /* the first mount that succeeds decides the outcome, as for grep -q */

    const char *output; /* the file that the operation makes, which is none of the paths; or NULL */
    bool private_output; /* that file is for its owner alone */

    void *options; /* the operation's own; its options.h has a function that gives their type */

    const char **paths;
    const char **names; /* what a view calls each path; NULL for the paths themselves */
    size_t path_count;

    /* Private. */
    struct buf words, operands;
    const struct request_loader *loader; /* valid only during parsing */
    size_t loaded_bytes;
};

#define EXIT_USAGE 2

/* What grep and hash print after the name of a directory that a symlink has led back into. */
#define REQUEST_LOOP_TEXT "recursive directory loop"
#define REQUEST_LOOP_WARNING ": warning: " REQUEST_LOOP_TEXT

/*
 * A key of a JSON request that is not the name of a long option. A table of these ends with all
 * zeros. Keys for operands are in the order of the command line, and each is required unless it is
 * a list.
 */
struct json_key {
    const char *key;
    const char *option; /* the long option that it stands for; NULL for an operand */
    bool list;          /* it takes a list of operands */
};

struct operation {
    const char *name;
    const char *json_name; /* its "op" in the job directory; NULL if it has none */
    bool json_direction;   /* another operation has the same "op"; "direction" may give `name` */
    const struct json_key *json_keys; /* NULL if its operands are "paths" */
    const char *synopsis;
    const char *summary;
    const struct option_spec *options;
    bool command_file;  /* it has a command file under /.vramfs */
    bool takes_command; /* its operands are a command line, so its options end at the first */
    bool single_path;
    bool quotes_names;  /* in messages, as coreutils does */
    int failure_status; /* the exit status after an error */

    /*
     * The size of `request->options`, which starts as all zeros, and a function to free its
     * contents.
     */
    size_t options_bytes;
    void (*free_options)(void *options); /* optional */

    /* Both are optional. `apply` takes one option, and `finish` runs after the last option. */
    int (*apply)(struct request *request, int key, const char *value, struct error *error);
    int (*finish)(struct request *request, struct error *error);
};

enum {
    OPTION_JSON = OPTION_LONG_ONLY,
    OPTION_HELP,
};

/* Ends every table of options. */
/* clang-format off */
#define COMMON_OPTIONS                                                                             \
    {OPTION_JSON, "json", NULL, "print one JSON document"},                                        \
    {OPTION_HELP, "help", NULL, "print this help"},                                                \
    {0}
/* clang-format on */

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
 * For an operation's `apply` or `finish`: adds that file's bytes to `contents`. The caller must
 * return a failure unchanged.
 */
int request_load(struct request *request, const char *path, struct buf *contents,
                 struct error *error);

/* The exit status after request_parse() has failed with `status`. */
int request_failure_status(const struct operation *operation, int status);

/* A file's name as the operation's messages have it. `room` is as for quote_name(). */
const char *request_shown_name(const struct request *request, const char *name, struct buf *room);

/* The message for the negative errno of a path that cannot be read. */
const char *request_path_error(int error);
