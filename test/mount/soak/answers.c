/* Reading what jobs and vramctl say. */
#include "soak.h"

struct text read_and_close(int fd)
{
    struct text all = {""};
    char part[sizeof all.text];
    size_t kept = 0;
    for (size_t length; (length = (size_t)MUST(read(fd, part, sizeof part)));) {
        length = smaller(length, sizeof all.text - 1 - kept);
        memcpy(all.text + kept, part, length);
        kept += length;
    }
    MUST(close(fd));
    return all;
}

void expect_full(const char *message)
{
    if (!strstr(message, "volume full") && !strstr(message, strerror(ENOSPC)))
        errx(1, "%s", message);
}
