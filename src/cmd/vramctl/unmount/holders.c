#include "cmd/vramctl/unmount/holders.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/base.h"
#include "os/process.h"
#include "text/quote.h"

enum {
    HOLDS_FILES = 1 << 0,
    HOLDS_MAPPINGS = 1 << 1,
    HOLDS_DIRECTORY = 1 << 2,
};

/* It asks for nothing that a filesystem has to answer, so that a stuck one cannot hold us up. */
static bool examine(int dir, const char *path, struct holder_search *found)
{
    struct statx st;
    if (statx(dir, path, AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT, 0, &st))
        return false;
    *found = (struct holder_search){makedev(st.stx_dev_major, st.stx_dev_minor),
                                    .mount_id = st.stx_mnt_id};
    return true;
}

bool holder_search_init(struct holder_search *search, const char *root)
{
    return examine(AT_FDCWD, root, search);
}

static bool leads_to(const struct holder_search *search, int dir, const char *link, bool any_mount)
{
    struct holder_search found;
    return examine(dir, link, &found) && found.device == search->device &&
           (any_mount || found.mount_id == search->mount_id);
}

static bool is_open_file(const struct process_descriptor *descriptor, void *context)
{
    const struct holder_search *search = context;
    return leads_to(search, descriptor->dir, descriptor->number, !search->this_mount_only);
}

/* A line is "RANGE MODE OFFSET MAJOR:MINOR INODE PATH", and does not tell the mount. */
static bool has_mappings(const struct holder_search *search, pid_t pid)
{
    char path[32], wanted[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", pid);
    snprintf(wanted, sizeof wanted, "%02x:%02x", major(search->device), minor(search->device));
    FILE *maps = fopen(path, "re");
    if (!maps)
        return false;
    bool found = false;
    for (size_t room = 0; !found && getline(&line, &room, maps) > 0;) {
        char device[32];
        found = sscanf(line, "%*s %*s %*s %31s", device) == 1 && !strcmp(device, wanted);
    }
    free(line);
    fclose(maps);
    return found;
}

static unsigned holdings_of(const struct holder_search *search, pid_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cwd", pid);
    unsigned held = leads_to(search, AT_FDCWD, path, false) ? HOLDS_DIRECTORY : 0;
    if (search->directories_only)
        return held;
    if (process_find_descriptor(pid, UINT_MAX, is_open_file, (void *)search))
        held |= HOLDS_FILES;
    return held | (!search->this_mount_only && has_mappings(search, pid) ? HOLDS_MAPPINGS : 0);
}

/* A process chooses its own name, which must not send escape codes to a terminal. */
static void print_name(pid_t pid, FILE *out)
{
    struct process_name name = process_name(pid);
    for (const char *at = name.text[0] ? name.text : "?"; *at; at++)
        fputc(quote_hide_control(*at), out);
}

static void print_holder(pid_t pid, unsigned held, FILE *out)
{
    static const char *const kinds[] = {"open files", "mappings", "working directory"};
    fputs("  ", out);
    print_name(pid, out);
    fprintf(out, " (pid %d)", pid);
    const char *separator = ": ";
    for (unsigned i = 0; i < ARRAY_LEN(kinds); i++) {
        if (held >> i & 1) {
            fprintf(out, "%s%s", separator, kinds[i]);
            separator = ", ";
        }
    }
    fputc('\n', out);
}

struct scan {
    const struct holder_search *search;
    FILE *out; /* without it, the scan stops at the first holder */
    bool found;
};

static bool scan_process(pid_t pid, void *context)
{
    struct scan *scan = context;
    unsigned held = pid == getpid() ? 0 : holdings_of(scan->search, pid);
    if (held && scan->out)
        print_holder(pid, held, scan->out);
    scan->found |= held != 0;
    return held && !scan->out;
}

bool holders_exist(const struct holder_search *search)
{
    return process_find(scan_process, &(struct scan){.search = search});
}

bool holders_print(const struct holder_search *search, FILE *out)
{
    struct scan scan = {search, .out = out};
    process_find(scan_process, &scan);
    return scan.found;
}
