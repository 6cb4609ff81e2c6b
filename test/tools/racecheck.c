/* racecheck CASE: races between a shared mapping and other I/O, run in the current directory. */
#include <linux/aio_abi.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "tool.h"

#define LARGE (40 * MIB) /* opened again, a file of this size passes the page cache by */
#define PAGE (4 * KIB)

static atomic_bool finished;
static char *mapping;

static int open_sized(const char *name, size_t size, int access)
{
    int fd = MUST_FD(open(name, O_WRONLY | O_CREAT, 0644));
    MUST(ftruncate(fd, (off_t)size));
    MUST(close(fd));
    return MUST_FD(open(name, access));
}

static pthread_t map_and_start(int fd, void *(*beside)(void *))
{
    pthread_t thread;
    mapping = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapping != MAP_FAILED);
    EXPECT(pthread_create(&thread, NULL, beside, NULL) == 0);
    return thread;
}

static void finish(pthread_t thread)
{
    finished = true;
    EXPECT(pthread_join(thread, NULL) == 0);
}

static void *keep_storing(void *unused)
{
    for (; !finished; usleep(20))
        ((volatile char *)mapping)[PAGE / 2]++;
    return unused;
}

/* A write must survive stores to other bytes of its page. */
static void same_page(void)
{
    int fd = open_sized("page", LARGE, O_RDWR);
    pthread_t thread = map_and_start(fd, keep_storing);
    for (uint64_t value = 1; value <= 3000; value++) {
        write_at(fd, &value, sizeof value, 0);
        expect_bytes(fd, (const char *)&value, sizeof value, 0);
    }
    finish(thread);
}

/* Reads more small files than the page cache may hold, round and round. */
static void *keep_evicting(void *unused)
{
    static char block[MIB];
    for (unsigned turn = 0; !finished; turn++) {
        char name[16];
        snprintf(name, sizeof name, "small%u", turn % 8);
        int fd = open_sized(name, 24 * MIB, O_RDONLY);
        for (size_t at = 0; at < 24 * MIB; at += MIB)
            read_at(fd, block, MIB, at);
        MUST(close(fd));
    }
    return unused;
}

/* Bytes read into a mapping must arrive, though its pages are the oldest in the cache. */
static void eviction(void)
{
    static char block[MIB];
    int source = open_sized("source", LARGE, O_RDWR);
    for (size_t i = 0; i < 3; i++)
        write_at(source, memset(block, (int)i + 1, MIB), MIB, i * MIB);
    pthread_t thread = map_and_start(open_sized("target", MIB, O_RDWR), keep_evicting);
    for (size_t turn = 0; turn < 1500; turn++) {
        read_at(source, mapping, MIB, turn % 3 * MIB);
        for (size_t at = 0; at < MIB; at += PAGE)
            EXPECT(mapping[at] == (char)(turn % 3 + 1));
    }
    finish(thread);
}

static void *keep_faulting(void *unused)
{
    for (uint64_t state = 1; !finished;)
        (void)((volatile char *)mapping)[random_below(&state, MIB)];
    return unused;
}

/* More writes in flight than the kernel has background requests must not stop the mount. */
static void deep_queue(void)
{
    static struct iocb writes[1024], *list[ARRAY_LEN(writes)];
    static struct io_event events[ARRAY_LEN(writes)];
    static char page[PAGE];
    const long count = ARRAY_LEN(writes);
    int fd = open_sized("queue", LARGE, O_RDWR);
    pthread_t thread = map_and_start(fd, keep_faulting);
    aio_context_t context = 0;
    MUST(syscall(SYS_io_setup, count, &context));
    for (int round = 1; round <= 10; round++) {
        memset(page, round, PAGE);
        for (long i = 0; i < count; i++) {
            writes[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                      .aio_fildes = (uint32_t)fd,
                                      .aio_buf = (uintptr_t)page,
                                      .aio_nbytes = PAGE,
                                      .aio_offset = (int64_t)((size_t)i * PAGE % MIB)};
            list[i] = &writes[i];
        }
        EXPECT(syscall(SYS_io_submit, context, count, list) == count);
        EXPECT(syscall(SYS_io_getevents, context, count, count, events, NULL) == count);
        for (long i = 0; i < count; i++)
            EXPECT(events[i].res == (int64_t)PAGE);
        expect_bytes(fd, page, PAGE, MIB - PAGE);
    }
    finish(thread);
}

/* Pages written back late must not move an mtime that was chosen after the stores. */
static void chosen_time(void)
{
    int fd = open_sized("time", MIB, O_RDWR);
    mapping = mmap(NULL, MIB, PROT_WRITE, MAP_SHARED, fd, 0);
    EXPECT(mapping != MAP_FAILED);
    mapping[0] = 1;
    MUST(futimens(fd, (struct timespec[]){{1000, 0}, {1000, 0}}));
    MUST(munmap(mapping, MIB));
    MUST(fsync(fd));
    struct statx after;
    MUST(statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_MTIME, &after));
    EXPECT(after.stx_mtime.tv_sec == 1000);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } cases[] = {{"same-page", same_page},
                 {"eviction", eviction},
                 {"deep-queue", deep_queue},
                 {"chosen-time", chosen_time}};
    for (size_t i = 0; argc == 2 && i < ARRAY_LEN(cases); i++) {
        if (!strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    errx(2, "usage: racecheck same-page|eviction|deep-queue|chosen-time");
}
