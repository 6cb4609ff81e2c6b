#include "fs/mount_watch.h"

#include <mntent.h>
#include <poll.h>
#include <string.h>
#include <sys/sysmacros.h>

void mount_watch_init(struct mount_watch *watch, unsigned flags)
{
    *watch = (struct mount_watch){.flags = flags};
    pthread_mutex_init(&watch->lock, NULL);
}

static bool has_option(char *list, const char *name)
{
    return hasmntopt(&(struct mntent){.mnt_opts = list}, name);
}

/*
 * Reads a line of mountinfo from its fourth field on; see proc(5). `own` gets the options of the
 * mount, and `shared` the "ro" or "rw" that starts those of the superblock.
 */
static bool read_flags(FILE *table, unsigned *flags)
{
    char own[256], word[64], shared[4];
    if (fscanf(table, "%*s %*s %255s", own) != 1)
        return false;
    while (fscanf(table, "%63s", word) == 1 && strcmp(word, "-") != 0)
        continue;
    if (fscanf(table, "%*s %*s %2s", shared) != 1)
        return false;
    *flags = (has_option(own, "ro") || has_option(shared, "ro") ? MOUNT_READ_ONLY : 0) |
             (has_option(own, "noatime") ? MOUNT_NO_ATIME : 0);
    return true;
}

/*
 * Reads of files come here to decide on the access time, and they must allocate nothing, since the
 * volume may hold swap. That rules out libmount, which allocates for every entry. The table is read
 * word by word, so no line can be too long for a buffer.
 */
static void read_table(struct mount_watch *watch)
{
    char ours[24], volume[24];
    snprintf(ours, sizeof ours, "%u:%u", major(watch->volume), minor(watch->volume));
    unsigned common = ~0U, flags;
    rewind(watch->table);
    while (fscanf(watch->table, "%*s %*s %23s", volume) == 1) {
        if (!strcmp(volume, ours) && read_flags(watch->table, &flags))
            common &= flags;
        if (fscanf(watch->table, "%*[^\n]") == EOF)
            break;
    }
    if (common != ~0U)
        watch->flags = common;
}

void mount_watch_start(struct mount_watch *watch, dev_t volume)
{
    pthread_mutex_lock(&watch->lock);
    watch->volume = volume;
    watch->table = fopen("/proc/self/mountinfo", "re");
    if (watch->table)
        read_table(watch);
    pthread_mutex_unlock(&watch->lock);
}

void mount_watch_destroy(struct mount_watch *watch)
{
    if (watch->table)
        fclose(watch->table);
    pthread_mutex_destroy(&watch->lock);
}

unsigned mount_watch_flags(struct mount_watch *watch)
{
    pthread_mutex_lock(&watch->lock);
    if (watch->table && poll(&(struct pollfd){fileno(watch->table), POLLPRI, 0}, 1, 0) != 0)
        read_table(watch);
    pthread_mutex_unlock(&watch->lock);
    return watch->flags;
}

unsigned mount_watch_recent_flags(struct mount_watch *watch)
{
    time_t now = time(NULL);
    if (watch->looked_at == now)
        return watch->flags;
    watch->looked_at = now;
    return mount_watch_flags(watch);
}
