/* One HTTP request and its answer. */
#pragma once

#include <microhttpd.h>

#include "base/buf.h"
#include "base/log.h"
#include "os/io.h"

#define BODY_BYTES (8 * MIB) /* the most for any request but an upload */

struct upload;

struct exchange {
    struct MHD_Connection *connection;
    const struct route *route;
    /* For a route that is `on_volume`: the mount point, and a descriptor of it. */
    const char *mount;
    int root;
    struct buf body;
    struct upload *upload;
    int status; /* the first failure while the body arrived */

    /* The answer is `error` after a failure, and else `response` or, if that is NULL, `json`. */
    struct buf json;
    struct MHD_Response *response;
    struct error error;
};

/* The functions return 0, or a negative errno with `error` set. */
struct route {
    const char *method, *name;
    int (*answer)(struct exchange *exchange);
    bool on_volume; /* the argument "volume" must be the mount point of one */
    /* Both or neither. They take the body in place of `body`. */
    int (*begin)(struct exchange *exchange);
    int (*take)(struct exchange *exchange, const char *data, size_t length);
};

/* The value of an argument in the URL, or NULL if it is missing or empty. */
const char *exchange_argument(const struct exchange *exchange, const char *key);

/* Like exchange_argument(), but fails with -EINVAL in place of NULL. */
int exchange_require(struct exchange *exchange, const char *key, const char **value);

const char *exchange_header(const struct exchange *exchange, const char *name);

/* Sets `error` to the name and the text of `cause`, and returns -cause. */
int exchange_fail(struct exchange *exchange, const char *name, int cause);

/* Adds all of a file to `out`, and closes it. `fd` may be a negative errno, which is returned. */
int exchange_slurp(int fd, struct buf *out);

/* Queues the answer for that outcome. */
enum MHD_Result exchange_respond(struct exchange *exchange, int status);
