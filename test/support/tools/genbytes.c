/* genbytes SIZE [SEED]: prints SIZE bytes that look random, the same on every run. */
#include "tool.h"

int main(int argc, char **argv)
{
    static char block[MIB];
    if (argc < 2 || argc > 3)
        errx(2, "usage: genbytes SIZE [SEED]");
    uint64_t state = argc > 2 ? parse_size(argv[2]) : 1;
    setvbuf(stdout, NULL, _IONBF, 0);
    for (size_t left = parse_size(argv[1]); left;) {
        size_t length = smaller(left, sizeof block);
        random_fill(&state, block, length);
        if (fwrite(block, 1, length, stdout) != length)
            err(1, "write");
        left -= length;
    }
    return 0;
}
