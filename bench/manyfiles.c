/*
 * manyfiles DIR COUNT BYTES make|look|remove: one step over COUNT files in one directory. It prints
 * the operations a second of each tenth of them.
 *
 * make creates, writes and closes each; look opens each, out of order, and checks its bytes.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"

#define MAX_BYTES 65536
#define PARTS 10
#define SHUFFLE 2654435761U /* a prime, so that multiplying by it visits every file */

static char contents[MAX_BYTES + PARTS], back[MAX_BYTES + 1];
static size_t bytes;

static int make(const char *name, uint64_t index)
{
    int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0644);
    if (fd < 0 || write(fd, contents + index % PARTS, bytes) != (ssize_t)bytes)
        return -1;
    return close(fd);
}

static int look(const char *name, uint64_t index)
{
    int fd = open(name, O_RDONLY);
    if (fd < 0)
        return -1;
    errno = EBADMSG;
    if (read(fd, back, bytes + 1) != (ssize_t)bytes ||
        memcmp(back, contents + index % PARTS, bytes) != 0)
        return -1;
    return close(fd);
}

static int remove_file(const char *name, uint64_t index)
{
    (void)index;
    return unlink(name);
}

int main(int argc, char *argv[])
{
    uint64_t count = argc == 5 ? strtoull(argv[2], NULL, 10) : 0, state = 1;
    bytes = count ? strtoul(argv[3], NULL, 10) : 0;
    if (count < PARTS || bytes > MAX_BYTES || chdir(argv[1])) {
        fputs("usage: manyfiles DIR COUNT BYTES make|look|remove\n", stderr);
        return 2;
    }
    int (*step)(const char *, uint64_t) = !strcmp(argv[4], "make")   ? make
                                          : !strcmp(argv[4], "look") ? look
                                                                     : remove_file;
    for (size_t i = 0; i < sizeof contents; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        contents[i] = (char)(state >> 56);
    }
    for (uint64_t part = 0; part < PARTS; part++) {
        uint64_t first = count * part / PARTS, end = count * (part + 1) / PARTS;
        uint64_t started = clock_now();
        for (uint64_t i = first; i < end; i++) {
            uint64_t index = step == look ? i * SHUFFLE % count : i;
            char name[32];
            snprintf(name, sizeof name, "file-%07u", (unsigned)index);
            if (step(name, index)) {
                perror(name);
                return 1;
            }
        }
        printf("%.0f\n", (double)(end - first) * (double)SECOND / (double)(clock_now() - started));
    }
    return 0;
}
