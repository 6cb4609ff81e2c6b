#include "cmd/web/browser.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cmd/web/programs.h"

#define ENDING ".html"

static char redirect[PATH_MAX];
static atomic_bool has_redirect;

/*
 * A browser from Snap, as Ubuntu's is, has its own runtime folder and /tmp. All that it shares
 * with us is what is not hidden in the home folder.
 */
static const char *choose_folder(void)
{
    const char *home = getenv("HOME"), *runtime = getenv("XDG_RUNTIME_DIR");
    char snaps[PATH_MAX];
    if (home && *home == '/' && snprintf(snaps, sizeof snaps, "%s/snap", home) < PATH_MAX &&
        !access(snaps, F_OK) && !access(home, W_OK))
        return home;
    return runtime && *runtime == '/' ? runtime : P_tmpdir;
}

static int write_redirect(const char *address)
{
    if (snprintf(redirect, sizeof redirect, "%s/vramfs-XXXXXX" ENDING, choose_folder()) >= PATH_MAX)
        return -ENAMETOOLONG;
    int fd = mkostemps(redirect, strlen(ENDING), O_CLOEXEC);
    if (fd < 0)
        return -errno;
    has_redirect = true;
    int status =
        dprintf(fd, "<!doctype html><meta http-equiv=refresh content=\"0; url=%s\">\n", address) < 0
            ? -errno
            : 0;
    close(fd);
    return status;
}

void browser_open(const char *address)
{
    int status = write_redirect(address);
    if (!status)
        status = program_start((const char *[]){"xdg-open", redirect, NULL}, -1, STDERR_FILENO,
                               STDERR_FILENO);
    if (status < 0)
        fprintf(stderr,
                "web: cannot start a browser with xdg-open (%s): open the address yourself\n",
                strerror(-status));
}

void browser_remove_redirect(void)
{
    if (atomic_exchange(&has_redirect, false))
        unlink(redirect);
}
