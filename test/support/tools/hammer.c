/*
 * hammer MODE WORKERS STEPS: self-checking work in the current directory, by several processes.
 * A worker's number is its seed.
 */
#include <dirent.h>
#include <sys/wait.h>

#include "reducible.h"

#define FILE_LIMIT (3 * MIB)

/* Not a multiple of a page, so that neighbours share pages and chunks. */
#define STRIPE ((size_t)50001)
#define STRIPES_EACH 8

#define CHURN_FILES 128
#define CHURN_LIMIT (4 * CHUNK)

struct worker {
    size_t number, count, steps;
    uint64_t random;
    bool reducible; /* writes data that can be compressed or shared, and has it settled */
};

/* A file and what it should hold. The model is zero past `size`. */
struct modelled {
    int fd;
    size_t size;
    char *bytes;
};

struct path {
    char text[32];
};

static struct path name_of(const char *prefix, size_t number)
{
    struct path name;
    snprintf(name.text, sizeof name.text, "%s%zu", prefix, number);
    return name;
}

static struct modelled open_modelled(struct path name, size_t limit)
{
    int fd = MUST_FD(open(name.text, O_RDWR | O_CREAT | O_TRUNC, 0666));
    return (struct modelled){fd, 0, allocate(limit)};
}

static void extend(struct modelled *file, size_t end)
{
    if (end > file->size)
        file->size = end;
}

/* Often on a chunk's border, where sharing happens. */
static size_t pick_offset(struct worker *worker)
{
    size_t offset = random_below(&worker->random, FILE_LIMIT);
    return random_below(&worker->random, 2) ? offset : offset / CHUNK * CHUNK;
}

static void copy_range(struct modelled *to, size_t offset, const struct modelled *from,
                       size_t from_offset, size_t length)
{
    if (from_offset >= from->size)
        return;
    length = smaller(length, from->size - from_offset);
    off_t in = (off_t)from_offset, out = (off_t)offset;
    EXPECT((size_t)MUST(copy_file_range(from->fd, &in, to->fd, &out, length, 0)) == length);
    memcpy(to->bytes + offset, from->bytes + from_offset, length);
    extend(to, offset + length);
}

static void write_range(struct worker *worker, struct modelled *file, size_t offset, size_t length)
{
    if (worker->reducible)
        fill_reducible(&worker->random, file->bytes + offset, offset, length);
    else
        random_fill(&worker->random, file->bytes + offset, length);
    write_at(file->fd, file->bytes + offset, length, offset);
    extend(file, offset + length);
    if (worker->reducible && !random_below(&worker->random, 3))
        MUST(fsync(file->fd));
}

static void resize(struct modelled *file, size_t size)
{
    MUST(ftruncate(file->fd, (off_t)size));
    if (size < file->size)
        memset(file->bytes + size, 0, file->size - size);
    file->size = size;
}

static void check_and_close(struct modelled *file)
{
    /* Otherwise the page cache might answer in place of the device. */
    EXPECT(!posix_fadvise(file->fd, 0, 0, POSIX_FADV_DONTNEED));
    expect_bytes(file->fd, file->bytes, file->size, 0);
    MUST(close(file->fd));
    free(file->bytes);
}

static void change_or_read(struct worker *worker, struct modelled *file,
                           const struct modelled *other)
{
    size_t offset = pick_offset(worker);
    size_t scale = (size_t)16 << random_below(&worker->random, 17);
    size_t length = 1 + random_below(&worker->random, smaller(scale, FILE_LIMIT - offset));
    switch (random_below(&worker->random, 10)) {
    case 0:
        resize(file, offset);
        break;
    case 1:
        MUST(fallocate(file->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                       (off_t)length));
        memset(file->bytes + offset, 0, length);
        break;
    case 2:
        MUST(fallocate(file->fd, 0, (off_t)offset, (off_t)length));
        extend(file, offset + length);
        break;
    case 3:
        copy_range(file, offset, other, pick_offset(worker), length);
        break;
    case 4:
    case 5:
    case 6:
        write_range(worker, file, offset, length);
        break;
    default:
        offset = smaller(offset, file->size);
        expect_bytes(file->fd, file->bytes + offset, smaller(length, file->size - offset), offset);
    }
    EXPECT((size_t)stat_of(file->fd).st_size == file->size);
}

/* Each worker has two files of its own, which come to share chunks. */
static void run_files(struct worker *worker)
{
    struct modelled files[] = {open_modelled(name_of("a", worker->number), FILE_LIMIT),
                               open_modelled(name_of("b", worker->number), FILE_LIMIT)};
    for (size_t step = 0; step < worker->steps; step++)
        change_or_read(worker, &files[step % 2], &files[1 - step % 2]);
    for (size_t i = 0; i < ARRAY_LEN(files); i++)
        check_and_close(&files[i]);
}

/* Writes, truncates and deletes small files, so that cells of every size come and go. */
static void run_churn(struct worker *worker)
{
    struct modelled files[CHURN_FILES];
    size_t first = worker->number * CHURN_FILES;
    for (size_t i = 0; i < CHURN_FILES; i++)
        files[i] = open_modelled(name_of("c", first + i), CHURN_LIMIT);
    for (size_t step = 0; step < worker->steps; step++) {
        size_t i = random_below(&worker->random, CHURN_FILES);
        size_t offset = random_below(&worker->random, files[i].size);
        size_t length = 1 + random_below(&worker->random, CHURN_LIMIT - offset);
        switch (random_below(&worker->random, 5)) {
        case 0:
            MUST(unlink(name_of("c", first + i).text));
            check_and_close(&files[i]);
            files[i] = open_modelled(name_of("c", first + i), CHURN_LIMIT);
            break;
        case 1:
            resize(&files[i], offset);
            break;
        default:
            write_range(worker, &files[i], offset, length);
        }
    }
    for (size_t i = 0; i < CHURN_FILES; i++) {
        MUST(fsync(files[i].fd));
        check_and_close(&files[i]);
    }
}

/* All workers write one file, each to its own stripes. */
static void run_stripes(struct worker *worker)
{
    static char stripes[STRIPES_EACH][STRIPE];
    int writer = MUST_FD(open("striped", (worker->number % 2 ? O_RDWR : O_WRONLY) | O_CREAT, 0666));
    int reader = MUST_FD(open("striped", O_RDONLY));
    for (size_t step = 0; step < worker->steps; step++) {
        size_t index = step % STRIPES_EACH;
        size_t offset = (index * worker->count + worker->number) * STRIPE;
        if (step >= STRIPES_EACH)
            expect_bytes(reader, stripes[index], STRIPE, offset);
        random_fill(&worker->random, stripes[index], STRIPE);
        write_at(writer, stripes[index], STRIPE, offset);
        expect_bytes(reader, stripes[index], STRIPE, offset);
    }
}

/* One of few paths, up to three deep, so that workers collide. */
static struct path pick_path(struct worker *worker)
{
    struct path path = {"a/a/a"};
    for (size_t i = 0; i < 3; i++)
        path.text[2 * i] = (char)('a' + random_below(&worker->random, 3));
    path.text[1 + 2 * random_below(&worker->random, 3)] = '\0';
    return path;
}

static int write_and_read(const char *path)
{
    int fd = open(path, O_RDWR | O_CREAT, 0666);
    if (fd < 0)
        return -1;
    write_at(fd, "same", 4, 0);
    expect_bytes(fd, "same", 4, 0);
    return close(fd);
}

static int list(const char *path)
{
    DIR *dir = opendir(path);
    if (!dir)
        return -1;
    errno = 0;
    while (readdir(dir))
        continue;
    EXPECT(!errno);
    return closedir(dir);
}

static int change_names(struct worker *worker)
{
    struct path from = pick_path(worker), to = pick_path(worker);
    switch (random_below(&worker->random, 9)) {
    case 0:
    case 1:
        return mkdir(from.text, 0777);
    case 2:
        return rmdir(from.text);
    case 3:
        return unlink(from.text);
    case 4:
        return link(from.text, to.text);
    case 5:
        return rename(from.text, to.text);
    case 6:
        return renameat2(AT_FDCWD, from.text, AT_FDCWD, to.text, RENAME_EXCHANGE);
    case 7:
        return write_and_read(from.text);
    default:
        return list(from.text);
    }
}

/* Only the errors of losing a race are allowed. The caller checks the tree afterwards. */
static void run_names(struct worker *worker)
{
    for (size_t step = 0; step < worker->steps; step++)
        EXPECT(!change_names(worker) || errno == ENOENT || errno == EEXIST || errno == ENOTDIR ||
               errno == EISDIR || errno == ENOTEMPTY || errno == EINVAL || errno == EPERM);
}

static const struct mode {
    const char *name;
    void (*run)(struct worker *worker);
    bool reducible;
} modes[] = {
    {"files", run_files, false},     {"reducible", run_files, true}, {"churn", run_churn, true},
    {"stripes", run_stripes, false}, {"names", run_names, false},
};

static int run_workers(const struct mode *mode, size_t count, size_t steps)
{
    for (size_t number = 0; number < count; number++) {
        if (!MUST(fork())) {
            mode->run(&(struct worker){number, count, steps, number, mode->reducible});
            _exit(0);
        }
    }
    bool failed = false;
    for (int status; wait(&status) > 0;)
        failed |= status != 0;
    return failed;
}

int main(int argc, char **argv)
{
    for (size_t i = 0; argc == 4 && i < ARRAY_LEN(modes); i++)
        if (!strcmp(argv[1], modes[i].name))
            return run_workers(&modes[i], parse_size(argv[2]), parse_size(argv[3]));
    errx(2, "usage: hammer files|reducible|churn|stripes|names WORKERS STEPS");
}
