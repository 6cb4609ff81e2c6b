/* fsop OPERATION ARGUMENTS: system calls that no standard command makes as they are. */
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/xattr.h>

#include "tool.h"

struct flag {
    const char *name;
    int value;
};

/* Names joined by commas, or "-" for none. */
static int parse_flags(char *text)
{
    static const struct flag flags[] = {
        {"-", 0},
        {"noreplace", RENAME_NOREPLACE},
        {"exchange", RENAME_EXCHANGE},
        {"whiteout", RENAME_WHITEOUT},
        {"create", XATTR_CREATE},
        {"replace", XATTR_REPLACE},
        {"keep", FALLOC_FL_KEEP_SIZE},
        {"punch", FALLOC_FL_PUNCH_HOLE},
        {"zero", FALLOC_FL_ZERO_RANGE},
        {"collapse", FALLOC_FL_COLLAPSE_RANGE},
    };
    int value = 0;
    for (const char *name; (name = strsep(&text, ","));) {
        size_t i = 0;
        while (strcmp(flags[i].name, name) != 0)
            if (++i == ARRAY_LEN(flags))
                errx(2, "unknown flag '%s'", name);
        value |= flags[i].value;
    }
    return value;
}

static off_t parse_offset(const char *text)
{
    return (off_t)parse_size(text);
}

static int open_for_writing(const char *path)
{
    return MUST_FD(open(path, O_WRONLY | O_CREAT, 0666));
}

static void do_rename(char **args)
{
    MUST(renameat2(AT_FDCWD, args[1], AT_FDCWD, args[2], (unsigned)parse_flags(args[0])));
}

static void do_seek(char **args)
{
    int whence = strcmp(args[0], "data") ? SEEK_HOLE : SEEK_DATA;
    int fd = MUST_FD(open(args[1], O_RDONLY));
    printf("%lld\n", MUST(lseek(fd, parse_offset(args[2]), whence)));
}

static void do_allocate(char **args)
{
    MUST(fallocate(open_for_writing(args[1]), parse_flags(args[0]), parse_offset(args[2]),
                   parse_offset(args[3])));
}

static void do_write(char **args)
{
    write_at(open_for_writing(args[0]), args[2], strlen(args[2]), parse_size(args[1]));
}

static void do_read(char **args)
{
    size_t length = parse_size(args[2]);
    char *data = allocate(length);
    read_at(MUST_FD(open(args[0], O_RDONLY)), data, length, parse_size(args[1]));
    EXPECT(fwrite(data, 1, length, stdout) == length);
    free(data);
}

/* Prints the number of bytes copied. */
static void do_copy(char **args)
{
    int from = MUST_FD(open(args[0], O_RDONLY)), to = open_for_writing(args[2]);
    off_t from_offset = parse_offset(args[1]), to_offset = parse_offset(args[3]);
    size_t length = parse_size(args[4]), done = 0, step = 1;
    for (; done < length && step; done += step)
        step = (size_t)MUST(copy_file_range(from, &from_offset, to, &to_offset, length - done, 0));
    printf("%zu\n", done);
}

static void do_setxattr(char **args)
{
    MUST(setxattr(args[1], args[2], args[3], strlen(args[3]), parse_flags(args[0])));
}

/* Writes TEXT to a file with no name, and then names it. */
static void do_tmpfile(char **args)
{
    char self[PATH_MAX];
    int fd = MUST_FD(open(args[0], O_TMPFILE | O_RDWR, 0666));
    write_at(fd, args[2], strlen(args[2]), 0);
    expect_bytes(fd, args[2], strlen(args[2]), 0);
    EXPECT(stat_of(fd).st_nlink == 0);
    snprintf(self, sizeof self, "/proc/self/fd/%d", fd);
    MUST(linkat(AT_FDCWD, self, AT_FDCWD, args[1], AT_SYMLINK_FOLLOW));
    EXPECT(stat_of(fd).st_nlink == 1);
}

/* Makes a socket and sends a datagram through it. */
static void do_socket(char **args)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    char byte = 0;
    snprintf(address.sun_path, sizeof address.sun_path, "%s", args[0]);
    int server = MUST_FD(socket(AF_UNIX, SOCK_DGRAM, 0));
    int client = MUST_FD(socket(AF_UNIX, SOCK_DGRAM, 0));
    MUST(bind(server, (struct sockaddr *)&address, sizeof address));
    MUST(sendto(client, "x", 1, 0, (struct sockaddr *)&address, sizeof address));
    EXPECT(MUST(read(server, &byte, 1)) == 1 && byte == 'x');
}

/* Makes files 0, 1, 2 and so on, each holding one byte, and reads them all back. */
static void do_populate(char **args)
{
    int dir = MUST_FD(open(args[0], O_RDONLY | O_DIRECTORY));
    size_t count = parse_size(args[1]);
    for (size_t i = 0; i < 2 * count; i++) {
        size_t number = i < count ? i : i - count;
        char name[32], byte = (char)('a' + number % 23);
        snprintf(name, sizeof name, "%zu", number);
        int fd = MUST_FD(openat(dir, name, i < count ? O_WRONLY | O_CREAT : O_RDONLY, 0666));
        if (i < count)
            write_at(fd, &byte, 1, 0);
        else
            expect_bytes(fd, &byte, 1, 0);
        MUST(close(fd));
    }
}

/*
 * Copies a file so that no chunk lies next to its successor, whatever the allocator does: the
 * chunks go into a spare file last to first, and are shared from there.
 */
static void do_scatter(char **args)
{
    static char chunk[CHUNK];
    int from = MUST_FD(open(args[0], O_RDONLY));
    int spare = MUST_FD(open(args[1], O_RDWR | O_CREAT | O_EXCL, 0666));
    MUST(unlink(args[1]));
    int to = open_for_writing(args[1]);
    size_t size = (size_t)stat_of(from).st_size, whole = size / CHUNK * CHUNK;
    for (size_t at = 0; at < whole; at += CHUNK) {
        read_at(from, chunk, CHUNK, whole - CHUNK - at);
        write_at(spare, chunk, CHUNK, at);
    }
    for (size_t at = 0; at < whole; at += CHUNK) {
        off_t from_offset = (off_t)(whole - CHUNK - at), to_offset = (off_t)at;
        EXPECT((size_t)MUST(copy_file_range(spare, &from_offset, to, &to_offset, CHUNK, 0)) ==
               CHUNK);
    }
    read_at(from, chunk, size - whole, whole);
    write_at(to, chunk, size - whole, whole);
}

static const struct operation {
    const char *name;
    int argument_count;
    const char *arguments;
    void (*run)(char **args);
} operations[] = {
    {"rename", 3, "FLAGS FROM TO", do_rename},
    {"seek", 3, "data|hole FILE OFFSET", do_seek},
    {"allocate", 4, "FLAGS FILE OFFSET LENGTH", do_allocate},
    {"write", 3, "FILE OFFSET TEXT", do_write},
    {"read", 3, "FILE OFFSET LENGTH", do_read},
    {"copy", 5, "FROM OFFSET TO OFFSET LENGTH", do_copy},
    {"setxattr", 4, "FLAGS FILE NAME VALUE", do_setxattr},
    {"tmpfile", 3, "DIR NAME TEXT", do_tmpfile},
    {"socket", 1, "NAME", do_socket},
    {"populate", 2, "DIR COUNT", do_populate},
    {"scatter", 2, "FROM TO", do_scatter},
};

int main(int argc, char **argv)
{
    for (size_t i = 0; i < ARRAY_LEN(operations); i++) {
        if (argc == operations[i].argument_count + 2 && !strcmp(argv[1], operations[i].name)) {
            operations[i].run(argv + 2);
            return 0;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(operations); i++)
        fprintf(stderr, "usage: fsop %s %s\n", operations[i].name, operations[i].arguments);
    return 2;
}
