#include "cmd/vramctl/compress.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cmd/vramctl/listeners.h"
#include "format/magic.h"
#include "lib/command.h"
#include "os/child.h"
#include "text/words.h"
#include "tools/compress/options.h"
#include "tools/extract/extractor.h"

struct conversion {
    const struct request *request;
    const char *name; /* for messages */
    const char *path; /* NULL for a stream that has none */
    int fd;
    struct stat st;
    struct buf target; /* "-" for standard output */
    struct error error;
};

static bool compresses(const struct conversion *conversion)
{
    return conversion->request->operation == &operation_compress;
}

static int fail(struct conversion *conversion, const char *path, int cause)
{
    return error_set(&conversion->error, -cause, "%.400s: %s", path, strerror(cause));
}

/* On the host */

static const char *choose_program(const struct conversion *conversion)
{
    enum archive_format format = compress_options(conversion->request)->format;
    char start[MAGIC_BYTES];
    if (compresses(conversion))
        return format == ARCHIVE_TAR_GZ ? "gzip" : format == ARCHIVE_TAR_LZ4 ? "lz4" : "zstd";
    ssize_t got = pread(conversion->fd, start, sizeof start, lseek(conversion->fd, 0, SEEK_CUR));
    return got < 0 ? "zstd" /* which knows the others too */ : magic_compressor(start, (size_t)got);
}

static int run_program(struct conversion *conversion, const char *program, int out)
{
    const char *arguments[] = {program, compresses(conversion) ? "-cq" : "-dc", NULL};
    pid_t pid = 0;
    int outcome;
    int cause =
        -child_spawn_with_streams(&pid, program, arguments, (int[]){conversion->fd, out, -1});
    if (cause)
        return error_set(&conversion->error, -cause, "%.400s needs the program %s: %s",
                         conversion->name, program, strerror(cause));
    if (TEMP_FAILURE_RETRY(waitpid(pid, &outcome, 0)) == pid && !outcome)
        return 0;
    return error_set(&conversion->error, -EIO, "%.400s: %s failed", conversion->name, program);
}

/* A file that is not on a volume, or not in pieces, goes through its format's own program. */
static int convert_on_host(struct conversion *conversion)
{
    const char *program = choose_program(conversion);
    if (!program)
        return error_set(&conversion->error, -EINVAL,
                         "%.400s is not in gzip, zstd, lz4, xz or bzip2 format", conversion->name);
    struct output output;
    struct request request = {.output = conversion->target.data, .private_output = true};
    int status = output_open(&output, NULL, &request, &conversion->error);
    if (!status)
        status = run_program(conversion, program, output.file.fd);
    if (!status)
        status = output_take(&output, NULL, 0, &conversion->error);
    output_close(&output);
    if (!status && conversion->request->json)
        printf("{\"operation\":\"%s\",\"ran_on\":\"host\",\"exit_status\":0}\n",
               conversion->request->operation->name);
    return status;
}

/* On the device. Returns the job's exit status, or a negative errno. */
static int convert_on_device(struct conversion *conversion)
{
    const struct request *request = conversion->request;
    struct command command = {.message.operation = request->operation};
    struct output output = {0};
    struct buf *words = &command.message.words;
    if (compresses(conversion)) {
        words_add(words, "--format");
        words_add(words, compress_ending(compress_options(request)->format));
    }
    if (request->json)
        words_add(words, "--json");
    const char *rest[] = {"-o", conversion->target.data, "--", conversion->path};
    for (size_t i = 0; i < ARRAY_LEN(rest); i++)
        words_add(words, rest[i]);
    int status =
        request_parse(&command.request, request->operation, words, NULL, &conversion->error);
    if (!status && !(status = command_locate(&command, &conversion->error)))
        status = command.locator.mounts.length
                     ? output_open(&output, &command.locator, &command.request, &conversion->error)
                     : EXIT_NOT_OURS;
    if (!status) {
        struct listener listener = printing_listener(&output);
        status = command_run(&command, output.binding, &listener, &conversion->error);
    }
    output_close(&output);
    command_free(&command);
    return status;
}

/* Names and attributes */

static int name_contents(struct conversion *conversion)
{
    static const char *const endings[][2] = {{".zst", ""},     {".zstd", ""},    {".gz", ""},
                                             {".lz4", ""},     {".xz", ""},      {".bz2", ""},
                                             {".tgz", ".tar"}, {".tzst", ".tar"}};
    const char *path = conversion->path, *dot = strrchr(path, '.');
    for (size_t i = 0; dot && dot > path && dot[-1] != '/' && i < ARRAY_LEN(endings); i++) {
        if (strcasecmp(dot, endings[i][0]) != 0)
            continue;
        buf_printf(&conversion->target, "%.*s%s", (int)(dot - path), path, endings[i][1]);
        if (!strcmp(buf_string(&conversion->target), "-")) { /* a file, not standard output */
            buf_truncate(&conversion->target, 0);
            buf_add_string(&conversion->target, "./-");
        }
        return 0;
    }
    return error_set(&conversion->error, -EINVAL,
                     "%.400s does not end in .zst, .gz, .lz4, .xz or .bz2: name the output with -o",
                     path);
}

/*
 * The original is removed next, so an output that the user did not name must be a file of its own.
 * A symlink or a FIFO in its place would take the bytes elsewhere, or nowhere.
 */
static int check_existing(struct conversion *conversion, bool given)
{
    const char *target = conversion->target.data;
    struct stat st;
    if ((given && output_names_descriptor(target)) || (given ? stat : lstat)(target, &st))
        return 0;
    if (!S_ISREG(st.st_mode))
        return given ? 0
                     : error_set(&conversion->error, -EEXIST,
                                 "%.400s exists and is not a regular file; remove it, or name the "
                                 "output with -o",
                                 target);
    return compress_options(conversion->request)->force
               ? 0
               : error_set(&conversion->error, -EEXIST, "%.400s exists; -f replaces it", target);
}

static int choose_target(struct conversion *conversion, bool to_stdout)
{
    const struct compress_options *options = compress_options(conversion->request);
    const char *given = to_stdout ? "-" : conversion->request->output;
    int status = 0;
    if (given)
        buf_add_string(&conversion->target, given);
    else if (!compresses(conversion))
        status = name_contents(conversion);
    else if (compress_format_of(conversion->path) && !options->force)
        status =
            error_set(&conversion->error, -EINVAL,
                      "%.400s is compressed already; -f compresses it again", conversion->path);
    else
        buf_printf(&conversion->target, "%s.%s", conversion->path,
                   compress_ending(options->format));
    if (status || conversion->target.failed)
        return status ? status : error_no_memory(&conversion->error);

    bool is_stdout = !strcmp(conversion->target.data, "-");
    if (is_stdout && conversion->request->json)
        return error_set(&conversion->error, -EINVAL, "--json needs standard output for itself");
    if (is_stdout && compresses(conversion) && !options->force && isatty(STDOUT_FILENO))
        return error_set(&conversion->error, -EINVAL,
                         "compressed data is not written to a terminal, unless you give -f");
    return check_existing(conversion, given);
}

/* The output is synced, since the original may be removed next. */
static int copy_attributes(struct conversion *conversion)
{
    const char *target = conversion->target.data;
    const struct stat *from = &conversion->st;
    struct stat st;
    if (output_names_descriptor(target) || stat(target, &st) || !S_ISREG(st.st_mode))
        return 0;
    /* Closing it then tells a log shipper, which until now may not have been allowed to read it. */
    int fd = open(target, O_WRONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail(conversion, target, errno);
    mode_t mode = from->st_mode & ACCESSPERMS;
    if (fchown(fd, from->st_uid, from->st_gid) && fchown(fd, (uid_t)-1, from->st_gid))
        mode &= ~(mode_t)S_IRWXG;
    int status = fchmod(fd, mode) ||
                         futimens(fd, (struct timespec[]){from->st_atim, from->st_mtim}) ||
                         fsync(fd)
                     ? fail(conversion, target, errno)
                     : 0;
    close(fd);
    return status;
}

static int remove_original(struct conversion *conversion)
{
    const struct stat *before = &conversion->st;
    struct stat now;
    if (lstat(conversion->path, &now))
        return fail(conversion, conversion->path, errno);
    if (now.st_ino != before->st_ino || now.st_size != before->st_size ||
        memcmp(&now.st_mtim, &before->st_mtim, sizeof now.st_mtim) != 0)
        return error_set(&conversion->error, -EBUSY, "%.400s changed meanwhile, and is kept",
                         conversion->path);
    return unlink(conversion->path) ? fail(conversion, conversion->path, errno) : 0;
}

/* Files */

/* Standard input goes to the daemon by its path, if it is all of a file that still has one. */
static char *path_of_stdin(const struct stat *st)
{
    char *path = S_ISREG(st->st_mode) && !lseek(STDIN_FILENO, 0, SEEK_CUR)
                     ? realpath("/dev/stdin", NULL)
                     : NULL;
    struct stat named;
    if (path && !stat(path, &named) && named.st_dev == st->st_dev && named.st_ino == st->st_ino &&
        !access(path, R_OK))
        return path;
    free(path);
    return NULL;
}

static int convert(struct conversion *conversion, bool to_stdout, bool removes)
{
    int status = choose_target(conversion, to_stdout);
    if (!status)
        status = conversion->path ? convert_on_device(conversion) : EXIT_NOT_OURS;
    if (status == EXIT_NOT_OURS)
        status = convert_on_host(conversion);
    if (!status && S_ISREG(conversion->st.st_mode))
        status = copy_attributes(conversion);
    return !status && removes ? remove_original(conversion) : status;
}

static int convert_stdin(struct conversion *conversion)
{
    conversion->name = "standard input";
    if (fstat(STDIN_FILENO, &conversion->st))
        return fail(conversion, conversion->name, errno);
    char *path = path_of_stdin(&conversion->st);
    conversion->path = path;
    int status = convert(conversion, !conversion->request->output, false);
    free(path);
    return status;
}

static int convert_file(struct conversion *conversion, const char *path)
{
    const struct compress_options *options = compress_options(conversion->request);
    bool removes = !options->keep && !options->to_stdout && !conversion->request->output;
    conversion->name = conversion->path = path;
    if ((removes ? lstat : stat)(path, &conversion->st))
        return fail(conversion, path, errno);
    if (!S_ISREG(conversion->st.st_mode))
        return error_set(&conversion->error, -EINVAL, "%.400s: not a regular file", path);
    if ((conversion->fd = open(path, O_RDONLY | O_CLOEXEC)) < 0)
        return fail(conversion, path, errno);
    int status = convert(conversion, options->to_stdout, removes);
    close(conversion->fd);
    return status;
}

int compress_command(const struct request *request)
{
    int exit_status = 0;
    for (size_t i = 0; i < max_u64(request->path_count, 1); i++) {
        struct conversion conversion = {request, .fd = STDIN_FILENO};
        int status = request->path_count && strcmp(request->paths[i], "-") != 0
                         ? convert_file(&conversion, request->paths[i])
                         : convert_stdin(&conversion);
        if (status < 0)
            fprintf(stderr, "%s: %s\n", request->operation->name, conversion.error.text);
        exit_status = status ? request->operation->failure_status : exit_status;
        buf_free(&conversion.target);
    }
    return exit_status;
}
