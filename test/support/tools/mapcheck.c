/*
 * mapcheck FILE SIZE: checks that mappings and descriptors of every kind see one content.
 *
 * How a descriptor is cached may depend on its flags and on the size at open, so there are some
 * from when the file was empty and some from when it had its size.
 */
#include <sys/mman.h>
#include <sys/wait.h>

#include "tool.h"

#define ROUNDS 24
#define SPAN 9000

struct subject {
    const char *path;
    size_t size;
    char *model, *map;
    int readers[4], writers[4];
    uint64_t random;
};

static char *map_file(int fd, size_t size, int flags)
{
    char *map = mmap(NULL, size, PROT_READ | PROT_WRITE, flags, fd, 0);
    if (map == MAP_FAILED)
        err(1, "mmap");
    return map;
}

static void open_set(struct subject *subject, size_t first)
{
    int both = MUST_FD(open(subject->path, O_RDWR | O_CREAT, 0666));
    subject->readers[first] = subject->writers[first] = both;
    subject->readers[first + 1] = MUST_FD(open(subject->path, O_RDONLY));
    subject->writers[first + 1] = MUST_FD(open(subject->path, O_WRONLY));
}

static void expect_everywhere(const struct subject *subject, size_t offset, size_t length)
{
    EXPECT(!memcmp(subject->map + offset, subject->model + offset, length));
    for (size_t i = 0; i < ARRAY_LEN(subject->readers); i++)
        expect_bytes(subject->readers[i], subject->model + offset, length, offset);
}

/* Has everybody cache a range, and then changes it in the model. */
static size_t next_change(struct subject *subject)
{
    size_t offset = random_below(&subject->random, subject->size - SPAN);
    expect_everywhere(subject, offset, SPAN);
    random_fill(&subject->random, subject->model + offset, SPAN);
    return offset;
}

static void check_writes_and_stores(struct subject *subject)
{
    for (size_t round = 0; round < ROUNDS; round++) {
        int writer = subject->writers[round % ARRAY_LEN(subject->writers)];
        size_t offset = next_change(subject);
        write_at(writer, subject->model + offset, SPAN, offset);
        expect_everywhere(subject, offset, SPAN);

        offset = next_change(subject);
        memcpy(subject->map + offset, subject->model + offset, SPAN);
        MUST(msync(subject->map, subject->size, MS_SYNC));
        expect_everywhere(subject, offset, SPAN);
    }
}

static void check_write_into_dirty_page(struct subject *subject)
{
    for (size_t i = 0; i < ARRAY_LEN(subject->writers); i++) {
        subject->map[100 + i] = subject->model[100 + i] = 'm';
        subject->model[200 + i] = 'w';
        write_at(subject->writers[i], "w", 1, 200 + i);
        MUST(msync(subject->map, subject->size, MS_SYNC));
        expect_everywhere(subject, 0, SPAN);
    }
}

static void check_other_process(struct subject *subject)
{
    int status;
    size_t offset = next_change(subject);
    if (!MUST(fork())) {
        char *map = map_file(MUST_FD(open(subject->path, O_RDWR)), subject->size, MAP_SHARED);
        memcpy(map + offset, subject->model + offset, SPAN);
        _exit(0);
    }
    MUST(wait(&status));
    EXPECT(status == 0);
    expect_everywhere(subject, offset, SPAN);
}

static void check_private(const struct subject *subject)
{
    char *map = map_file(subject->readers[3], subject->size, MAP_PRIVATE);
    EXPECT(!memcmp(map, subject->model, SPAN));
    memset(map, 'p', SPAN);
    MUST(munmap(map, subject->size));
    expect_everywhere(subject, 0, SPAN);
}

static void check_punch_and_truncate(struct subject *subject)
{
    int fd = subject->writers[3];
    size_t cut = subject->size - SPAN / 2;
    expect_everywhere(subject, 0, 2 * (size_t)SPAN);
    MUST(fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 1000, SPAN));
    memset(subject->model + 1000, 0, SPAN);
    expect_everywhere(subject, 0, 2 * (size_t)SPAN);

    memset(subject->map + cut, 'd', subject->size - cut);
    MUST(ftruncate(fd, (off_t)cut));
    MUST(ftruncate(fd, (off_t)subject->size));
    memset(subject->model + cut, 0, subject->size - cut);
    expect_everywhere(subject, subject->size - SPAN, SPAN);
}

/* The last page is written back whole, and must not make the file longer. */
static void check_unmap(struct subject *subject)
{
    subject->map[subject->size - 1] = subject->model[subject->size - 1] = 'z';
    MUST(munmap(subject->map, subject->size));
    int fd = MUST_FD(open(subject->path, O_RDONLY));
    EXPECT((size_t)stat_of(fd).st_size == subject->size);
    expect_bytes(fd, subject->model, subject->size, 0);
}

int main(int argc, char **argv)
{
    if (argc != 3 || parse_size(argv[2]) < 2 * (size_t)SPAN)
        errx(2, "usage: mapcheck FILE SIZE, with a size of %d or more", 2 * SPAN);
    struct subject subject = {.path = argv[1], .size = parse_size(argv[2])};
    subject.model = allocate(subject.size);
    random_fill(&subject.random, subject.model, subject.size);
    open_set(&subject, 0);
    write_at(subject.writers[1], subject.model, subject.size, 0);
    open_set(&subject, 2);
    subject.map = map_file(subject.writers[2], subject.size, MAP_SHARED);

    check_writes_and_stores(&subject);
    check_write_into_dirty_page(&subject);
    check_other_process(&subject);
    check_private(&subject);
    check_punch_and_truncate(&subject);
    check_unmap(&subject);
    free(subject.model);
    return 0;
}
