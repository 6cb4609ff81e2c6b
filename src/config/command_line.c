/* Reads the command line of vramfs, and records one for a later mount. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "config/table.h"
#include "text/option.h"
#include "text/words.h"

/* The key by which the parser of text/option.h reports this row. */
static int key_of(const struct option_row *row)
{
    return row->letter ? row->letter : OPTION_LONG_ONLY + (int)(row - option_rows);
}

static const struct option_row *row_of(int key)
{
    const struct option_row *row = option_rows;
    while (key_of(row) != key)
        row++;
    return row;
}

static int refuse_option(struct options *options, const struct option_parser *parser,
                         struct error *error)
{
    const char *word = parser->word;
    if (parser->fault == OPTION_LACKS_VALUE)
        return error_set(error, -EINVAL, "option '%s' needs a value; see 'vramfs --help'", word);
    if (word[1] >= '0' && word[1] <= '9') /* a negative size, which gets the message for sizes */
        return size_spec_parse(word, &options->size, error);
    struct buf known = {0};
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        if (row->long_name)
            buf_printf(&known, "--%s, ", row->long_name);
    error_format(error, "unknown option '%.100s': give %s-f or -o; see 'vramfs --help'", word,
                 buf_string(&known));
    buf_free(&known);
    return -EINVAL;
}

static int parse_operand(struct options *options, const char *word, struct error *error)
{
    if (!options->mountpoint) {
        options->mountpoint = word;
        return 0;
    }
    if (options_have_size(options))
        return error_set(error, -EINVAL,
                         "unexpected argument '%s': give one mount point and one size", word);
    return size_spec_parse(word, &options->size, error);
}

/* `specs` has room for each row, and for the end of the table. */
static struct option_parser begin_arguments(struct option_spec *specs, int argc, char *const argv[])
{
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        specs[row - option_rows] =
            (struct option_spec){key_of(row), row->long_name, .value = row->value};
    return option_begin_argv(specs, argc, argv);
}

static int read_arguments(int argc, char *const argv[], struct options *options,
                          struct error *error)
{
    struct option_spec specs[OPTION_ROWS_MAX + 1] = {0};
    struct option_parser parser = begin_arguments(specs, argc, argv);
    const char *value;
    int status = 0;
    for (int key; !status && (key = option_next(&parser, &value, error));) {
        if (key < 0)
            status = refuse_option(options, &parser, error);
        else if (key == OPTION_OPERAND)
            status = parse_operand(options, value, error);
        else
            status = option_row_apply(options, row_of(key), true, value, error);
    }
    return status;
}

int options_parse(int argc, char *const argv[], struct options *options, struct error *error)
{
    options_init(options);
    int status = read_arguments(argc, argv, options, error);
    if (!status && options->action == ACTION_MOUNT &&
        !(options->mountpoint && (options_have_size(options) || *options->image)))
        return error_set(error, -EINVAL,
                         "give a mount point and a size, as in 'vramfs /mnt/vram 4G'; see 'vramfs "
                         "--help'");
    return status ? status : options_check(options, error);
}

/* Recording a command line that has passed options_parse(). `directory` is the working one. */

static void record_row(const struct option_row *row, const char *value, const char *directory,
                       struct buf *words)
{
    if (row->long_name)
        buf_printf(words, "--%s%s", row->long_name, row->value ? "=" : "");
    else
        buf_printf(words, "-%c", row->letter);
    if (row->path && *value != '/')
        buf_printf(words, "%s/", directory);
    words_add(words, value);
}

static const struct option_row *path_row_of(const char *option)
{
    size_t length = strcspn(option, "=");
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        if (row->path && strlen(row->name) == length && !strncmp(option, row->name, length))
            return row;
    return NULL;
}

/* A path leaves the list of -o for its long option, since the directory may hold a comma. */
static void record_mount_options(const char *list, const char *directory, struct buf *words)
{
    char *copy = strdup(list), *rest;
    if (!copy) {
        words->failed = true;
        return;
    }
    for (char *option = strtok_r(copy, ",", &rest); option; option = strtok_r(NULL, ",", &rest)) {
        const struct option_row *row = path_row_of(option);
        record_row(row ? row : row_of('o'), row ? strchr(option, '=') + 1 : option, directory,
                   words);
    }
    free(copy);
}

static void record_arguments(int argc, char *const argv[], const char *directory, struct buf *words)
{
    struct option_spec specs[OPTION_ROWS_MAX + 1] = {0};
    struct option_parser parser = begin_arguments(specs, argc, argv);
    struct error none;
    const char *value;
    for (int key, operands = 0; (key = option_next(&parser, &value, &none)) > 0;) {
        if (key == 'o')
            record_mount_options(value, directory, words);
        else if (key != OPTION_OPERAND)
            record_row(row_of(key), value, directory, words);
        else if (operands++)
            words_add(words, value);
    }
}

int options_record(int argc, char *const argv[], struct buf *words, struct error *error)
{
    struct options options;
    char directory[PATH_MAX];
    int status = options_parse(argc, argv, &options, error);
    if (status)
        return status;
    if (options.action != ACTION_MOUNT)
        return error_set(error, -EINVAL, "these arguments mount nothing; see 'vramfs --help'");
    if (!getcwd(directory, sizeof directory))
        return error_set(error, -ENOENT, "cannot name the working directory: %s", strerror(errno));
    record_arguments(argc, argv, directory[1] ? directory : "", words);
    return words->failed ? error_no_memory(error) : 0;
}
