/* pressure SIZE ROUNDS: fills that much memory, then checks and changes each page in each round. */
#include "../support/tools/tool.h"

#define PAGE_BYTES (4 * KIB)

static void fill_page(char *page, size_t index, size_t round)
{
    uint64_t state = (uint64_t)index << 32 | round;
    random_fill(&state, page, PAGE_BYTES);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        errx(2, "usage: pressure SIZE ROUNDS");
    size_t pages = parse_size(argv[1]) / PAGE_BYTES, rounds = parse_size(argv[2]);
    char *memory = allocate(pages * PAGE_BYTES), wanted[PAGE_BYTES];
    for (size_t i = 0; i < pages; i++)
        fill_page(memory + i * PAGE_BYTES, i, 0);
    for (size_t round = 0; round < rounds; round++) {
        for (size_t i = 0; i < pages; i++) {
            fill_page(wanted, i, round);
            if (memcmp(memory + i * PAGE_BYTES, wanted, PAGE_BYTES) != 0)
                errx(1, "page %zu is wrong in round %zu", i, round);
            fill_page(memory + i * PAGE_BYTES, i, round + 1);
        }
    }
    free(memory);
    return 0;
}
