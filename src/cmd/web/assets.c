/* The page's files, which the build embeds. */
#include <errno.h>
#include <string.h>

#include "cmd/web/routes.h"

/* Made by scripts/embed-page.sh: each file's name and then its text, and at last NULL. */
extern const char *const page_files[];

static const char *type_of(const char *name)
{
    const char *ending = strrchr(name, '.');
    return !strcmp(ending, ".js")    ? "text/javascript; charset=utf-8"
           : !strcmp(ending, ".css") ? "text/css; charset=utf-8"
           : !strcmp(ending, ".svg") ? "image/svg+xml"
                                     : "text/html; charset=utf-8";
}

int assets_answer(struct exchange *exchange, const char *name)
{
    const char *const *file = page_files;
    while (*file && strcmp(*file, *name ? name : "index.html") != 0)
        file += 2;
    if (!*file)
        return exchange_fail(exchange, name, ENOENT);
    exchange->response =
        MHD_create_response_from_buffer(strlen(file[1]), (void *)file[1], MHD_RESPMEM_PERSISTENT);
    return exchange->response &&
                   MHD_add_response_header(exchange->response, "Content-Type", type_of(*file))
               ? 0
               : error_no_memory(&exchange->error);
}
