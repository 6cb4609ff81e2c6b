#include "proto/request.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "text/quote.h"

void operation_describe(const struct operation *operation, struct buf *out)
{
    buf_printf(out, "%s %s\n  %s\n\n", operation->name, operation->synopsis, operation->summary);
    option_describe(operation->options, out);
}

static int read_words(struct request *request, struct option_parser *parser, struct error *error)
{
    size_t options_bytes = request->operation->options_bytes;
    if (options_bytes && !(request->options = calloc(1, options_bytes)))
        return error_no_memory(error);
    for (;;) {
        const char *value;
        int key = option_next(parser, &value, error), status = 0;
        if (key <= 0)
            return key;
        parser->only_operands |= key == OPTION_OPERAND && request->operation->takes_command;
        if (key == OPTION_OPERAND)
            status = BUF_PUSH(&request->operands, value) ? 0 : error_no_memory(error);
        else if (key == OPTION_JSON)
            request->json = true;
        else if (key == OPTION_HELP)
            request->help = true;
        else
            status = request->operation->apply(request, key, value, error);
        if (status)
            return status;
    }
}

static int check_paths(const struct request *request, struct error *error)
{
    const struct operation *operation = request->operation;
    if (operation->takes_command || request->needs_no_path || request->path_count == 1 ||
        (request->path_count && !operation->single_path))
        return 0;
    return error_set(error, -EINVAL, "%s; the form is: %s %s",
                     request->path_count ? "it takes one path" : "no path was given",
                     operation->name, operation->synopsis);
}

int request_parse(struct request *request, const struct operation *operation,
                  const struct buf *words, const struct request_loader *loader, struct error *error)
{
    *request = (struct request){.operation = operation, .loader = loader};
    if (words->failed || !buf_add(&request->words, words->data, words->length))
        return error_no_memory(error);
    struct option_parser parser = option_begin(operation->options, &request->words);
    int status = read_words(request, &parser, error);
    if (status || request->help)
        return status;
    request->paths = BUF_ITEMS(&request->operands, const char *);
    request->path_count = BUF_COUNT(&request->operands, const char *);
    status = operation->finish ? operation->finish(request, error) : 0;
    if (!status && request->json && request->output && !strcmp(request->output, "-"))
        return error_set(error, -EINVAL, "JSON and the file cannot both go to standard output");
    return status ? status : check_paths(request, error);
}

void request_free(struct request *request)
{
    if (request->options && request->operation->free_options)
        request->operation->free_options(request->options);
    free(request->options);
    request->options = NULL;
    buf_free(&request->operands);
    buf_free(&request->words);
}

int request_load(struct request *request, const char *path, struct buf *contents,
                 struct error *error)
{
    size_t before = contents->length, limit = REQUEST_LOAD_MIB * MIB - request->loaded_bytes;
    int status = request->loader->load(request->loader->context, path, limit, contents);
    request->loaded_bytes += contents->length - before;
    if (!status)
        return 0;
    struct buf room = {0};
    const char *name = request_shown_name(request, path, &room);
    if (status == -EFBIG)
        error_format(error, "%.400s: too large; the files that options name may hold %d MiB in all",
                     name, REQUEST_LOAD_MIB);
    else
        error_format(error, "%.400s: %s", name, request_path_error(status));
    buf_free(&room);
    return status;
}

const char *request_shown_name(const struct request *request, const char *name, struct buf *room)
{
    return request->operation->quotes_names ? quote_name(name, room) : name;
}

int request_failure_status(const struct operation *operation, int status)
{
    return status == -EINVAL ? EXIT_USAGE : operation->failure_status;
}

/*
 * The loader for an incomplete request. It reads nothing, so checking stops at the first option
 * that names a file.
 */
static int load_later(void *context, const char *path, size_t limit, struct buf *contents)
{
    (void)context, (void)path, (void)limit, (void)contents;
    return -EINPROGRESS;
}

int request_check_start(const struct operation *operation, const struct buf *words, bool last_open,
                        struct error *error)
{
    static const struct request_loader loader = {load_later, NULL};
    struct request request = {.operation = operation, .loader = &loader};
    struct option_parser parser = option_begin(operation->options, words);
    int status = read_words(&request, &parser, error);
    request_free(&request);
    bool in_open_word = last_open && parser.next == parser.end;
    if (status == -EINPROGRESS || parser.fault == OPTION_LACKS_VALUE ||
        (in_open_word && parser.fault != OPTION_UNKNOWN))
        return 0;
    return status;
}

const char *request_path_error(int error)
{
    switch (-error) {
    case EMEDIUMTYPE:
        return "not on a vramfs mount; copy it to one first";
    case EREMOTE:
        return "a file that is bind-mounted by itself cannot be worked on; mount its folder";
    case ENOTCONN:
    case ECONNABORTED:
        return "the mount's daemon has ended (Transport endpoint is not connected); remove the "
               "mount with 'fusermount3 -u' or 'umount'";
    case EXDEV:
        return "the path leads out of the mount";
    case ENOLINK:
        return "only vramctl can follow a symlink with an absolute target";
    case EDEADLK:
        return REQUEST_LOOP_TEXT;
    case EPERM:
        return "control files cannot be used as input";
    case EBADMSG:
        return "damaged or truncated";
    case ENODATA:
        return "only vramctl can search this compressed file";
    case ENOSTR:
        return "only vramctl can read standard input";
    case EINVAL:
        return "not a regular file";
    default:
        return strerror(-error);
    }
}
