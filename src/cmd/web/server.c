#include "cmd/web/server.h"

#include <errno.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/size.h"
#include "cmd/web/browser.h"
#include "cmd/web/paths.h"
#include "cmd/web/routes.h"

#define API "api/"
#define CONNECTIONS 128U
#define CONNECTION_BYTES (256 * KIB) /* for the URL and the headers */
#define SILENT_SECONDS 120U

/* Checks */

/* It takes as long for any guess of that length. */
static bool has_secret(const struct server *server, const char *url)
{
    if (strlen(url) < SECRET_LENGTH + 2)
        return false;
    unsigned differing = (unsigned)(url[0] ^ '/') | (unsigned)(url[SECRET_LENGTH + 1] ^ '/');
    for (size_t i = 0; i < SECRET_LENGTH; i++)
        differing |= (unsigned)(url[i + 1] ^ server->secret[i]);
    return !differing;
}

/* Any port is allowed, because an SSH tunnel may use another. */
static bool is_loopback(const char *host)
{
    static const char *const names[] = {"127.0.0.1", "localhost", "[::1]"};
    uint64_t port;
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        size_t length = strlen(names[i]);
        if (!strncmp(host, names[i], length))
            return !host[length] ||
                   (host[length] == ':' && number_parse(host + length + 1, 10, UINT16_MAX, &port));
    }
    return false;
}

static int check_sender(const struct server *server, struct exchange *exchange, const char *url)
{
    const char *host = exchange_header(exchange, "Host"),
               *origin = exchange_header(exchange, "Origin");
    if (!host || !is_loopback(host))
        return error_set(&exchange->error, -EACCES, "the host must be 127.0.0.1 or localhost");
    if (origin && (strncmp(origin, "http://", strlen("http://")) != 0 ||
                   strcmp(origin + strlen("http://"), host) != 0))
        return error_set(&exchange->error, -EACCES, "the request came from another site");
    return has_secret(server, url) ? 0
                                   : error_set(&exchange->error, -EACCES,
                                               "open the address that 'vramctl web' printed");
}

static enum MHD_Result find_nul(void *found, enum MHD_ValueKind kind, const char *key,
                                size_t key_length, const char *value, size_t length)
{
    (void)kind, (void)key, (void)key_length;
    *(bool *)found |= value && strlen(value) != length;
    return MHD_YES;
}

static int check_arguments(struct exchange *exchange)
{
    bool has_nul = false;
    MHD_get_connection_values_n(exchange->connection, MHD_GET_ARGUMENT_KIND, find_nul, &has_nul);
    return has_nul ? error_set(&exchange->error, -EINVAL, "an argument contains a NUL") : 0;
}

static int check_length(struct exchange *exchange)
{
    const char *stated = exchange_header(exchange, "Content-Length");
    uint64_t length;
    if (exchange_header(exchange, "Transfer-Encoding"))
        return error_set(&exchange->error, -EINVAL, "the request must state its length");
    if (stated && !exchange->route->take && !number_parse(stated, 10, BODY_BYTES, &length))
        return error_set(&exchange->error, -EFBIG, "the request is larger than %s",
                         size_format(BODY_BYTES).text);
    return 0;
}

/* Requests */

static const struct route *find_route(const char *method, const char *name)
{
    static const struct route *const tables[] = {volume_routes, file_routes, upload_routes,
                                                 job_routes, benchmark_routes};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++)
        for (const struct route *route = tables[i]; route->name; route++)
            if (!strcmp(method, route->method) && !strcmp(name, route->name))
                return route;
    return NULL;
}

/* Runs once the headers have arrived. A file of the page is answered here, and gets no route. */
static int begin(const struct server *server, struct exchange *exchange, const char *method,
                 const char *url)
{
    int status = check_sender(server, exchange, url);
    if (status)
        return status;
    browser_remove_redirect();
    const char *name = url + SECRET_LENGTH + 2;
    if (strncmp(name, API, strlen(API)) != 0 && !strcmp(method, "GET"))
        return assets_answer(exchange, name);
    if (strncmp(name, API, strlen(API)) != 0 ||
        !(exchange->route = find_route(method, name + strlen(API))))
        return error_set(&exchange->error, -ENOENT, "there is no such request");
    if ((status = check_arguments(exchange)) || (status = check_length(exchange)) ||
        (exchange->route->on_volume && (status = paths_open_volume(exchange))))
        return status;
    return exchange->route->begin ? exchange->route->begin(exchange) : 0;
}

static int take(struct exchange *exchange, const char *data, size_t length)
{
    if (exchange->route->take)
        return exchange->route->take(exchange, data, length);
    return buf_add(&exchange->body, data, length) ? 0 : error_no_memory(&exchange->error);
}

/* The mount is let go before the answer, so that the next request can unmount it. */
static void release_volume(struct exchange *exchange)
{
    upload_free(exchange->upload);
    exchange->upload = NULL;
    close_if_open(exchange->root);
    exchange->root = -1;
}

static enum MHD_Result conclude(struct exchange *exchange, int status)
{
    release_volume(exchange);
    return exchange_respond(exchange, status);
}

static enum MHD_Result handle(void *context, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *data,
                              size_t *length, void **state)
{
    (void)version;
    struct server *server = context;
    struct exchange *exchange = *state;
    if (!exchange) {
        if (!(exchange = *state = malloc(sizeof *exchange)))
            return MHD_NO;
        *exchange = (struct exchange){connection, .root = -1};
        server->under_way++;
        int status = begin(server, exchange, method, url);
        return status || !exchange->route ? conclude(exchange, status) : MHD_YES;
    }
    if (!*length)
        return conclude(exchange,
                        exchange->status ? exchange->status : exchange->route->answer(exchange));
    /* After a failure the rest is read and dropped, since a browser shows no earlier answer. */
    if (!exchange->status && (exchange->status = take(exchange, data, *length)))
        release_volume(exchange);
    *length = 0;
    return MHD_YES;
}

static void end(void *context, struct MHD_Connection *connection, void **state,
                enum MHD_RequestTerminationCode how)
{
    (void)connection, (void)how;
    struct server *server = context;
    struct exchange *exchange = *state;
    if (!exchange)
        return;
    release_volume(exchange);
    if (exchange->response)
        MHD_destroy_response(exchange->response);
    if (exchange->route)
        server->last_use = clock_now();
    buf_free(&exchange->body);
    buf_free(&exchange->json);
    free(exchange);
    *state = NULL;
    server->under_way--;
}

/* Starting and stopping */

static int make_secret(struct server *server, struct error *error)
{
    unsigned char bytes[SECRET_LENGTH / 2];
    if (getentropy(bytes, sizeof bytes))
        return error_set(error, -errno, "cannot make a secret: %s", strerror(errno));
    for (size_t i = 0; i < sizeof bytes; i++)
        snprintf(server->secret + 2 * i, 3, "%02x", bytes[i]);
    return 0;
}

int server_start(struct server *server, struct error *error)
{
    int status = make_secret(server, error);
    if (status)
        return status;
    struct sockaddr_in address = {AF_INET, htons(server->port),
                                  .sin_addr = {htonl(INADDR_LOOPBACK)}};
    server->last_use = clock_now();
    server->daemon = MHD_start_daemon(
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION, server->port, NULL, NULL,
        handle, server, MHD_OPTION_SOCK_ADDR, &address, MHD_OPTION_NOTIFY_COMPLETED, end, server,
        MHD_OPTION_CONNECTION_LIMIT, CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, SILENT_SECONDS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)CONNECTION_BYTES, MHD_OPTION_END);
    const union MHD_DaemonInfo *info =
        server->daemon ? MHD_get_daemon_info(server->daemon, MHD_DAEMON_INFO_BIND_PORT) : NULL;
    if (!info)
        return error_set(error, -EADDRINUSE, "cannot listen on port %u of 127.0.0.1: %s",
                         server->port, strerror(errno));
    server->port = info->port;
    return 0;
}

uint64_t server_idle_time(const struct server *server)
{
    uint64_t last_use = server->last_use;
    return server->under_way ? 0 : sub_or_zero(clock_now(), last_use);
}

void server_stop(struct server *server)
{
    if (server->daemon)
        MHD_stop_daemon(server->daemon);
}
