/* Jobs on a client's own files, whose answers the model gives, and jobs that are cut short. */
#include <ctype.h>
#include <inttypes.h>
#include <stdarg.h>
#include <xxhash.h>
#include <zlib.h>

#include "soak.h"

#define PATTERN "[0-9][a-f]"

static struct path existing_path(struct client *client, const struct model *file)
{
    MUST(close(open_file(client, file, O_RDONLY)));
    return path_of(client, file);
}

static bool library_outcome(int64_t result)
{
    if (result < 0)
        expect_full(vramfs_error());
    return result >= 0;
}

static int compare_digest(const char *path, const char *found, void *wanted)
{
    if (strcmp(found, wanted) != 0)
        errx(1, "the digest of %s is %s, not %s", path, found, (char *)wanted);
    return 0;
}

static bool hash_file(struct client *client, struct model *file)
{
    char wanted[17];
    bool crc = pick(client, 2);
    if (crc)
        snprintf(wanted, sizeof wanted, "%08lx", crc32_z(0, (Bytef *)file->bytes, file->size));
    else
        snprintf(wanted, sizeof wanted, "%016" PRIx64, XXH3_64bits(file->bytes, file->size));
    struct path path = existing_path(client, file);
    int64_t hashed = vramfs_hash(crc ? "crc32" : "xxh3", 0, &(const char *){path.text}, 1,
                                 compare_digest, wanted);
    EXPECT(hashed < 0 || hashed == 1);
    return library_outcome(hashed);
}

struct cursor {
    const struct model *file;
    size_t offset, lines; /* passed so far */
};

static bool matches_pattern(const char *line, size_t length)
{
    for (size_t i = 1; i < length; i++)
        if (isdigit((unsigned char)line[i - 1]) && line[i] >= 'a' && line[i] <= 'f')
            return true;
    return false;
}

static bool next_match(struct cursor *cursor, struct vramfs_match *match)
{
    while (cursor->offset < cursor->file->size) {
        const char *line = cursor->file->bytes + cursor->offset;
        size_t left = cursor->file->size - cursor->offset;
        const char *end = memchr(line, '\n', left);
        *match = (struct vramfs_match){NULL, ++cursor->lines, cursor->offset, line,
                                       end ? (size_t)(end - line) : left};
        cursor->offset += match->length + 1;
        if (matches_pattern(line, match->length))
            return true;
    }
    return false;
}

static int compare_match(const struct vramfs_match *found, void *cursor)
{
    struct vramfs_match wanted;
    if (!next_match(cursor, &wanted))
        errx(1, "line %" PRIu64 " of %s does not match", found->number, found->path);
    EXPECT(found->number == wanted.number && found->offset == wanted.offset);
    EXPECT(found->length == wanted.length && !memcmp(found->line, wanted.line, wanted.length));
    return 0;
}

static bool grep_file(struct client *client, struct model *file)
{
    struct cursor cursor = {.file = file};
    struct path path = existing_path(client, file);
    int64_t found = vramfs_grep(PATTERN, 0, &(const char *){path.text}, 1, compare_match, &cursor);
    EXPECT(found < 0 || !next_match(&cursor, &(struct vramfs_match){0}));
    return library_outcome(found);
}

/* Gives a command file its line, and returns the descriptor that has the answer. */
__attribute__((format(printf, 2, 3))) static int ask(const char *path, const char *format, ...)
{
    int fd = MUST_FD(open(path, O_RDWR | O_CREAT, 0666));
    va_list arguments;
    va_start(arguments, format);
    MUST(vdprintf(fd, format, arguments));
    va_end(arguments);
    return fd;
}

/* For a command that prints nothing when it succeeds. */
static bool await_silence(int fd)
{
    struct text answer = read_and_close(fd);
    if (*answer.text)
        expect_full(answer.text);
    return !*answer.text;
}

static bool end_round_trip(struct client *client, const struct model *file, const char *result,
                           bool done)
{
    if (done) {
        int fd = MUST_FD(open(spare_path(client, result).text, O_RDONLY));
        check_open_file(client, fd, file);
        MUST(close(fd));
    }
    empty_spare_folder(client);
    return done;
}

static bool encode_and_decode(struct client *client, struct model *file)
{
    struct path path = existing_path(client, file), spare = spare_path(client, "coded");
    const char *codec = pick(client, 2) ? "base64" : "hex";
    bool done = await_silence(ask(".vramfs/encode", "%s %s %s\n", codec, path.text, spare.text)) &&
                await_silence(ask(".vramfs/decode", "%s %s %s\n", codec, spare.text, spare.text));
    return end_round_trip(client, file, "coded", done);
}

static bool archive_and_extract(struct client *client, struct model *file)
{
    static const char *const names[] = {"a.zip", "a.tar", "a.tar.gz", "a.tar.lz4", "a.tar.zst"};
    struct path path = existing_path(client, file), folder = spare_path(client, "");
    struct path archive = spare_path(client, names[pick(client, ARRAY_LEN(names))]);
    bool done = await_silence(ask(".vramfs/archive", "%s %s\n", archive.text, path.text)) &&
                await_silence(ask(".vramfs/extract", "%s -C %s\n", archive.text, folder.text));
    return end_round_trip(client, file, path.text, done);
}

/* It has far more to say than is ever read. */
static bool abandon_job(struct client *client, struct model *file)
{
    (void)file;
    char byte;
    int fd = ask(".vramfs/grep", "-ar . d%zu\n", pick(client, FOLDERS));
    if (pick(client, 2))
        MUST(read(fd, &byte, 1));
    MUST(close(fd));
    return true;
}

static struct path job_path(const struct client *client, const char *before, const char *after)
{
    struct path path;
    snprintf(path.text, sizeof path.text, ".vramfs/jobs/%s%zu%s", before, client->number, after);
    return path;
}

static struct text read_job_file(const struct client *client, const char *name)
{
    return read_and_close(MUST_FD(open(job_path(client, "", name).text, O_RDONLY)));
}

void forget_job(const struct client *client)
{
    EXPECT(!rmdir(job_path(client, "", "").text) || errno == ENOENT);
}

static bool cancel_job(struct client *client, struct model *file)
{
    (void)file;
    MUST(close(ask(job_path(client, "pending/", ".json").text,
                   "{\"op\": \"hash\", \"paths\": \"/d%zu\"}", pick(client, FOLDERS))));
    usleep((useconds_t)pick(client, 10000));
    int fd = MUST_FD(open(job_path(client, "", "/cancel").text, O_WRONLY));
    MUST(write(fd, "1", 1));
    MUST(close(fd));
    read_job_file(client, "/wait");
    struct text status = read_job_file(client, "/status.json");
    forget_job(client);
    bool ended = strstr(status.text, "\"cancelled\"") || strstr(status.text, "\"done\"");
    if (!ended)
        expect_full(status.text);
    return ended;
}

const struct action job_actions[] = {
    {"hash", hash_file, 3},
    {"grep", grep_file, 3},
    {"encode, decode", encode_and_decode, 1},
    {"archive, extract", archive_and_extract, 1},
    {"abandon a job", abandon_job, 1},
    {"cancel a job", cancel_job, 1},
    {0},
};
