#include "cmd/zgrep/plan.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/vramctl/system_grep.h"
#include "os/io.h"
#include "text/words.h"

/* Spells an option out, since it may have been one of a cluster. */
static void add_option(struct buf *words, int key, const char *value)
{
    const struct option_spec *spec = operation_grep.options;
    while (spec->key != key)
        spec++;
    if (key == OPTION_DIGITS)
        buf_printf(words, "--context=%.*s", (int)strspn(value, "0123456789"), value);
    else if (spec->value)
        buf_printf(words, "--%s=%s", spec->name, value);
    else if (spec->name)
        buf_printf(words, "--%s", spec->name);
    else
        buf_printf(words, "-%c", key);
    buf_add_char(words, '\0');
}

static void add_to_both(struct plan *plan, int key, const char *value)
{
    int absorbed = system_grep_absorb(key, value);
    plan->host_words.failed |= absorbed < 0;
    add_option(&plan->device_words, key, value);
    if (!absorbed)
        add_option(&plan->host_words, key, value);
}

/* The file may have been a pipe, so each grep gets a copy, through a descriptor that it inherits.
 */
static int add_pattern_file(struct plan *plan, const char *path, struct attachment contents,
                            struct error *error)
{
    add_option(&plan->device_words, 'f', path);
    BUF_PUSH(&plan->attachments, contents);
    int fd = memfd_create("patterns", 0);
    int status = fd < 0 ? -errno : io_write_all(fd, contents.data, contents.length);
    if (status)
        return error_set(error, status, "cannot copy %.400s: %s", path, strerror(-status));
    buf_printf(&plan->host_words, "--file=%s%c", fd_path(fd).text, '\0');
    return 0;
}

/* The walk has applied these already, or they are given anew for each task. */
static bool is_left_out(int key)
{
    static const int keys[] = {
        'r',
        'R',
        'd',
        'D',
        GREP_KEY_INCLUDE,
        GREP_KEY_EXCLUDE,
        GREP_KEY_EXCLUDE_FROM,
        GREP_KEY_EXCLUDE_DIR,
        GREP_KEY_COLOR,
        GREP_KEY_LABEL,
        OPTION_OPERAND,
    };
    for (size_t i = 0; i < ARRAY_LEN(keys); i++)
        if (keys[i] == key)
            return true;
    return false;
}

static int add_given_options(struct plan *plan, const struct ctl_message *message,
                             struct error *error)
{
    struct option_parser parser = option_begin(operation_grep.options, &message->words);
    const struct attachment *attachment = BUF_ITEMS(&message->attachments, struct attachment);
    const char *value, *first_operand = NULL;
    bool has_patterns = false;
    int status = 0;
    for (int key; !status && (key = option_next(&parser, &value, error)) > 0;) {
        has_patterns |= key == 'e' || key == 'f';
        if (key == OPTION_OPERAND && !first_operand)
            first_operand = value;
        if (key == 'f')
            status = add_pattern_file(plan, value, *attachment++, error);
        else if (key == GREP_KEY_EXCLUDE_FROM)
            attachment++;
        else if (!is_left_out(key))
            add_to_both(plan, key, value);
    }
    if (!has_patterns && first_operand)
        add_to_both(plan, 'e', first_operand);
    return status;
}

static bool has_several_files(const struct request *request)
{
    struct stat st;
    return request->path_count > 1 ||
           (request->recursive && !stat(request->paths[0], &st) && S_ISDIR(st.st_mode));
}

int plan_make(struct plan *plan, const struct ctl_message *message, const struct request *request,
              struct error *error)
{
    const struct grep_options *options = grep_options(request);
    *plan = (struct plan){.sieve = sieve_plan(options)};
    words_add(&plan->host_words, "grep");
    add_to_both(plan, has_several_files(request) ? 'H' : 'h', "");
    add_to_both(plan, GREP_KEY_COLOR, options->colored ? "always" : "never");
    if (isatty(STDOUT_FILENO))
        add_option(&plan->host_words, GREP_KEY_LINE_BUFFERED, "");
    int status = add_given_options(plan, message, error);
    words_add(&plan->device_words, "--");
    if (!status &&
        (plan->device_words.failed || plan->host_words.failed || plan->attachments.failed))
        return error_no_memory(error);
    return status ? status : system_grep_find(&plan->grep_path, error);
}

void plan_free(struct plan *plan)
{
    buf_free(&plan->device_words);
    buf_free(&plan->host_words);
    buf_free(&plan->attachments);
    buf_free(&plan->grep_path);
}
