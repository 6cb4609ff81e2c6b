/*
 * mixcheck SEED STEPS: processes open a few files in the current directory with any flags and in
 * any order, and change them in every way. Each owns slots that share pages with the others' slots,
 * and holds them against its own model. Shared mappings are left out where they are refused.
 */
#include <signal.h>

#include <vramfs/vramfs.h>

#include "pages.h"

#define PROCESSES 4
#define FILES 3
#define SLOTS 8               /* of each process in each file */
#define SLOT (2 * PAGE + 520) /* so each holds a whole page, and shares two */
#define MODEL_BYTES (SLOT * SLOTS * PROCESSES)
#define FILE_BYTES (40 * MIB)

struct process {
    uint64_t seed;
    size_t number;
    char *model; /* of all files; shared with the parent */
    int source;  /* a file of its own */
    struct vramfs_memory *memory;
    int held[FILES]; /* descriptors that stay open for a while, or -1 */
};

/* A range of one of the process's slots, and new bytes for it. */
struct change {
    char name[16];
    size_t offset, length;
    char bytes[SLOT];
};

static size_t pick(struct process *process, size_t limit)
{
    return random_below(&process->seed, limit);
}

static int open_for_writing(struct process *process, const struct change *change)
{
    static const int extras[] = {0, 0, O_SYNC, O_NOATIME};
    int flags = (pick(process, 2) ? O_RDWR : O_WRONLY) | extras[pick(process, ARRAY_LEN(extras))];
    return MUST_FD(open(change->name, flags));
}

static void by_write(struct process *process, struct change *change, int fd)
{
    (void)process;
    write_at(fd, change->bytes, change->length, change->offset);
}

static void by_copy(struct process *process, struct change *change, int fd)
{
    write_at(process->source, change->bytes, change->length, 0);
    EXPECT((size_t)MUST(copy_file_range(process->source, &(off_t){0}, fd,
                                        &(off_t){(off_t)change->offset}, change->length, 0)) ==
           change->length);
}

static void by_hole(struct process *process, struct change *change, int fd)
{
    int mode = pick(process, 2) ? FALLOC_FL_PUNCH_HOLE : FALLOC_FL_ZERO_RANGE;
    memset(change->bytes, 0, change->length);
    MUST(fallocate(fd, mode | FALLOC_FL_KEEP_SIZE, (off_t)change->offset, (off_t)change->length));
}

static void by_library(struct process *process, struct change *change, int fd)
{
    memcpy(vramfs_memory_address(process->memory), change->bytes, change->length);
    struct vramfs_range range = {change->offset, 0, change->length};
    EXPECT(vramfs_write(fd, process->memory, &range, 1) == (int64_t)change->length);
}

/* Stores or reads into the mapping, in this process or in one that then exits or is killed. */
static void by_mapping(struct process *process, struct change *change, int fd)
{
    int mapped_fd = MUST_FD(open(change->name, O_RDWR | (pick(process, 4) ? 0 : O_DIRECT)));
    char *pages = mmap(NULL, MODEL_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, mapped_fd, 0);
    EXPECT(pages != MAP_FAILED || errno == ENODEV);
    MUST(close(mapped_fd));
    if (pages == MAP_FAILED) {
        by_write(process, change, fd);
        return;
    }
    size_t way = pick(process, 6);
    if (way == 0) {
        write_at(process->source, change->bytes, change->length, 0);
        read_at(process->source, pages + change->offset, change->length, 0);
    } else if (way > 2 || !MUST(fork())) {
        memcpy(pages + change->offset, change->bytes, change->length);
        if (way == 1)
            raise(SIGKILL);
        if (way == 2)
            _exit(0);
    } else {
        MUST(wait(NULL));
    }
    if (!pick(process, 4))
        MUST(msync(pages, MODEL_BYTES, MS_SYNC));
    MUST(munmap(pages, MODEL_BYTES));
}

/* What changes no byte, but may cost the file its pages. */
static void disturb(struct process *process, size_t file, const char *name)
{
    static const int flags[] = {O_RDONLY, O_WRONLY, O_RDWR, O_RDONLY | O_DIRECT, O_RDWR | O_DIRECT};
    int *held = &process->held[file], fd = MUST_FD(open(name, O_RDONLY));
    void *private;
    switch (pick(process, 5)) {
    case 0:
        MUST(truncate(name, (off_t)(FILE_BYTES + pick(process, 2) * PAGE)));
        break;
    case 1:
        EXPECT(!posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
        break;
    case 2:
        private
        = mmap(NULL, MODEL_BYTES, PROT_READ, MAP_PRIVATE, fd, 0);
        EXPECT(private != MAP_FAILED);
        (void)((volatile char *)private)[pick(process, MODEL_BYTES)];
        MUST(munmap(private, MODEL_BYTES));
        break;
    case 3:
        MUST(fsync(fd));
        break;
    default:
        EXPECT(*held < 0 || !close(*held));
        *held = pick(process, 3) ? -1 : MUST_FD(open(name, flags[pick(process, ARRAY_LEN(flags))]));
    }
    MUST(close(fd));
}

static void take_step(struct process *process)
{
    static void (*const ways[])(struct process *, struct change *, int) = {
        by_write, by_write, by_mapping, by_mapping, by_copy, by_hole, by_library};
    static struct change change;
    size_t file = pick(process, FILES);
    size_t slot = (pick(process, SLOTS) * PROCESSES + process->number) * SLOT;
    char *model = process->model + file * MODEL_BYTES;
    snprintf(change.name, sizeof change.name, "mixed%zu", file);
    if (!pick(process, 4))
        disturb(process, file, change.name);

    bool whole_page = !pick(process, 4);
    change.offset = whole_page ? round_up(slot, PAGE) : slot + pick(process, SLOT);
    change.length = whole_page ? PAGE : 1 + pick(process, slot + SLOT - change.offset);
    random_fill(&process->seed, change.bytes, change.length);
    int fd = open_for_writing(process, &change);
    ways[pick(process, ARRAY_LEN(ways))](process, &change, fd);
    MUST(close(fd));
    memcpy(model + change.offset, change.bytes, change.length);
    if (pick(process, 2))
        expect_everywhere(change.name, model + slot, SLOT, slot);
}

static void run_process(struct process process, size_t steps)
{
    process.source = MUST_FD(open(".", O_RDWR | O_TMPFILE, 0600));
    EXPECT(!vramfs_alloc_host(SLOT, &process.memory));
    memset(process.held, -1, sizeof process.held);
    while (steps--)
        take_step(&process);
    _exit(0);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: mixcheck SEED STEPS");
    char name[16], *model = mmap(NULL, FILES * MODEL_BYTES, PROT_READ | PROT_WRITE,
                                 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    EXPECT(model != MAP_FAILED);
    for (size_t file = 0; file < FILES; file++) {
        snprintf(name, sizeof name, "mixed%zu", file);
        int fd = MUST_FD(open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644));
        EXPECT(!ftruncate(fd, FILE_BYTES) && !close(fd));
    }
    for (size_t number = 0; number < PROCESSES; number++)
        if (!MUST(fork()))
            run_process(
                (struct process){parse_size(argv[1]) * PROCESSES + number, number, .model = model},
                parse_size(argv[2]));
    await_children();
    for (size_t file = 0; file < FILES; file++) {
        snprintf(name, sizeof name, "mixed%zu", file);
        expect_everywhere(name, model + file * MODEL_BYTES, MODEL_BYTES, 0);
    }
    return 0;
}
