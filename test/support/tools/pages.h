/* For the programs that race in the page cache. */
#pragma once

#include <sys/mman.h>
#include <sys/wait.h>

#include "tool.h"

#define PAGE (4 * KIB)

static inline char *map_shared(int fd, size_t length, size_t offset)
{
    char *pages = mmap(NULL, length, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    EXPECT(pages != MAP_FAILED);
    return pages;
}

/* Both in the page cache and in the volume itself. */
static inline void expect_everywhere(const char *name, const char *wanted, size_t length,
                                     size_t offset)
{
    for (int flags = O_RDONLY, turn = 0; turn < 2; turn++, flags |= O_DIRECT) {
        int fd = MUST_FD(open(name, flags));
        expect_bytes(fd, wanted, length, offset);
        MUST(close(fd));
    }
}

static inline void await_children(void)
{
    for (int status; wait(&status) > 0;)
        EXPECT(status == 0);
}
