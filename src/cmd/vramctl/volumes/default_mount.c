#include "cmd/vramctl/volumes/default_mount.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "base/size.h"
#include "cmd/vramctl/volumes/volumes.h"
#include "text/quote.h"
#include "text/words.h"

/*
 * Whether an only operand is the SIZE. Where that is optional, the operand could also be a mount
 * that is named like a size, so a file of that name wins.
 */
static bool is_size(const char *synopsis, const char *operand)
{
    struct size_spec size;
    struct error ignored;
    struct stat st;
    if (!strstr(synopsis, "SIZE") || size_spec_parse(operand, &size, &ignored))
        return false;
    return !strstr(synopsis, "[SIZE]") || (lstat(operand, &st) && errno == ENOENT);
}

/* A bad command line lacks nothing, so that it gets the parser's own message. */
static bool lacks_mount(const struct operation *operation, const struct buf *words)
{
    struct option_parser parser = option_begin(operation->options, words);
    struct error ignored;
    const char *value, *operand = NULL;
    for (int key; (key = option_next(&parser, &value, &ignored));) {
        if (key < 0 || key == OPTION_HELP || (key == OPTION_OPERAND && operand))
            return false;
        operand = key == OPTION_OPERAND ? value : operand;
    }
    return operand ? is_size(operation->synopsis, operand) : !strstr(operation->synopsis, " SIZE");
}

/* Leaves the mount point of the only volume in `mount`, as a word. */
static int choose(const struct buf *volumes, struct buf *mount, struct error *error)
{
    struct buf names = {0};
    size_t count = 0;
    for (size_t i = 0; i < BUF_COUNT(volumes, struct volume); i++) {
        const struct volume *volume = &BUF_ITEMS(volumes, struct volume)[i];
        struct buf room = {0};
        if (volume->foreign)
            continue;
        buf_printf(&names, "%s%s", count++ ? ", " : "", quote_name(volume->mount, &room));
        buf_free(&room);
        words_add(mount, volume->mount);
    }
    if (count > 1)
        error_format(error, "%zu volumes are mounted, so name one: %s", count, buf_string(&names));
    else if (!count)
        error_format(error, "no volume is mounted; mount one as in 'vramfs /mnt/vram 4G'");
    buf_free(&names);
    return count == 1 ? 0 : -EINVAL;
}

int default_mount_supply(const struct operation *operation, struct buf *words, struct error *error)
{
    if (!strstr(operation->synopsis, "[MOUNT") || words->failed || !lacks_mount(operation, words))
        return 0;
    struct buf volumes = {0}, completed = {0};
    int status = volumes_find_mounted(&volumes, error);
    if (!status)
        status = choose(&volumes, &completed, error);
    buf_free(&volumes);
    if (words->length)
        buf_add(&completed, words->data, words->length);
    buf_free(words);
    *words = completed;
    return status;
}
