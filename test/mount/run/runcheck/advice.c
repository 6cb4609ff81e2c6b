/* Requests to read a mapping ahead: whether each brings the file into the page cache. */
#include "runcheck.h"

#define POPULATE_READ 22 /* MADV_POPULATE_READ, which older headers lack */

enum request {
    BY_FLAG,
    BY_MADVISE,
    BY_POPULATE_ADVICE,
    BY_POSIX_MADVISE,
    REQUEST_COUNT,
};

/* The kernel reads ahead in the background, so this waits for up to that long. */
static bool becomes_cached(char *mapped, int milliseconds)
{
    unsigned char cached = 0;
    for (; !(cached & 1) && milliseconds > 0; milliseconds--) {
        MUST(mincore(mapped, PAGE, &cached));
        usleep(1000);
    }
    return cached & 1;
}

static void check_requests(bool followed)
{
    for (enum request request = 0; request < REQUEST_COUNT; request++) {
        struct file file = make_file("f", MIB);
        MUST(fsync(file.fd));
        EXPECT(!posix_fadvise(file.fd, 0, 0, POSIX_FADV_DONTNEED));
        char *mapped = map(NULL, MIB, PROT_READ,
                           MAP_SHARED | (request == BY_FLAG ? MAP_POPULATE : 0), file.fd, 0);
        if (request == BY_MADVISE)
            MUST(madvise(mapped, MIB, MADV_WILLNEED));
        if (request == BY_POPULATE_ADVICE)
            MUST(madvise(mapped, MIB, POPULATE_READ));
        if (request == BY_POSIX_MADVISE)
            EXPECT(!posix_madvise(mapped, MIB, POSIX_MADV_WILLNEED));
        if (becomes_cached(mapped, followed ? 20000 : 50) != followed)
            errx(1, "request %d was %s", request, followed ? "ignored" : "followed");
        EXPECT(!memcmp(mapped, file.bytes, MIB));
        EXPECT(madvise(mapped + 1, PAGE, MADV_WILLNEED) && errno == EINVAL);
        MUST(munmap(mapped, MIB));
        EXPECT(posix_madvise(mapped, MIB, POSIX_MADV_WILLNEED) == ENOMEM);
    }
}

static void check_followed(void)
{
    check_requests(true);
}

static void check_ignored(void)
{
    check_requests(false);
}

static void check_snapshot(void)
{
    struct file file = make_file("f", MIB);
    char *mapped = map(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_POPULATE, file.fd, 0);
    char other = (char)~file.bytes[0];
    write_at(MUST_FD(open("f", O_WRONLY)), &other, 1, 0);
    EXPECT(!memcmp(mapped, file.bytes, MIB));
}

const struct test_case advice_cases[] = {
    {"advice-snapshot", check_snapshot, .without_cuda = true},
    {"advice-followed", check_followed, .without_cuda = true},
    {"advice-ignored", check_ignored, .without_cuda = true},
    {0},
};
