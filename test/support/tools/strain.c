/* strain SHAPE ARGUMENTS: makes files of the shapes that cost a filesystem most. */
#include <limits.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "tool.h"

#define HELD_BY_ONE 30000 /* a process may have 65,530 mappings */

static int create(const char *path)
{
    return MUST_FD(open(path, O_RDWR | O_CREAT | O_TRUNC, 0666));
}

static void make_empty(char **args)
{
    MUST(chdir(args[0]));
    for (size_t i = 0, count = parse_size(args[1]); i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%zu", i);
        MUST(mknod(name, S_IFREG | 0666, 0));
    }
}

/* Directories inside each other, all with one name, and FILES files in the last. */
static void make_deep(char **args)
{
    MUST(chdir(args[0]));
    for (size_t left = parse_size(args[2]); left; left--) {
        MUST(mkdir(args[1], 0777));
        MUST(chdir(args[1]));
    }
    for (size_t i = 0, count = parse_size(args[3]); i < count; i++) {
        char name[32];
        snprintf(name, sizeof name, "%zu", i);
        int fd = create(name);
        write_at(fd, "needle\n", 7, 0);
        MUST(close(fd));
    }
}

/* Goes down such a tree, and there runs the rest with sh. */
static void run_below(char **args)
{
    MUST(chdir(args[0]));
    for (size_t left = parse_size(args[2]); left; left--)
        MUST(chdir(args[1]));
    MUST(execlp("sh", "sh", "-c", args[3], (char *)NULL));
}

/* An "x" at every STRIDE bytes. All share one cell, so this takes host memory alone. */
static void make_comb(char **args)
{
    int fd = create(args[0]);
    size_t count = parse_size(args[1]), stride = parse_size(args[2]);
    write_at(fd, "x", 1, 0);
    for (size_t made = 1, more; made < count; made += more) {
        more = min_u64(made, count - made);
        off_t from = 0, to = (off_t)(made * stride), end = (off_t)((more - 1) * stride + 1);
        while (from < end)
            EXPECT(MUST(copy_file_range(fd, &from, fd, &to, (size_t)(end - from), 0)) > 0);
    }
}

/* COUNT short chunks in each of two files, which lie in turns in the volume's cells. */
static void make_cells(char **args)
{
    int files[] = {create(args[0]), create(args[1])};
    for (size_t i = 0, count = parse_size(args[2]); i < 2 * count; i++)
        write_at(files[i % 2], &(char){(char)('a' + i / 2 % 23)}, 1, i / 2 * CHUNK);
}

static void make_xattrs(char **args)
{
    size_t bytes = parse_size(args[2]);
    char *value = memset(allocate(bytes + 1), args[0][0], bytes);
    MUST(close(create(args[0])));
    for (size_t i = 0, count = parse_size(args[1]); i < count; i++) {
        char name[XATTR_NAME_MAX + 1];
        snprintf(name, sizeof name, "user.%095zu", i);
        MUST(setxattr(args[0], name, value, bytes, 0));
    }
    free(value);
}

/* Opens the file COUNT times, and then runs the rest with sh. A mapping needs no descriptor. */
static void hold_open(char **args)
{
    int status = 0;
    for (size_t i = 0, count = parse_size(args[1]); i < count; i++) {
        pid_t child = i && i % HELD_BY_ONE == 0 ? (pid_t)MUST(fork()) : 0;
        if (child) {
            MUST(waitpid(child, &status, 0));
            exit(status != 0);
        }
        int fd = MUST_FD(open(args[0], O_RDWR));
        void *mapping = mmap(NULL, 1, PROT_READ, MAP_PRIVATE, fd, 0);
        EXPECT(mapping != MAP_FAILED);
        MUST(madvise(mapping, 1, MADV_DONTFORK));
        MUST(close(fd));
    }
    exit(system(args[2]) != 0); // NOLINT(cert-env33-c): running the caller's command is the point
}

static const struct shape {
    const char *name;
    int argument_count;
    const char *arguments;
    void (*run)(char **args);
} shapes[] = {
    {"empty", 2, "DIR COUNT", make_empty},
    {"deep", 4, "DIR NAME DEPTH FILES", make_deep},
    {"below", 4, "DIR NAME DEPTH COMMAND", run_below},
    {"comb", 3, "FILE COUNT STRIDE", make_comb},
    {"cells", 3, "FILE FILE COUNT", make_cells},
    {"xattrs", 3, "FILE COUNT BYTES", make_xattrs},
    {"open", 3, "FILE COUNT COMMAND", hold_open},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++) {
        if (argc == shapes[i].argument_count + 2 && !strcmp(argv[1], shapes[i].name)) {
            shapes[i].run(argv + 2);
            return 0;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(shapes); i++)
        fprintf(stderr, "usage: strain %s %s\n", shapes[i].name, shapes[i].arguments);
    return 2;
}
