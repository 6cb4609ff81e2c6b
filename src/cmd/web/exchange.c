#include "cmd/web/exchange.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "os/io.h"
#include "text/json.h"

const char *exchange_argument(const struct exchange *exchange, const char *key)
{
    const char *value =
        MHD_lookup_connection_value(exchange->connection, MHD_GET_ARGUMENT_KIND, key);
    return value && *value ? value : NULL;
}

int exchange_require(struct exchange *exchange, const char *key, const char **value)
{
    *value = exchange_argument(exchange, key);
    return *value ? 0 : error_set(&exchange->error, -EINVAL, "the argument '%s' is missing", key);
}

const char *exchange_header(const struct exchange *exchange, const char *name)
{
    return MHD_lookup_connection_value(exchange->connection, MHD_HEADER_KIND, name);
}

int exchange_fail(struct exchange *exchange, const char *name, int cause)
{
    const char *text = cause == EXDEV      ? "it lies outside the volume"
                       : cause == ENOSPC   ? "the volume is full"
                       : cause == ENOTCONN ? "the volume's daemon has ended"
                                           : strerror(cause);
    return error_set(&exchange->error, -cause, "%.400s: %s", name, text);
}

int exchange_slurp(int fd, struct buf *out)
{
    if (fd < 0)
        return fd;
    int status = io_read_all(fd, SIZE_MAX, out);
    close(fd);
    return status;
}

static unsigned http_status(int status)
{
    switch (-status) {
    case 0:
        return MHD_HTTP_OK;
    case EACCES:
    case EPERM:
    case EXDEV:
        return MHD_HTTP_FORBIDDEN;
    case ENOENT:
    case ENODEV:
        return MHD_HTTP_NOT_FOUND;
    case EEXIST:
    case ENOTEMPTY:
        return MHD_HTTP_CONFLICT;
    case EFBIG:
        return MHD_HTTP_CONTENT_TOO_LARGE;
    case ENOSPC:
        return MHD_HTTP_INSUFFICIENT_STORAGE;
    case ENOMEM:
    case EIO:
    case ENOTCONN:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    default:
        return MHD_HTTP_BAD_REQUEST;
    }
}

static struct MHD_Response *json_response(struct exchange *exchange, int status)
{
    struct buf *json = &exchange->json;
    if (status) {
        buf_free(json);
        *json = (struct buf){0};
        buf_add_string(json, "{\"failure\": ");
        json_add_string(json, exchange->error.text);
        buf_add_char(json, '}');
    } else if (!json->length) {
        buf_add_string(json, "{}");
    }
    struct MHD_Response *response =
        json->failed
            ? NULL
            : MHD_create_response_from_buffer(json->length, json->data, MHD_RESPMEM_MUST_COPY);
    if (response && !MHD_add_response_header(response, "Content-Type", "application/json")) {
        MHD_destroy_response(response);
        return NULL;
    }
    return response;
}

/* The page may use only its own files, and can turn no string into markup or code. */
static const char *const headers[][2] = {
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for "
     "'script'"},
    {"X-Content-Type-Options", "nosniff"},
    {"Referrer-Policy", "no-referrer"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
};

enum MHD_Result exchange_respond(struct exchange *exchange, int status)
{
    if (!exchange->response)
        exchange->response = json_response(exchange, status);
    else if (status)
        return MHD_NO;
    bool whole = exchange->response != NULL;
    for (size_t i = 0; whole && i < ARRAY_LEN(headers); i++)
        whole = MHD_add_response_header(exchange->response, headers[i][0], headers[i][1]);
    return whole ? MHD_queue_response(exchange->connection, http_status(status), exchange->response)
                 : MHD_NO;
}
