#include "cmd/vramctl/web.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/size.h"
#include "os/child.h"
#include "os/sibling.h"
#include "text/words.h"

#define WEB_NAME "vramfs-web"

enum {
    OPTION_NO_BROWSER = OPTION_HELP + 1,
    OPTION_EXIT_AFTER,
};

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct web_options *options = request->options;
    uint64_t port = options->port;
    options->no_browser |= key == OPTION_NO_BROWSER;
    options->quiet |= key == 'q';
    if (key == 'p' && !number_parse(value, 10, UINT16_MAX, &port))
        return error_set(error, -EINVAL, "invalid port '%.99s'; give a number up to 65535", value);
    options->port = (uint16_t)port;
    return key == OPTION_EXIT_AFTER && duration_parse(value, &options->idle_limit, error) ? -EINVAL
                                                                                          : 0;
}

static int finish(struct request *request, struct error *error)
{
    request->needs_no_path = true;
    return request->path_count
               ? error_set(error, -EINVAL, "it takes no path: the page shows all volumes")
               : 0;
}

const struct operation operation_web = {
    .name = "web",
    .synopsis = "[OPTION]...",
    .summary = "manage volumes and their files from a page in the browser",
    .options =
        (const struct option_spec[]){
            {'p', "port", "PORT", "listen on this port of 127.0.0.1, and not on any free one"},
            {OPTION_NO_BROWSER, "no-browser", NULL, "only print the page's address"},
            {'q', "quiet", NULL, "do not print the address"},
            {OPTION_EXIT_AFTER, "exit-after", "TIME", "end once no page has been open for TIME"},
            COMMON_OPTIONS},
    .failure_status = 1,
    .options_bytes = sizeof(struct web_options),
    .apply = apply,
    .finish = finish,
};

int web_command(const struct request *request, struct error *error)
{
    char path[PATH_MAX];
    int status = sibling_path(WEB_NAME, path);
    if (!status)
        status = child_exec(path, WEB_NAME, &request->words);
    return error_set(error, status, "cannot start " WEB_NAME ", which lies beside vramctl: %s",
                     strerror(-status));
}
