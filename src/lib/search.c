/* grep and hash for programs: the daemon's text, cut into records for a callback. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "lib/command.h"
#include "lib/report.h"
#include "text/words.h"
#include "tools/grep/options.h"
#include "tools/hash/options.h"
#include "tools/hash/options_line.h"

#define WARNING "warning: "
#define MESSAGES_BYTES (128 * KIB) /* more than all warnings about patterns, which come first */

struct search {
    /* Takes a record from the start of `text`. Returns its length, 0 if it is not whole yet, or a
     * negative errno. */
    ssize_t (*take)(struct search *search, char *text, size_t length);
    int (*found)(const struct vramfs_match *match, void *context);
    int (*hashed)(const char *path, const char *hex_digest, void *context);
    void *context;
    bool counts;

    int64_t total;
    int cause;
    struct buf text, messages;
};

/* "PATH\0NUMBER:OFFSET:LINE\n", or "PATH\0COUNT\n". */
static ssize_t take_match(struct search *search, char *text, size_t length)
{
    char *at = memchr(text, '\0', length);
    char *end = at ? memchr(at, '\n', length - (size_t)(at - text)) : NULL;
    if (!end)
        return 0;
    *end = '\0';
    struct vramfs_match match = {text, strtoull(at + 1, &at, 10), .line = ""};
    if (!search->counts) {
        match.offset = *at == ':' ? strtoull(at + 1, &at, 10) : 0;
        if (*at != ':')
            return -EPROTO;
        match.line = at + 1;
        match.length = (size_t)(end - match.line);
    }
    search->total += search->counts ? (int64_t)match.number : 1;
    return search->found && search->found(&match, search->context) ? -ECANCELED : end + 1 - text;
}

static ssize_t take_digest(struct search *search, char *text, size_t length)
{
    char *end = memchr(text, '\n', length);
    if (!end)
        return 0;
    *end = '\0';
    struct hash_line line;
    if (!hash_line_split(text, &line))
        return -EPROTO;
    line.digits[line.digit_count] = '\0';
    search->total++;
    return search->hashed && search->hashed(line.name, line.digits, search->context)
               ? -ECANCELED
               : end + 1 - text;
}

static int listen_to(void *context, enum ctl_channel channel, const char *data, size_t length,
                     struct error *error)
{
    struct search *search = context;
    struct buf *text = &search->text;
    if (channel != CTL_STDOUT) {
        if (search->messages.length < MESSAGES_BYTES)
            buf_add(&search->messages, data, length);
        return 0;
    }
    if (!buf_add(text, data, length))
        return error_no_memory(error);
    if (!memchr(data, '\n', length)) /* or a long line would be searched again and again */
        return 0;
    size_t done = 0;
    for (ssize_t taken; (taken = search->take(search, text->data + done, text->length - done));
         done += (size_t)taken)
        if (taken < 0)
            return error_set(error, (int)taken, "%s",
                             taken == -ECANCELED ? "the callback stopped the work"
                                                 : "the daemon's answer cannot be read");
    memmove(text->data, text->data + done, text->length - done);
    buf_truncate(text, text->length - done);
    return 0;
}

static bool is_warning(const char *text, size_t length)
{
    size_t tail = strlen(REQUEST_LOOP_WARNING);
    return !strncmp(text, WARNING, strlen(WARNING)) ||
           (length >= tail && !memcmp(text + length - tail, REQUEST_LOOP_WARNING, tail));
}

/*
 * Makes an error of the daemon's first message that is not a warning, without the operation's name.
 */
static int explain_failure(const struct search *search, struct error *error)
{
    int status = search->cause ? search->cause : -EIO;
    const char *line = buf_string(&search->messages);
    for (; (line = strstr(line, ": ")); line += strcspn(line, "\n")) {
        line += strlen(": ");
        size_t length = strcspn(line, "\n");
        if (line[length] && !is_warning(line, length)) /* the last line may be cut short */
            return error_set(error, status, "%.*s", (int)length, line);
    }
    return error_set(error, status, "the job failed: %s", strerror(-status));
}

static int run_command(struct command *command, struct search *search, struct error *error)
{
    const struct operation *operation = command->message.operation;
    int status =
        command->message.words.failed
            ? error_no_memory(error)
            : request_parse(&command->request, operation, &command->message.words, NULL, error);
    if (status || (status = command_locate(command, error)))
        return status;
    if (!command->locator.mounts.length) {
        error_format(error, "%.400s: %s", command->request.paths[0],
                     request_path_error(command->places->binding.status));
        return command->places->binding.status;
    }
    status = command_run(command, (struct binding){0},
                         &(struct listener){listen_to, .context = search, .cause = &search->cause},
                         error);
    return status >= operation->failure_status ? explain_failure(search, error)
           : status < 0                        ? status
                                               : 0;
}

static const struct {
    unsigned flag;
    const char *option;
} options[] = {
    {VRAMFS_RECURSIVE, "-r"},   {VRAMFS_EXTENDED, "-E"}, {VRAMFS_FIXED, "-F"},
    {VRAMFS_IGNORE_CASE, "-i"}, {VRAMFS_INVERT, "-v"},   {VRAMFS_WORDS, "-w"},
    {VRAMFS_WHOLE_LINES, "-x"}, {VRAMFS_COUNT, "-c"},    {VRAMFS_UTF8, "--locale=C.UTF-8"},
    {VRAMFS_FOLLOW, "-R"},      {VRAMFS_PERL, "-P"},
};

/* Adds the flags and the paths to the command's words, runs it and frees it. */
static int64_t run(struct command *command, struct search search, unsigned flags, unsigned allowed,
                   const char *const *paths, size_t count)
{
    struct buf *words = &command->message.words;
    unsigned unknown = flags;
    for (size_t i = 0; i < ARRAY_LEN(options); i++) {
        if (flags & allowed & options[i].flag)
            words_add(words, options[i].option);
        unknown &= ~(allowed & options[i].flag);
    }
    words_add(words, "--");
    for (size_t i = 0; i < count; i++)
        words_add(words, strcmp(paths[i], "-") ? paths[i] : "./-");
    struct error error;
    int status = unknown ? error_set(&error, -EINVAL, "the flags %#x do not apply", unknown)
                 : count ? run_command(command, &search, &error)
                         : 0;
    command_free(command);
    buf_free(&search.text);
    buf_free(&search.messages);
    return report_result(status ? status : search.total, &error);
}

int64_t vramfs_grep(const char *pattern, unsigned flags, const char *const *paths, size_t count,
                    int (*found)(const struct vramfs_match *match, void *context), void *context)
{
    struct command command = {.message.operation = &operation_grep};
    struct search search = {take_match, found, .context = context, .counts = flags & VRAMFS_COUNT};
    words_add(&command.message.words, "-aHZnbe");
    words_add(&command.message.words, pattern);
    return run(&command, search, flags, ~0U, paths, count);
}

int64_t vramfs_hash(const char *algorithm, unsigned flags, const char *const *paths, size_t count,
                    int (*hashed)(const char *path, const char *hex_digest, void *context),
                    void *context)
{
    struct command command = {.message.operation = &operation_hash};
    struct search search = {take_digest, .hashed = hashed, .context = context};
    words_add(&command.message.words, "-a");
    words_add(&command.message.words, algorithm ? algorithm : "xxh3");
    return run(&command, search, flags, VRAMFS_RECURSIVE | VRAMFS_FOLLOW, paths, count);
}
