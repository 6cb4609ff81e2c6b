#include "cmd/vramctl/grep.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/vramctl/system_grep.h"
#include "os/child.h"
#include "os/sibling.h"
#include "text/words.h"
#include "tools/grep/options.h"

#define ZGREP_NAME "vramfs-zgrep"

/* Which of our own options there are. Unlike a request, this reads on past a bad one. */
struct own_options {
    bool json, help, decompress;
};

static struct own_options find_own_options(const struct buf *words)
{
    struct own_options own = {0};
    struct option_parser parser = option_begin(operation_grep.options, words);
    struct error ignored;
    const char *value;
    for (int key; (key = option_next(&parser, &value, &ignored));) {
        own.json |= key == OPTION_JSON;
        own.help |= key == OPTION_HELP;
        own.decompress |= key == GREP_KEY_DECOMPRESS;
    }
    return own;
}

/* A path that cannot be examined is an error for anyone, and the daemon reports it in its place. */
static bool daemons_can_read(const struct request *request, struct locator *locator)
{
    uint64_t known_mount = 0;
    for (size_t i = 0; i < request->path_count; i++) {
        struct statx st;
        if (statx(AT_FDCWD, request->paths[i], 0, STATX_TYPE | STATX_INO | STATX_MNT_ID, &st))
            continue;
        bool special = !S_ISREG(st.stx_mode) && !S_ISDIR(st.stx_mode);
        if ((special && !grep_options(request)->skip_devices) || st.stx_ino >> CONTROL_INO_SHIFT)
            return false;
        if (known_mount && st.stx_mnt_id == known_mount)
            continue;
        struct place place = mount_locate(locator, request->paths[i]);
        free(place.real_path);
        /* Our message for a daemon that has ended names the cure. */
        if (place.binding.status)
            return place.binding.status == -ENOTCONN || place.binding.status == -ECONNABORTED;
        known_mount = st.stx_mnt_id;
    }
    return true;
}

static int run_program(const char *path, const char *name, const struct buf *words,
                       struct error *error)
{
    int status = child_exec(path, name, words);
    if (status == -ENOMEM)
        return error_no_memory(error);
    return error_set(error, status, "cannot start %.400s, which this search needs: %s", path,
                     strerror(-status));
}

static int run_zgrep(const struct buf *given, struct error *error)
{
    char path[PATH_MAX];
    if (sibling_path(ZGREP_NAME, path))
        return error_set(error, -ENOENT, "cannot find " ZGREP_NAME " without /proc");
    return run_program(path, ZGREP_NAME, given, error);
}

/* Copies the words as they were typed, even bad ones, but for the options that GNU grep lacks. */
static void add_gnu_words(struct option_parser parser, bool colored, struct buf *words)
{
    for (;;) {
        const char *start = parser.next, *value;
        struct error ignored;
        int key = option_next(&parser, &value, &ignored);
        int absorbed = system_grep_absorb(key, value);
        words->failed |= absorbed < 0;
        if (key == GREP_KEY_COLOR && colored) /* perhaps through --tty */
            words_add(words, "--color=always");
        else if (!absorbed)
            buf_add(words, start, (size_t)(parser.next - start));
        if (!key)
            return;
    }
}

static int run_system_grep(const struct buf *given, size_t implied_bytes, bool colored,
                           struct error *error)
{
    struct buf path = {0}, words = {0};
    struct option_parser parser = option_begin(operation_grep.options, given);
    parser.next += implied_bytes;
    add_gnu_words(parser, colored, &words);
    int status = system_grep_find(&path, error);
    if (!status)
        status = run_program(path.data, "grep", &words, error);
    buf_free(&path);
    buf_free(&words);
    return status;
}

/* A file of patterns may be a pipe, which only the program that does the search may read. */
static int load_nothing(void *context, const char *path, size_t limit, struct buf *contents)
{
    (void)context, (void)path, (void)limit, (void)contents;
    return 0;
}

int grep_hand_over(struct command *command, size_t implied_bytes, struct error *error)
{
    static const struct request_loader loader = {load_nothing, NULL};
    const struct buf *words = &command->message.words;
    struct own_options own = find_own_options(words);
    if (own.help || words->failed)
        return 0;
    if (own.decompress && own.json)
        return error_set(error, -EINVAL, "--json cannot be given with --decompress");
    if (own.decompress)
        return run_zgrep(words, error);
    if (own.json)
        return 0;

    /* With POSIXLY_CORRECT, GNU grep takes options after an operand for files. */
    struct request request;
    bool served = !request_parse(&request, &operation_grep, words, &loader, error) &&
                  !getenv("POSIXLY_CORRECT") && daemons_can_read(&request, &command->locator);
    const struct grep_options *options = grep_options(&request);
    bool colored = options && options->colored && options->given.terminal && !isatty(STDOUT_FILENO);
    request_free(&request);
    return served ? 0 : run_system_grep(words, implied_bytes, colored, error);
}
