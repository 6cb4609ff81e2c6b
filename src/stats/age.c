#include "stats/age.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/base.h"

struct age_text age_format(uint64_t unix_time)
{
    static const struct {
        uint64_t seconds;
        char letter;
    } units[] = {{86400, 'd'}, {3600, 'h'}, {60, 'm'}, {1, 's'}};
    struct age_text age = {"never"};
    uint64_t seconds = sub_or_zero((uint64_t)time(NULL), unix_time);
    size_t i = 0;
    while (i + 1 < ARRAY_LEN(units) && seconds < units[i].seconds)
        i++;
    if (unix_time)
        snprintf(age.text, sizeof age.text, "%" PRIu64 "%c ago", seconds / units[i].seconds,
                 units[i].letter);
    return age;
}
