/*
 * The input is a command line. Each word is tried as a size, a time and a number, and all of them
 * as the arguments of vramfs and of mount.vramfs.
 */
#include <ctype.h>

#include "base/clock.h"
#include "cmd/mount/mount_helper.h"
#include "fuzz.h"
#include "text/words.h"

#define MAX_WORDS 32

/* Holds `value` against the C library's reading. Six decimals count, and the result is whole. */
static void require_near(uint64_t value, const char *text, long double unit)
{
    char *digits = strndup(text, strspn(text, "0123456789."));
    REQUIRE(digits);
    long double off = strtold(digits, NULL) * unit - (long double)value;
    REQUIRE(off > -2 && off < unit / 1e6L + 2);
    free(digits);
}

static const char *unit_of(const char *text)
{
    return text + strspn(text, "0123456789. ");
}

static void check_format(uint64_t bytes)
{
    struct error error;
    uint64_t again;
    REQUIRE(!size_parse(size_format(bytes).text, &again, &error));
    REQUIRE(again <= bytes && bytes - again <= bytes / 10);
}

static void check_size(const char *text)
{
    struct error error = {""};
    uint64_t bytes = 0;
    struct size_spec spec;
    bool is_size = !explained(size_parse(text, &bytes, &error), &error);
    bool is_spec = !explained(size_spec_parse(text, &spec, &error), &error);
    const char *unit = unit_of(text);
    if (is_size) {
        long double scale = 1;
        if (*unit && toupper(*unit) != 'B')
            for (const char *prefix = "BKMGT"; *prefix != toupper(*unit); prefix++)
                scale *= toupper(unit[1]) == 'B' ? 1000 : 1024;
        require_near(bytes, text, scale);
        check_format(bytes);
        REQUIRE(bytes <= INT64_MAX && is_spec == (bytes != 0));
        REQUIRE(size_spec_resolve(spec, GIB) == bytes);
    } else if (is_spec) {
        REQUIRE(!strcmp(unit, "%") && size_spec_resolve(spec, 1) == 1);
        require_near(size_spec_resolve(spec, 1000000), text, 10000);
    }
}

static void check_duration(const char *text)
{
    struct error error = {""};
    uint64_t time;
    if (explained(duration_parse(text, &time, &error), &error))
        return;
    const char *unit = unit_of(text);
    int letter = tolower(*unit);
    uint64_t seconds = letter == 'd' ? 86400 : letter == 'h' ? 3600 : letter == 'm' ? 60 : 1;
    REQUIRE(time && time <= INT64_MAX);
    require_near(time, text, strcasecmp(unit, "ms") != 0 ? seconds * SECOND : MILLISECOND);
}

static void check_number(const char *text, unsigned base, uint64_t max)
{
    char *end;
    errno = 0;
    uint64_t value, expected = strtoull(text, &end, (int)base);
    bool good = isdigit((unsigned char)*text) && !*end && !errno && expected <= max;
    REQUIRE(number_parse(text, base, max, &value) == good);
    REQUIRE(!good || value == expected);
}

static void check_accepted(const struct options *options)
{
    if (options->action == ACTION_MOUNT)
        REQUIRE(options->mountpoint && (options_have_size(options) || *options->image));
    if (options->action != ACTION_REMOUNT && options->action != ACTION_NOTHING)
        REQUIRE(!options->save_every || *options->image);
    REQUIRE(options->action != ACTION_BENCH_COMPRESSION || options->sample);
    REQUIRE(!options->size.bytes || !options->size.millionths);
    REQUIRE(memchr(options->device, 0, sizeof options->device));
    REQUIRE(memchr(options->image, 0, sizeof options->image));
    REQUIRE(*options->source && memchr(options->source, 0, sizeof options->source));
    REQUIRE(options->fs.root_mode <= 07777);
    REQUIRE(options->fs.root_uid != (uid_t)-1 && options->fs.root_gid != (gid_t)-1);
    REQUIRE(!options->slab_bytes || options->slab_bytes >= CHUNK_BYTES);
    REQUIRE(!options->fs.metadata_bytes || options->fs.metadata_bytes >= 64 * KIB);
}

static void check_arguments(int argc, char *const argv[])
{
    struct error error = {""};
    struct options options;
    if (!explained(options_parse(argc, argv, &options, &error), &error))
        check_accepted(&options);
    if (!explained(mount_helper_parse(argc, argv, &options, &error), &error))
        check_accepted(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buf words = {0};
    struct error error;
    char *argv[MAX_WORDS + 1] = {"vramfs"};
    int argc = 1;
    words_split((const char *)data, size, &words, &error);
    for (size_t at = 0; at < words.length && argc < MAX_WORDS; at += strlen(words.data + at) + 1) {
        char *word = argv[argc++] = exact_copy(words.data + at, strlen(words.data + at) + 1);
        check_size(word);
        check_duration(word);
        check_number(word, 8, 07777);
        check_number(word, 10, size % 2 ? UINT64_MAX : size);
    }
    check_arguments(argc, argv);
    while (--argc)
        free(argv[argc]);
    buf_free(&words);
    return 0;
}
