/* What a client's files should hold, also after it was killed in the middle of a change. */
#include <ftw.h>

#include "soak.h"

struct path path_in(const struct client *client, const struct model *file, size_t folder)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "d%zu/%zu-%td", folder, client->number,
             file - client->files);
    return path;
}

struct path path_of(const struct client *client, const struct model *file)
{
    return path_in(client, file, file->folder);
}

struct path spare_path(const struct client *client, const char *name)
{
    struct path path;
    snprintf(path.text, sizeof path.text, "spare-%zu-%zu/%s", client->number, client->life, name);
    return path;
}

static int remove_entry(const char *path, const struct stat *st, int type, struct FTW *place)
{
    (void)st, (void)type;
    return place->level && remove(path) && errno != ENOENT ? -1 : 0;
}

static int try_emptying(const struct client *client)
{
    return nftw(spare_path(client, "").text, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

void empty_spare_folder(const struct client *client)
{
    MUST(try_emptying(client));
}

static void renew_spare_folder(struct client *client)
{
    while ((try_emptying(client) || rmdir(spare_path(client, "").text)) && errno != ENOENT)
        EXPECT(errno == ENOTEMPTY);
    client->life++;
    MUST(mkdir(spare_path(client, "").text, 0777));
}

int open_file(struct client *client, const struct model *file, int access)
{
    int direct = pick(client, 4) ? 0 : O_DIRECT;
    struct path path = path_of(client, file);
    note(client, "  open %s, mode %d%s", path.text, access, direct ? ", direct" : "");
    return MUST_FD(open(path.text, access | direct | O_CREAT, 0666));
}

void check_open_file(struct client *client, int fd, const struct model *file)
{
    /* The page cache and the device must both be right. */
    if (pick(client, 2)) {
        note(client, "  drop the cache");
        EXPECT(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    }
    EXPECT((size_t)stat_of(fd).st_size == file->size);
    expect_bytes(fd, file->bytes, file->size, 0);
}

static void check_file(struct client *client, const struct model *file)
{
    int fd = open_file(client, file, O_RDONLY);
    check_open_file(client, fd, file);
    MUST(close(fd));
}

static void begin(struct client *client, struct model *file, size_t offset, size_t length,
                  size_t new_size, bool at_once)
{
    struct intent *intent = &client->intent;
    note(client, "  change %zu at %zu, size %zu to %zu", length, offset, file->size, new_size);
    intent->offset = offset;
    intent->length = length;
    intent->old_size = file->size;
    intent->new_size = new_size;
    intent->at_once = at_once;
    intent->mapped = false;
    intent->file = file;
}

void intend(struct client *client, struct model *file, size_t offset, size_t length,
            size_t new_size)
{
    begin(client, file, offset, length, new_size, false);
}

void intend_copy(struct client *client, struct model *file, const struct model *source)
{
    size_t length = max_u64(file->size, source->size);
    memcpy(client->intent.bytes, source->bytes, length);
    begin(client, file, 0, length, source->size, true);
}

void resolve(struct client *client, size_t length)
{
    struct intent *intent = &client->intent;
    struct model *file = intent->file;
    memcpy(file->bytes + intent->offset, intent->bytes + intent->offset, length);
    if (length == intent->length)
        file->size = intent->new_size;
    else if (length)
        file->size = max_u64(file->size, intent->offset + length);
    intent->file = NULL;
}

static bool is_all(const char *found, size_t size, const char *wanted, size_t wanted_size)
{
    return size == wanted_size && !memcmp(found, wanted, size);
}

/* A kill may leave the model half updated, but only with bytes that the file does hold. */
static void check_old_or_new(const struct intent *intent, const char *found, size_t size)
{
    const struct model *file = intent->file;
    EXPECT(size >= smaller(intent->old_size, intent->new_size));
    EXPECT(size <= max_u64(intent->old_size, intent->new_size));
    EXPECT(!intent->at_once || is_all(found, size, file->bytes, intent->old_size) ||
           is_all(found, size, intent->bytes, intent->new_size));
    for (size_t at = 0; at < size; at++) {
        bool changing = at >= intent->offset && at - intent->offset < intent->length;
        if (found[at] != file->bytes[at] && !(changing && found[at] == intent->bytes[at]))
            errx(1, "byte %zu is %#hhx, neither old nor new (changing %zu at %zu)", at, found[at],
                 intent->length, intent->offset);
    }
}

void resolve_unknown(struct client *client)
{
    static char found[FILE_LIMIT];
    struct model *file = client->intent.file;
    int fd = open_file(client, file, O_RDONLY);
    if (client->intent.mapped)
        EXPECT(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
    size_t size = (size_t)MUST(pread(fd, found, sizeof found, 0));
    MUST(close(fd));
    check_old_or_new(&client->intent, found, size);
    /* Whatever part was done, the page cache and the device must agree on it. */
    fd = MUST_FD(open(path_of(client, file).text, O_RDONLY | O_DIRECT));
    expect_bytes(fd, found, size, 0);
    MUST(close(fd));
    memset(found + size, 0, sizeof found - size);
    memcpy(file->bytes, found, sizeof found);
    file->size = size;
    client->intent.file = NULL;
}

static void find_folder(const struct client *client, struct model *file)
{
    size_t names = 0;
    for (size_t folder = 0; folder < FOLDERS; folder++) {
        if (access(path_in(client, file, folder).text, F_OK)) {
            EXPECT(errno == ENOENT);
        } else {
            file->folder = folder;
            names++;
        }
    }
    EXPECT(names <= 1);
}

void check_client(struct client *client)
{
    renew_spare_folder(client);
    for (struct model *file = client->files; file < client->files + FILES_EACH; file++) {
        find_folder(client, file);
        if (file == client->intent.file)
            resolve_unknown(client);
        check_file(client, file);
    }
}
