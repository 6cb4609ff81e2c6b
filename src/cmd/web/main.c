/*
 * vramfs-web does `vramctl web`. It is a program of its own so that the HTTP library neither runs
 * in the daemon nor slows the start of vramctl, which replaces itself with it.
 *
 *   server.c     checks each request, and finds its route
 *   browser.c    opens the page
 *   exchange.c   arguments and answers
 *   paths.c      keeps paths inside a volume
 *   programs.c   runs vramfs, vramctl and others
 *   volumes.c, files.c, upload.c, jobs.c, benchmark.c, assets.c
 *                the routes
 *   page/        the page itself
 */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "cmd/vramctl/web.h"
#include "cmd/web/browser.h"
#include "cmd/web/server.h"
#include "text/words.h"

/* A request may wait for a program or a stuck daemon. The program goes on without the server. */
#define STOP_SECONDS 3U

static void exit_now(int number)
{
    (void)number;
    _exit(EXIT_SUCCESS);
}

static void await_end(const struct server *server, const sigset_t *signals, uint64_t idle_limit)
{
    for (uint64_t idle = 0; !idle_limit || idle < idle_limit; idle = server_idle_time(server)) {
        struct timespec rest = clock_timespec(idle_limit - idle);
        if (sigtimedwait(signals, NULL, idle_limit ? &rest : NULL) > 0)
            return;
    }
}

static int serve(const struct request *request, struct error *error)
{
    const struct web_options *options = request->options;
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    struct server server = {.port = options->port};
    int status =
        chdir("/") ? error_set(error, -errno, "cannot enter /") : server_start(&server, error);
    if (status)
        return status;

    char address[64];
    snprintf(address, sizeof address, "http://127.0.0.1:%u/%s/", server.port, server.secret);
    /* From the desktop's menu, the output would go to a log that others may read. */
    if (!options->quiet)
        printf(request->json ? "{\"operation\": \"web\", \"address\": \"%s\", \"ran_on\": "
                               "\"host\", \"exit_status\": 0}\n"
                             : "%s\n",
               address);
    fflush(stdout);
    if (!options->no_browser)
        browser_open(address);
    await_end(&server, &signals, options->idle_limit);
    browser_remove_redirect();
    signal(SIGALRM, exit_now);
    alarm(STOP_SECONDS);
    server_stop(&server);
    return 0;
}

int main(int argc, char **argv)
{
    struct buf words = {0};
    for (int i = 1; i < argc; i++)
        words_add(&words, argv[i]);
    struct request request;
    struct error error;
    int status = request_parse(&request, &operation_web, &words, NULL, &error);
    if (!status)
        status = serve(&request, &error);
    if (status)
        fprintf(stderr, "web: %s\n", error.text);
    request_free(&request);
    buf_free(&words);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
