/* What clients do to their files: by system calls, mappings and the library. */
#include <sys/mman.h>

#include "../../support/tools/reducible.h"
#include "base/clock.h"
#include "soak.h"

/* For how long a write waits for the room that jobs hold. */
#define JOB_EXIT_TIME (10 * SECOND)

struct span {
    size_t offset, length;
};

/* Of any scale, not empty, and often on a chunk's border, where sharing happens. */
static struct span pick_span(struct client *client, size_t limit)
{
    size_t offset = pick(client, limit), scale = (size_t)64 << pick(client, 16);
    if (pick(client, 2))
        offset = round_down(offset, CHUNK);
    return (struct span){offset, 1 + pick(client, smaller(scale, limit - offset))};
}

static void intend_span(struct client *client, struct model *file, struct span span)
{
    intend(client, file, span.offset, span.length, max_u64(file->size, span.offset + span.length));
}

/* Returns the bytes that are to be written there. */
static const char *intend_data(struct client *client, struct model *file, struct span span)
{
    char *data = client->intent.bytes + span.offset;
    fill_reducible(&client->random, data, span.offset, span.length);
    intend_span(client, file, span);
    return data;
}

static void intend_size(struct client *client, struct model *file, size_t size)
{
    size_t cut = sub_or_zero(file->size, size);
    memset(client->intent.bytes + size, 0, cut);
    intend(client, file, size, cut, size);
}

/* For a call that says exactly how much it stored. */
static bool resolve_count(struct client *client, ssize_t count)
{
    EXPECT(count >= 0 || errno == ENOSPC);
    resolve(client, count < 0 ? 0 : (size_t)count);
    return (size_t)count == client->intent.length;
}

/* For a call that may have done a part when it fails. */
static bool resolve_outcome(struct client *client, bool done)
{
    EXPECT(done || errno == ENOSPC);
    if (done)
        resolve(client, client->intent.length);
    else
        resolve_unknown(client);
    return done;
}

static bool closing(int fd, bool outcome)
{
    MUST(close(fd));
    return outcome;
}

static bool read_file(struct client *client, struct model *file)
{
    int fd = open_file(client, file, O_RDONLY);
    if (file->size) {
        struct span span = pick_span(client, file->size);
        expect_bytes(fd, file->bytes + span.offset, span.length, span.offset);
    }
    if (!pick(client, 3))
        check_open_file(client, fd, file);
    return closing(fd, true);
}

static bool write_file(struct client *client, struct model *file)
{
    struct span span = pick_span(client, FILE_LIMIT);
    int fd = open_file(client, file, pick(client, 2) ? O_RDWR : O_WRONLY);
    const char *data = intend_data(client, file, span);
    bool direct = MUST(fcntl(fd, F_GETFL)) & O_DIRECT;
    ssize_t count = pwrite(fd, data, span.length, (off_t)span.offset);
    bool done = direct && count < 0 ? resolve_outcome(client, false) : resolve_count(client, count);
    if (!pick(client, 8))
        MUST(fsync(fd));
    return closing(fd, done);
}

static bool truncate_file(struct client *client, struct model *file)
{
    size_t size = pick_span(client, FILE_LIMIT).offset;
    int fd = open_file(client, file, O_WRONLY);
    intend_size(client, file, size);
    MUST(ftruncate(fd, (off_t)size));
    return closing(fd, resolve_outcome(client, true));
}

static bool punch_file(struct client *client, struct model *file)
{
    struct span span = pick_span(client, FILE_LIMIT);
    int fd = open_file(client, file, O_WRONLY);
    memset(client->intent.bytes + span.offset, 0, span.length);
    intend(client, file, span.offset, span.length, file->size);
    int status = fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)span.offset,
                           (off_t)span.length);
    return closing(fd, resolve_outcome(client, !status));
}

static struct model *pick_other(struct client *client, const struct model *file)
{
    size_t index = (size_t)(file - client->files);
    return &client->files[(index + 1 + pick(client, FILES_EACH - 1)) % FILES_EACH];
}

/* Returns the count of one call, so that a short one is the volume's doing. */
static ssize_t copy_span(struct client *client, const struct model *source, size_t source_offset,
                         int to, struct span span)
{
    int from = open_file(client, source, O_RDONLY);
    off_t in = (off_t)source_offset, out = (off_t)span.offset;
    ssize_t copied = copy_file_range(from, &in, to, &out, span.length, 0);
    EXPECT(copied >= 0 || errno == ENOSPC);
    MUST(close(from));
    return copied < 0 ? 0 : copied;
}

static bool copy_range(struct client *client, struct model *file)
{
    const struct model *source = pick_other(client, file);
    if (!source->size)
        return write_file(client, file);
    struct span from = pick_span(client, source->size), to = pick_span(client, FILE_LIMIT);
    to.length = smaller(from.length, FILE_LIMIT - to.offset);
    int fd = open_file(client, file, O_WRONLY);
    memcpy(client->intent.bytes + to.offset, source->bytes + from.offset, to.length);
    intend_span(client, file, to);
    return closing(fd, resolve_count(client, copy_span(client, source, from.offset, fd, to)));
}

/* Returns whether the pages were written back, and closes the file. */
static bool store_mapped(struct client *client, const struct model *file, int fd, struct span span)
{
    size_t size = client->intent.new_size, end = span.offset + span.length;
    MUST(ftruncate(fd, (off_t)size));
    char *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapping != MAP_FAILED);
    memcpy(mapping + span.offset, client->intent.bytes + span.offset, span.length);
    EXPECT(!memcmp(mapping, file->bytes, span.offset));
    EXPECT(!memcmp(mapping + end, file->bytes + end, size - end));
    bool stored = pick(client, 2) || !msync(mapping, size, MS_SYNC);
    MUST(munmap(mapping, size));
    return !close(fd) && stored;
}

/* Room is reserved first, so only a job that will not let go of it may keep the stores out. */
static bool map_file(struct client *client, struct model *file)
{
    struct span span = pick_span(client, FILE_LIMIT);
    size_t first = round_down(span.offset, CHUNK), end = round_up(span.offset + span.length, CHUNK);
    int fd = open_file(client, file, O_RDWR);
    if (fallocate(fd, FALLOC_FL_KEEP_SIZE, (off_t)first, (off_t)(end - first))) {
        EXPECT(errno == ENOSPC);
        return closing(fd, false);
    }
    intend_data(client, file, span);
    client->intent.mapped = true;
    uint64_t started = clock_now();
    bool stored = store_mapped(client, file, fd, span);
    EXPECT(stored || clock_now() - started >= JOB_EXIT_TIME);
    return resolve_outcome(client, stored);
}

static bool move_file(struct client *client, struct model *file)
{
    size_t folder = pick(client, FOLDERS);
    int fd = open_file(client, file, O_RDONLY);
    MUST(rename(path_of(client, file).text, path_in(client, file, folder).text));
    file->folder = folder;
    return closing(fd, true);
}

/* As an editor saves: a copy is made under another name, and renamed over the file. */
static bool replace_file(struct client *client, struct model *file)
{
    const struct model *source = pick_other(client, file);
    struct path spare = spare_path(client, "copy");
    int fd = MUST_FD(open(spare.text, O_WRONLY | O_CREAT | O_EXCL, 0666));
    if ((size_t)copy_span(client, source, 0, fd, (struct span){0, source->size}) < source->size) {
        empty_spare_folder(client);
        return closing(fd, false);
    }
    intend_copy(client, file, source);
    MUST(rename(spare.text, path_of(client, file).text));
    return closing(fd, resolve_outcome(client, true));
}

static bool delete_file(struct client *client, struct model *file)
{
    int fd = open_file(client, file, O_RDONLY);
    intend_size(client, file, 0);
    MUST(unlink(path_of(client, file).text));
    check_open_file(client, fd, file);
    return closing(fd, resolve_outcome(client, true));
}

static char *shared_memory(struct client *client)
{
    if (client->memory && !pick(client, 16))
        vramfs_memory_unregister(client->memory);
    if (!client->memory && vramfs_alloc_host(FILE_LIMIT, &client->memory))
        errx(1, "%s", vramfs_error());
    return vramfs_memory_address(client->memory);
}

static bool library_read(struct client *client, struct model *file)
{
    struct span span = pick_span(client, FILE_LIMIT);
    size_t length = smaller(span.length, sub_or_zero(file->size, span.offset));
    char *memory = shared_memory(client);
    int fd = open_file(client, file, O_RDONLY);
    random_fill(&client->random, memory, length);
    int64_t moved =
        vramfs_read(fd, client->memory, &(struct vramfs_range){span.offset, 0, span.length}, 1);
    if (moved < 0)
        errx(1, "%s", vramfs_error());
    EXPECT((size_t)moved == length && !memcmp(memory, file->bytes + span.offset, length));
    return closing(fd, true);
}

static bool library_write(struct client *client, struct model *file)
{
    struct span span = pick_span(client, FILE_LIMIT);
    char *memory = shared_memory(client);
    int fd = open_file(client, file, O_RDWR);
    memcpy(memory, intend_data(client, file, span), span.length);
    int64_t moved =
        vramfs_write(fd, client->memory, &(struct vramfs_range){span.offset, 0, span.length}, 1);
    errno = moved < 0 ? (int)-moved : 0;
    return closing(fd, resolve_outcome(client, (size_t)moved == span.length));
}

const struct action file_actions[] = {
    {"read", read_file, 20},
    {"write", write_file, 40},
    {"truncate", truncate_file, 4},
    {"punch", punch_file, 4},
    {"copy", copy_range, 6},
    {"map", map_file, 8},
    {"move", move_file, 6},
    {"replace", replace_file, 3},
    {"delete", delete_file, 2},
    {"library read", library_read, 5},
    {"library write", library_write, 10},
    {0},
};
