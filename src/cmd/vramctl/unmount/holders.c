#include "cmd/vramctl/unmount/holders.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/size.h"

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

static bool has_open_files(const struct holder_search *search, uint64_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/fd", (int)pid);
    DIR *descriptors = opendir(path);
    if (!descriptors)
        return false;
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));)
        found = leads_to(search, dirfd(descriptors), entry->d_name, !search->this_mount_only);
    closedir(descriptors);
    return found;
}

/* A line is "RANGE MODE OFFSET MAJOR:MINOR INODE PATH", and does not tell the mount. */
static bool has_mappings(const struct holder_search *search, uint64_t pid)
{
    char path[32], wanted[32], *line = NULL;
    snprintf(path, sizeof path, "/proc/%d/maps", (int)pid);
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

static unsigned holdings_of(const struct holder_search *search, uint64_t pid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/cwd", (int)pid);
    unsigned held = leads_to(search, AT_FDCWD, path, false) ? HOLDS_DIRECTORY : 0;
    if (search->directories_only)
        return held;
    return held | (has_open_files(search, pid) ? HOLDS_FILES : 0) |
           (!search->this_mount_only && has_mappings(search, pid) ? HOLDS_MAPPINGS : 0);
}

/* A process chooses its own name, which must not send escape codes to a terminal. */
static void print_name(uint64_t pid, FILE *out)
{
    char path[32], name[64] = "?";
    snprintf(path, sizeof path, "/proc/%d/comm", (int)pid);
    FILE *comm = fopen(path, "re");
    size_t length = comm ? fread(name, 1, sizeof name, comm) : 0;
    if (comm)
        fclose(comm);
    for (size_t i = 0; i < (length ? length - 1 : 1); i++)
        fputc((unsigned char)name[i] < ' ' || name[i] == '\x7f' ? '?' : name[i], out);
}

static void print_holder(uint64_t pid, unsigned held, FILE *out)
{
    static const char *const kinds[] = {"open files", "mappings", "working directory"};
    fputs("  ", out);
    print_name(pid, out);
    fprintf(out, " (pid %d)", (int)pid);
    const char *separator = ": ";
    for (unsigned i = 0; i < ARRAY_LEN(kinds); i++) {
        if (held >> i & 1) {
            fprintf(out, "%s%s", separator, kinds[i]);
            separator = ", ";
        }
    }
    fputc('\n', out);
}

/* With no `out`, it stops at the first holder. */
static bool scan(const struct holder_search *search, FILE *out)
{
    DIR *processes = opendir("/proc");
    if (!processes)
        return false;
    bool found = false;
    for (const struct dirent *entry; (out || !found) && (entry = readdir(processes));) {
        uint64_t pid;
        if (!number_parse(entry->d_name, 10, INT_MAX, &pid) || pid == (uint64_t)getpid())
            continue;
        unsigned held = holdings_of(search, pid);
        if (held && out)
            print_holder(pid, held, out);
        found |= held != 0;
    }
    closedir(processes);
    return found;
}

bool holders_exist(const struct holder_search *search)
{
    return scan(search, NULL);
}

bool holders_print(const struct holder_search *search, FILE *out)
{
    return scan(search, out);
}
