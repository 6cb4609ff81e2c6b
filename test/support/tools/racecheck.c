/* racecheck CASE: races between a shared mapping and other I/O, run in the current directory. */
#include <linux/aio_abi.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "pages.h"

#define LARGE (40 * MIB)

static atomic_bool finished;
static char *mapping;

static int open_sized(const char *name, size_t size, int access)
{
    int fd = MUST_FD(open(name, O_WRONLY | O_CREAT, 0644));
    MUST(ftruncate(fd, (off_t)size));
    MUST(close(fd));
    return MUST_FD(open(name, access));
}

static pthread_t start(void *(*beside)(void *), void *argument)
{
    pthread_t thread;
    EXPECT(pthread_create(&thread, NULL, beside, argument) == 0);
    return thread;
}

static pthread_t map_and_start(int fd, void *(*beside)(void *))
{
    mapping = map_shared(fd, MIB, 0);
    return start(beside, NULL);
}

static void finish(pthread_t thread)
{
    finished = true;
    EXPECT(pthread_join(thread, NULL) == 0);
    finished = false;
}

/* Four processes each map the output, and read into their own quarter of it. */
static void parallel_copy(void)
{
    const size_t part = LARGE / 4;
    char *bytes = allocate(LARGE);
    int source = open_sized("source", 0, O_RDWR);
    for (uint64_t seed = 1; seed <= 4; seed++) {
        random_fill(&(uint64_t){seed}, bytes, LARGE);
        write_at(source, bytes, LARGE, 0);
        int copy = open_sized("copy", LARGE, O_RDONLY);
        for (size_t at = 0; at < LARGE; at += part) {
            if (MUST(fork()))
                continue;
            char *own = map_shared(MUST_FD(open("copy", O_RDWR)), part, at);
            read_at(MUST_FD(open("source", O_RDONLY)), own, part, at);
            MUST(msync(own, part, MS_SYNC));
            _exit(0);
        }
        await_children();
        expect_everywhere("copy", bytes, LARGE, 0);
        MUST(close(copy));
        MUST(unlink("copy"));
    }
    free(bytes);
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

#define MANY_FILES 300

static void *keep_storing_to_all(void *pages)
{
    for (; !finished; usleep(100))
        for (size_t i = 0; i < MANY_FILES; i++)
            ++*((volatile char **)pages)[i];
    return NULL;
}

static void *write_own_file(void *fd)
{
    char *bytes = allocate(CHUNK);
    for (int turn = 1; turn <= 20; turn++) {
        write_at(*(int *)fd, memset(bytes, turn, CHUNK), CHUNK - 512, 512);
        expect_bytes(*(int *)fd, bytes, PAGE, 512);
    }
    free(bytes);
    return NULL;
}

/* The same with more writes at once than any queue of the daemon is long. */
static void many_files(void)
{
    static int fds[MANY_FILES];
    static char *pages[MANY_FILES];
    static pthread_t writers[MANY_FILES];
    for (size_t i = 0; i < MANY_FILES; i++) {
        char name[16];
        snprintf(name, sizeof name, "many%zu", i);
        fds[i] = open_sized(name, LARGE, O_RDWR);
        pages[i] = map_shared(fds[i], PAGE, 0);
    }
    pthread_t thread = start(keep_storing_to_all, (void *)pages);
    for (size_t i = 0; i < MANY_FILES; i++)
        writers[i] = start(write_own_file, &fds[i]);
    for (size_t i = 0; i < MANY_FILES; i++)
        EXPECT(pthread_join(writers[i], NULL) == 0);
    finish(thread);
}

static void *answer_flag(void *fd)
{
    volatile char *page = mapping;
    for (; *page != 1; sched_yield())
        page[100]++;
    *page = 2;
    MUST(sync_file_range(*(int *)fd, 0, 0, SYNC_FILE_RANGE_WRITE));
    return NULL;
}

/* A thread that sees a write's byte, and stores over it, must have the last word. */
static void store_after_write(void)
{
    int fd = open_sized("flag", LARGE, O_RDWR);
    mapping = map_shared(fd, PAGE, 0);
    for (int turn = 0; turn < 500; turn++) {
        pthread_t thread = start(answer_flag, &fd);
        write_at(fd, "\1", 1, 0);
        finish(thread);
        expect_everywhere("flag", "\2", 1, 0);
    }
}

/* Maps the file, writes beside the read, and has others exit or be killed with it open. */
static void *keep_disturbing(void *unused)
{
    int fd = MUST_FD(open("target", O_RDWR));
    for (unsigned turn = 0; !finished; turn++, usleep(200)) {
        void *private = mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE, fd, 0);
        EXPECT(private != MAP_FAILED && !munmap(private, PAGE));
        write_at(fd, "x", 1, 0);
        pid_t child = (pid_t)MUST(fork());
        if (!child && turn % 2)
            raise(SIGKILL);
        if (!child)
            _exit(0);
        MUST(waitpid(child, NULL, 0));
    }
    return unused;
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

/* A direct read fills the mapping's pages while they are pinned, and not mapped. */
static void read_into_mapping_beside(void *(*beside)(void *))
{
    static char block[MIB];
    int source = open_sized("source", LARGE, O_RDWR);
    for (size_t i = 0; i < 3; i++)
        write_at(source, memset(block, (int)i + 1, MIB), MIB, i * MIB);
    int sources[] = {source, MUST_FD(open("source", O_RDONLY | O_DIRECT))};
    pthread_t thread = map_and_start(open_sized("target", LARGE, O_RDWR), beside);
    for (size_t turn = 0; turn < 900; turn++) {
        read_at(sources[turn % 2], mapping + 512, MIB - 512, turn % 3 * MIB);
        for (size_t at = 512; at < MIB; at += PAGE)
            EXPECT(mapping[at] == (char)(turn % 3 + 1));
    }
    finish(thread);
}

static void read_into_mapping(void)
{
    read_into_mapping_beside(keep_disturbing);
}

static void eviction(void)
{
    read_into_mapping_beside(keep_evicting);
}

/* Opens the file anew for each store, which must be kept, and has it written back at once. */
static void *keep_counting(void *unused)
{
    for (uint64_t count = 0; !finished; count++) {
        int fd = MUST_FD(open("beside", O_RDWR));
        volatile uint64_t *page = (void *)map_shared(fd, PAGE, 0);
        for (int i = 0; i < 20; i++) {
            EXPECT(*page == count * 20 + (uint64_t)i);
            ++*page;
            MUST(sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE));
        }
        EXPECT(!munmap((void *)page, PAGE) && !close(fd));
    }
    return unused;
}

static void punch_beside_stores(void)
{
    static const char zeros[2 * PAGE];
    static char bytes[2 * PAGE];
    int fd = open_sized("beside", MIB, O_WRONLY);
    pthread_t thread = start(keep_counting, NULL);
    for (int turn = 0; turn < 1000; turn++) {
        write_at(fd, memset(bytes, 1, sizeof bytes), sizeof bytes, 8);
        MUST(fallocate(fd, FALLOC_FL_KEEP_SIZE | FALLOC_FL_PUNCH_HOLE, 8, sizeof bytes));
        expect_everywhere("beside", zeros, sizeof zeros, 8);
    }
    finish(thread);
    MUST(unlink("beside"));
}

static void copy_beside_stores(void)
{
    static char bytes[2 * PAGE];
    int fd = open_sized("beside", MIB, O_WRONLY), source = open_sized("source", 0, O_RDWR);
    pthread_t thread = start(keep_counting, NULL);
    for (int turn = 0; turn < 1000; turn++) {
        size_t offset = turn % 2 ? 8 : PAGE;
        write_at(source, memset(bytes, turn, sizeof bytes), sizeof bytes, 0);
        EXPECT(copy_file_range(source, &(off_t){0}, fd, &(off_t){(off_t)offset}, sizeof bytes, 0) ==
               sizeof bytes);
        expect_everywhere("beside", bytes, sizeof bytes, offset);
    }
    finish(thread);
    MUST(unlink("beside"));
}

/* Stops reading while the daemon is still fetching what follows, and changes that. */
static void prefetch(void)
{
    const size_t size = 64 * MIB, stop = 24 * MIB;
    char *bytes = allocate(size);
    for (int turn = 1; turn <= 10; turn++) {
        int writer = open_sized("stream", 0, O_WRONLY);
        write_at(writer, memset(bytes, turn, size), size, 0);
        MUST(close(writer));
        int reader = MUST_FD(open("stream", O_RDONLY));
        for (size_t at = 0; at < stop; at += MIB)
            expect_bytes(reader, bytes, MIB, at);
        if (turn % 2) {
            MUST(truncate("stream", (off_t)stop));
            usleep(20000);
            EXPECT((size_t)stat_of(reader).st_size == stop);
            MUST(truncate("stream", (off_t)size));
            memset(bytes + stop, 0, size - stop);
        } else {
            writer = MUST_FD(open("stream", O_WRONLY));
            for (size_t at = size - MIB; at >= stop; at -= MIB)
                write_at(writer, memset(bytes + at, -turn, MIB), MIB, at);
            MUST(close(writer));
        }
        expect_bytes(reader, bytes, size, 0);
        MUST(close(reader));
    }
    free(bytes);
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
    static _Alignas(PAGE) char page[PAGE];
    const long count = ARRAY_LEN(writes);
    int fd = open_sized("queue", LARGE, O_RDWR), direct = MUST_FD(open("queue", O_RDWR | O_DIRECT));
    pthread_t thread = map_and_start(fd, keep_faulting);
    aio_context_t context = 0;
    MUST(syscall(SYS_io_setup, count, &context));
    for (int round = 1; round <= 10; round++) {
        memset(page, round, PAGE);
        for (long i = 0; i < count; i++) {
            writes[i] = (struct iocb){.aio_lio_opcode = IOCB_CMD_PWRITE,
                                      .aio_fildes = (uint32_t)direct,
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

static void *keep_reading_start(void *fd)
{
    for (char byte; !finished;)
        read_at(*(int *)fd, &byte, 1, 0);
    return NULL;
}

/* An asynchronous direct write and a plain one go to different bytes of a page that is read. */
static void write_beside_direct(void)
{
    static _Alignas(PAGE) char sector[512];
    int fd = open_sized("mixed", MIB, O_RDWR), direct = MUST_FD(open("mixed", O_WRONLY | O_DIRECT));
    pthread_t readers[] = {start(keep_reading_start, &fd), start(keep_reading_start, &fd)};
    aio_context_t context = 0;
    MUST(syscall(SYS_io_setup, 1, &context));
    for (int round = 0; round < 2000; round++) {
        char value = (char)(1 + round % 100), seen[PAGE];
        memset(sector, value, sizeof sector);
        struct iocb write = {.aio_lio_opcode = IOCB_CMD_PWRITE,
                             .aio_fildes = (uint32_t)direct,
                             .aio_buf = (uintptr_t)sector,
                             .aio_nbytes = sizeof sector};
        EXPECT(syscall(SYS_io_submit, context, 1, &(struct iocb *){&write}) == 1);
        read_at(fd, seen, 1, 0);
        write_at(fd, &value, 1, PAGE / 2);
        EXPECT(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL) == 1);
        read_at(fd, seen, PAGE, 0);
        EXPECT(seen[0] == value && seen[PAGE / 2] == value);
    }
    finished = true;
    EXPECT(pthread_join(readers[0], NULL) == 0);
    finish(readers[1]);
}

/* Pages written back late must not move an mtime that was chosen after the stores. */
static void chosen_time(void)
{
    int fd = open_sized("time", MIB, O_RDWR);
    mapping = map_shared(fd, MIB, 0);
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
    } cases[] = {{"parallel-copy", parallel_copy},
                 {"same-page", same_page},
                 {"many-files", many_files},
                 {"store-after-write", store_after_write},
                 {"read-into-mapping", read_into_mapping},
                 {"eviction", eviction},
                 {"punch-beside-stores", punch_beside_stores},
                 {"copy-beside-stores", copy_beside_stores},
                 {"prefetch", prefetch},
                 {"deep-queue", deep_queue},
                 {"write-beside-direct", write_beside_direct},
                 {"chosen-time", chosen_time}};
    for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
        if (argc == 2 && !strcmp(argv[1], cases[i].name)) {
            cases[i].run();
            return 0;
        }
    }
    for (size_t i = 0; i < ARRAY_LEN(cases); i++)
        fprintf(stderr, "usage: racecheck %s\n", cases[i].name);
    return 2;
}
