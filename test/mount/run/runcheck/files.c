/* Files that change, or lose their name, while they are mapped. */
#include "runcheck.h"

/* Each change comes straight after a copy, whose bytes may still be in the staging buffer. */
static void check_rewritten(void)
{
    struct file file = make_file("f", FILE_BYTES), other = make_file("other", FILE_BYTES);
    const char *mapped = map_file(file), *other_mapped = map_file(other);
    CHECK_COPY(other_mapped, other.bytes, FILE_BYTES, ON_DEVICE);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    for (size_t turn = 0; turn < 8; turn++) {
        size_t at = turn * 4 * CHUNK;
        int fd = MUST_FD(open("f", O_WRONLY | (turn % 4 == 3 ? O_TRUNC : 0)));
        memcpy(file.bytes + at, other.bytes + at, CHUNK);
        if (turn % 4 == 0) {
            write_at(fd, file.bytes + at, CHUNK, at);
        } else if (turn % 4 == 1) {
            EXPECT(copy_file_range(other.fd, &(off_t){(off_t)at}, fd, &(off_t){(off_t)at}, CHUNK,
                                   0) == CHUNK);
        } else if (turn % 4 == 2) {
            memset(file.bytes + at, 0, CHUNK);
            MUST(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)at, CHUNK));
        } else {
            write_at(fd, file.bytes, FILE_BYTES, 0);
        }
        if (turn >= 4) /* the first four descriptors stay open */
            MUST(close(fd));
        CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    }
}

/* The rest of a file's last page reads as zeros. */
static void check_truncated(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    const size_t size = MIB + 5;
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    MUST(truncate("f", (off_t)size));
    memset(file.bytes + size, 0, FILE_BYTES - size);
    CHECK_COPY(mapped, file.bytes, size, ON_DEVICE);
    CHECK_COPY(mapped, file.bytes, MIB + PAGE, FROM_HOST);
    CHECK_COPY(mapped + size, file.bytes + size, 9, FROM_HOST);
    MUST(truncate("f", FILE_BYTES));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
}

/* This ends with SIGBUS. */
static void check_past_the_end(void)
{
    const char *mapped = map_file(make_file("f", FILE_BYTES));
    CUDA(cuMemcpyHtoD_v2(target, mapped, FILE_BYTES));
    MUST(truncate("f", MIB));
    CUDA(cuMemcpyHtoD_v2(target, mapped, FILE_BYTES));
}

static void check_renamed(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    MUST(close(file.fd));
    MUST(rename("f", "a b\n\\012 (deleted)"));
    make_file("f", FILE_BYTES);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    MUST(chdir("/"));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
}

static void check_replaced(void)
{
    struct file file = make_file("f", FILE_BYTES), newer = make_file("newer", FILE_BYTES);
    const char *mapped = map_file(file);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    MUST(rename("newer", "f"));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    CHECK_COPY(map_file(newer), newer.bytes, FILE_BYTES, ON_DEVICE);
}

/* The kernel gives the path of a deleted file with " (deleted)" after it. */
static void check_deleted(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    MUST(close(file.fd));
    MUST(unlink("f"));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    make_file("f (deleted)", FILE_BYTES);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    MUST(unlink("f (deleted)"));
    MUST(mkfifo("f (deleted)", 0600));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    MUST(unlink("f (deleted)"));
}

/* Standard input is the file, which this user may be unable to open. */
static void check_inherited(void)
{
    char *bytes = allocate(MIB);
    read_at(STDIN_FILENO, bytes, MIB, 0);
    CHECK_COPY(map(NULL, MIB, PROT_READ, MAP_PRIVATE, STDIN_FILENO, 0), bytes, MIB, EITHER_WAY);
    free(bytes);
}

const struct test_case file_cases[] = {
    {"rewritten", .run = check_rewritten},       {"truncated", .run = check_truncated},
    {"past-the-end", .run = check_past_the_end}, {"renamed", .run = check_renamed},
    {"replaced", .run = check_replaced},         {"deleted", .run = check_deleted},
    {"inherited", .run = check_inherited},       {0},
};
