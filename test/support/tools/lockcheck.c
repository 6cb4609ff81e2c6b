/* lockcheck FILE: checks that record locks, open-file locks and flock exclude and let go. */
#include <sys/file.h>
#include <sys/wait.h>

#include "tool.h"

static struct flock range(short type, off_t start, off_t length)
{
    return (struct flock){.l_type = type, .l_start = start, .l_len = length};
}

static bool try_lock(int fd, int command, struct flock lock)
{
    int status = fcntl(fd, command, &lock);
    EXPECT(!status || errno == EAGAIN);
    return !status;
}

static void check_record_locks(int fd)
{
    int status;
    EXPECT(try_lock(fd, F_SETLK, range(F_WRLCK, 0, 10)));
    if (!MUST(fork())) {
        struct flock holder = range(F_RDLCK, 5, 1);
        MUST(fcntl(fd, F_GETLK, &holder));
        EXPECT(holder.l_type == F_WRLCK && holder.l_pid == getppid());
        EXPECT(!try_lock(fd, F_SETLK, range(F_RDLCK, 9, 2)));
        EXPECT(try_lock(fd, F_SETLK, range(F_WRLCK, 10, 10)));
        _exit(0);
    }
    MUST(wait(&status));
    EXPECT(status == 0);
    EXPECT(try_lock(fd, F_SETLK, range(F_WRLCK, 10, 10)));
}

static void check_open_file_locks(const char *path, int other)
{
    /* Closing any descriptor ends this process's record locks. */
    EXPECT(!try_lock(other, F_OFD_SETLK, range(F_RDLCK, 0, 1)));
    MUST(close(MUST_FD(open(path, O_RDONLY))));

    int fd = MUST_FD(open(path, O_RDWR));
    EXPECT(try_lock(fd, F_OFD_SETLK, range(F_RDLCK, 0, 0)));
    EXPECT(try_lock(other, F_OFD_SETLK, range(F_RDLCK, 0, 0)));
    EXPECT(!try_lock(other, F_OFD_SETLK, range(F_WRLCK, 0, 0)));
    MUST(close(fd));
    EXPECT(try_lock(other, F_OFD_SETLK, range(F_WRLCK, 0, 0)));
}

static void check_flock(const char *path, int other)
{
    int fd = MUST_FD(open(path, O_RDONLY));
    MUST(flock(fd, LOCK_EX));
    EXPECT(flock(other, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK);
    MUST(close(fd));
    MUST(flock(other, LOCK_EX | LOCK_NB));
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: lockcheck FILE");
    int fd = MUST_FD(open(argv[1], O_RDWR | O_CREAT, 0666));
    check_record_locks(fd);
    check_open_file_locks(argv[1], fd);
    check_flock(argv[1], fd);
    return 0;
}
