/* Mappings that are written to, cut, moved and replaced. */
#include <signal.h>
#include <sys/syscall.h>

#include "runcheck.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

static char zeros[FILE_BYTES];

static void check_private(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file);
    EXPECT(!memcmp(mapped, file.bytes, FILE_BYTES));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    mapped[MIB] = file.bytes[MIB] ^= 1;
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    CHECK_COPY(mapped + 1, file.bytes + 1, MIB, FROM_HOST);
    CHECK_COPY(mapped + MIB, file.bytes + MIB, 1, FROM_HOST);
    CHECK_COPY(mapped, file.bytes, MIB, ON_DEVICE);
    CHECK_COPY(mapped + MIB + PAGE, file.bytes + MIB + PAGE, MIB, ON_DEVICE);
    MUST(mprotect(mapped, FILE_BYTES, PROT_READ));
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    MUST(madvise(mapped, FILE_BYTES, MADV_DONTNEED)); /* which discards the change */
    file.bytes[MIB] ^= 1;
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
}

static char *map_shared(const char *name)
{
    int fd = MUST_FD(open(name, O_RDWR));
    char *mapped = map(NULL, FILE_BYTES, READ_WRITE, MAP_SHARED, fd, 0);
    MUST(close(fd));
    return mapped;
}

static void check_shared(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *shared = map_shared("f"), *private = map_file(file);
    for (size_t turn = 0; turn < 6; turn++) {
        shared[turn % 2 * MIB] = file.bytes[turn % 2 * MIB] ^= 1;
        CHECK_COPY(turn % 3 ? shared : private, file.bytes, FILE_BYTES, ON_DEVICE);
    }
}

/* The other process stores to its mapping each time that it is told to, and syncs nothing. */
static void check_shared_by_other(void)
{
    struct file file = make_file("f", FILE_BYTES);
    int orders[2], answers[2];
    char byte;
    MUST(pipe(orders));
    MUST(pipe(answers));
    pid_t child = (pid_t)MUST(fork());
    if (!child) {
        MUST(close(orders[1]));
        for (char *shared = NULL; read(orders[0], &byte, 1) == 1;) {
            shared = shared ? shared : map_shared("f");
            shared[MIB] = byte;
            MUST(write(answers[1], &byte, 1));
        }
        _exit(0);
    }
    MUST(close(answers[1]));
    start_cuda(0);
    const char *mapped = map(NULL, FILE_BYTES, PROT_READ, MAP_SHARED, file.fd, 0);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    for (int turn = 0; turn < 3; turn++) {
        file.bytes[MIB]++;
        EXPECT(write(orders[1], file.bytes + MIB, 1) == 1 && read(answers[0], &byte, 1) == 1);
        CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
    }
    MUST(close(orders[1]));
    await_child(child);
}

static void check_unmapped_parts(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file), *hole = mapped + 2 * MIB;
    MUST(munmap(mapped, PAGE));
    CHECK_COPY(mapped + PAGE, file.bytes + PAGE, FILE_BYTES - PAGE, ON_DEVICE);
    MUST(munmap(mapped + FILE_BYTES - PAGE, 1));
    CHECK_COPY(mapped + PAGE, file.bytes + PAGE, FILE_BYTES - 2 * PAGE, ON_DEVICE);
    MUST(munmap(hole, MIB));
    EXPECT(madvise(hole, MIB, MADV_WILLNEED) && errno == ENOMEM);
    map(hole, MIB, READ_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0);
    memset(file.bytes + 2 * MIB, 0, MIB);
    CHECK_COPY(mapped + MIB, file.bytes + MIB, MIB, ON_DEVICE);
    CHECK_COPY(hole + MIB, file.bytes + 3 * MIB, MIB - PAGE, ON_DEVICE);
    CHECK_COPY(hole, zeros, MIB, FROM_HOST);
    CHECK_COPY(mapped + MIB, file.bytes + MIB, 2 * MIB + 1, FROM_HOST);
}

static void check_remapped(void)
{
    struct file file = make_file("f", FILE_BYTES), other = make_file("other", FILE_BYTES);
    char *mapped = map(NULL, MIB, PROT_READ, MAP_PRIVATE, file.fd, MIB), *place = map_file(other);
    EXPECT((mapped = mremap(mapped, MIB, 3 * MIB, MREMAP_MAYMOVE)) != MAP_FAILED);
    CHECK_COPY(mapped, file.bytes + MIB, 3 * MIB, ON_DEVICE);
    EXPECT(mremap(mapped, MIB, 2 * MIB, 0) == MAP_FAILED); /* its own next part is in the way */
    CHECK_COPY(mapped, file.bytes + MIB, 3 * MIB, ON_DEVICE);
    EXPECT(mremap(mapped, 3 * MIB, 2 * MIB, 0) == mapped);
    CHECK_COPY(mapped, file.bytes + MIB, 2 * MIB, ON_DEVICE);
    EXPECT(mremap(mapped + MIB, MIB, MIB, MREMAP_MAYMOVE | MREMAP_FIXED, place) == place);
    CHECK_COPY(place, file.bytes + 2 * MIB, MIB, ON_DEVICE);
    CHECK_COPY(place + MIB, other.bytes + MIB, MIB, ON_DEVICE);
    CHECK_COPY(mapped, file.bytes + MIB, MIB, ON_DEVICE);
}

static void check_fixed(void)
{
    struct file file = make_file("f", FILE_BYTES), other = make_file("other", FILE_BYTES);
    char *mapped = map_file(file);
    map(mapped + MIB, MIB, READ_WRITE, MAP_PRIVATE | MAP_FIXED, file.fd, 0);
    CHECK_COPY(mapped + MIB, file.bytes, MIB, ON_DEVICE);
    CHECK_COPY(mapped + 2 * MIB, file.bytes + 2 * MIB, MIB, ON_DEVICE);
    memcpy(file.bytes + MIB, file.bytes, MIB);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);
    map(mapped, FILE_BYTES, READ_WRITE, MAP_PRIVATE | MAP_FIXED, other.fd, 0);
    CHECK_COPY(mapped, other.bytes, FILE_BYTES, ON_DEVICE);
    map(mapped, FILE_BYTES, READ_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    CHECK_COPY(mapped, zeros, FILE_BYTES, FROM_HOST);
}

static void map_behind_libc(char *address, long flags, long fd, size_t offset)
{
    EXPECT(syscall(SYS_mmap, address, MIB, (long)PROT_READ, flags | MAP_FIXED, fd, offset) ==
           (long)address);
}

/* Each new mapping has exactly the range of the first. The lock keeps the first file open. */
static void check_raw_system_call(void)
{
    struct file file = make_file("f", FILE_BYTES), other = make_file("other", FILE_BYTES);
    char *mapped = map(NULL, MIB, PROT_READ, MAP_PRIVATE, file.fd, 0);
    MUST(fcntl(file.fd, F_SETLK, &(struct flock){.l_type = F_RDLCK}));
    CHECK_COPY(mapped, file.bytes, MIB, ON_DEVICE);
    map_behind_libc(mapped, MAP_PRIVATE, file.fd, 2 * MIB);
    CHECK_COPY(mapped, file.bytes + 2 * MIB, MIB, ON_DEVICE);
    map_behind_libc(mapped, MAP_PRIVATE, other.fd, 0);
    CHECK_COPY(mapped, other.bytes, MIB, ON_DEVICE);
    map_behind_libc(mapped, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_COPY(mapped, zeros, MIB, FROM_HOST);
    map_behind_libc(mapped, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK_COPY(mapped, zeros, MIB, FROM_HOST);
}

static char *guarded;

static void fill_on_demand(int signal)
{
    (void)signal;
    mprotect(guarded, MIB, READ_WRITE);
    guarded[0] ^= 1;
}

/* The program makes one part unreadable, so that its handler can change it on the first access. */
static void check_protected(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file);
    MUST(mprotect(mapped + MIB, MIB, PROT_READ));
    for (size_t at = 0; at < 3 * MIB; at += MIB)
        CHECK_COPY(mapped + at, file.bytes + at, MIB, ON_DEVICE);
    CHECK_COPY(mapped, file.bytes, FILE_BYTES, FROM_HOST);

    guarded = mapped + MIB;
    MUST(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = fill_on_demand}, NULL));
    MUST(mprotect(guarded, MIB, PROT_NONE));
    file.bytes[MIB] ^= 1;
    CHECK_COPY(guarded, file.bytes + MIB, MIB, FROM_HOST);
}

const struct test_case mapping_cases[] = {
    {"private", .run = check_private},
    {"shared", .run = check_shared},
    {"shared-by-other", check_shared_by_other, .without_cuda = true},
    {"unmapped-parts", .run = check_unmapped_parts},
    {"remapped", .run = check_remapped},
    {"fixed", .run = check_fixed},
    {"raw-system-call", .run = check_raw_system_call},
    {"protected", .run = check_protected},
    {0},
};
