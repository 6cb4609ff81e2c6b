#include "tools/archive/operands.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "format/tar_names.h"
#include "text/text_file.h"
#include "text/utf8.h"
#include "text/words.h"

/* A long directory before each of many short names would otherwise take gigabytes. */
#define MOST_TEXT_MIB 128

struct step {
    int key;
    const char *value;
    size_t position; /* the number of operands before it */
    struct buf list;
};

int archive_operands_add_option(struct archive_operands *operands, struct request *request, int key,
                                const char *value, struct error *error)
{
    struct step step = {key, value, .position = BUF_COUNT(&request->operands, const char *)};
    int status = key == 'T' ? request_load(request, value, &step.list, error) : 0;
    if (!status && !BUF_PUSH(&operands->steps, step))
        status = error_no_memory(error);
    if (status)
        buf_free(&step.list);
    return status;
}

static int change_directory(struct archive_operands *operands, const char *name,
                            struct error *error)
{
    if (!*name)
        return error_set(error, -EINVAL, "the name of the directory is empty");
    if (*name == '/')
        buf_truncate(&operands->directory, 0);
    buf_printf(&operands->directory, "%s/", name);
    if (operands->directory.length >= PATH_MAX)
        return error_set(error, -EINVAL, "the path of the directory is too long");
    return operands->directory.failed ? error_no_memory(error) : 0;
}

static int add_name(struct archive_operands *operands, const char *name, struct error *error)
{
    if (*name && *name != '/')
        buf_add_string(&operands->text, buf_string(&operands->directory));
    words_add(&operands->text, name);
    words_add(&operands->text, name);
    if (operands->text.length > MOST_TEXT_MIB * MIB)
        return error_set(error, -EINVAL, "the paths are over the limit of %d MiB; give fewer",
                         MOST_TEXT_MIB);
    return operands->text.failed ? error_no_memory(error) : 0;
}

/* Of the options that tar takes in a list, only -C is known here. */
static int add_listed_option(struct archive_operands *operands, const char *file, const char *line,
                             struct error *error)
{
    static const char *const forms[] = {"-C", "--directory=", "--directory "};
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        if (strncmp(line, forms[i], strlen(forms[i])) != 0)
            continue;
        const char *name = line + strlen(forms[i]);
        return change_directory(operands, name + strspn(name, " \t"), error);
    }
    struct buf shown = {0};
    tar_name_escape(&shown, line);
    error_format(error,
                 "%.200s: '%.200s' is an option, and a list may hold only -C DIR; for a file of "
                 "that name, give --verbatim-files-from",
                 file, buf_string(&shown));
    buf_free(&shown);
    return -EINVAL;
}

static int add_line(struct archive_operands *operands, const char *file, char *line,
                    struct error *error)
{
    size_t length = strlen(line);
    if (length && line[length - 1] == '\r')
        line[length - 1] = '\0';
    if (!operands->verbatim) {
        tar_name_unescape(line);
        if (*line == '-')
            return add_listed_option(operands, file, line, error);
    }
    return *line ? add_name(operands, line, error) : 0;
}

static int add_list(struct archive_operands *operands, const struct step *step, struct error *error)
{
    char *text = step->list.data;
    size_t length = step->list.length;
    if (!length)
        return 0;
    /* Names of one letter that end in NULs look like UTF-16 with no byte order mark. */
    if (text_is_utf16(text, length) && (!operands->null || (unsigned char)*text >= 0xfe))
        return error_set(error, -EINVAL, "%.400s: it is in UTF-16; " TEXT_UTF16_ADVICE,
                         step->value);
    bool null = operands->null || memchr(text, '\0', length); /* as tar guesses */
    int status = 0;
    for (size_t at = utf8_bom_length(text, length), end; !status && at < length; at = end + 1) {
        end = at + strcspn(text + at, null ? "" : "\n");
        text[end] = '\0';
        if (end > at)
            status = null ? add_name(operands, text + at, error)
                          : add_line(operands, step->value, text + at, error);
    }
    return status;
}

static int follow_steps(struct archive_operands *operands, const struct request *request,
                        struct error *error)
{
    const struct step *steps = BUF_ITEMS(&operands->steps, struct step);
    size_t count = BUF_COUNT(&operands->steps, struct step), done = 0;
    int status = 0;
    for (size_t i = 1; !status && i <= request->path_count; i++) {
        for (; !status && done < count && steps[done].position <= i; done++)
            status = steps[done].key == 'T' ? add_list(operands, &steps[done], error)
                                            : change_directory(operands, steps[done].value, error);
        if (!status && i < request->path_count)
            status = add_name(operands, request->paths[i], error);
    }
    if (!status && count && steps[count - 1].key == 'C' && operands->text.length &&
        steps[count - 1].position == request->path_count)
        return error_set(error, -EINVAL, "-C has no effect after the last path; put it before");
    for (size_t i = 0; !status && !operands->text.length && i < count; i++)
        if (steps[i].key == 'T')
            return error_set(error, -EINVAL, "the list of -T names no file, so no archive is made");
    return status;
}

int archive_operands_finish(struct archive_operands *operands, struct request *request,
                            struct error *error)
{
    int status = follow_steps(operands, request, error);
    for (size_t at = 0; !status && at < operands->text.length;) {
        const char *path = operands->text.data + at, *name = path + strlen(path) + 1;
        if (!BUF_PUSH(&operands->paths, path) || !BUF_PUSH(&operands->names, name))
            status = error_no_memory(error);
        at += strlen(path) + strlen(name) + 2;
    }
    request->paths = BUF_ITEMS(&operands->paths, const char *);
    request->names = BUF_ITEMS(&operands->names, const char *);
    request->path_count = BUF_COUNT(&operands->names, const char *);
    request->loaded_bytes += operands->text.length + 2 * operands->paths.length;
    return status;
}

void archive_operands_free(struct archive_operands *operands)
{
    for (size_t i = 0; i < BUF_COUNT(&operands->steps, struct step); i++)
        buf_free(&BUF_ITEMS(&operands->steps, struct step)[i].list);
    buf_free(&operands->steps);
    buf_free(&operands->directory);
    buf_free(&operands->text);
    buf_free(&operands->paths);
    buf_free(&operands->names);
}
