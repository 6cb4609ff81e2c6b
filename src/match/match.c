#include "match/match.h"

#include <errno.h>
#include <string.h>

#include "match/fixed.h"
#include "util/size.h"

static int check_plain(const struct match_spec *spec, struct error *error)
{
    for (size_t i = 0; i < spec->length; i++) {
        char byte = spec->patterns[i];
        if (byte && strchr("\\.[*^$", byte))
            return error_set(error, -EINVAL,
                             "'%c' makes the pattern a regular expression, and only fixed strings "
                             "are supported; add -F to look for it as it is written",
                             byte);
    }
    return 0;
}

int match_compile(const struct match_spec *spec, struct automaton *automaton, struct error *error)
{
    *automaton = (struct automaton){0};
    int status = spec->fixed ? 0 : check_plain(spec, error);
    if (status)
        return status;
    status = fixed_compile(spec, automaton);
    if (status == -E2BIG)
        return error_set(error, status,
                         "the patterns need a table of more than %s; look for fewer at a time",
                         size_format(AUTOMATON_MAX_BYTES).text);
    return status ? error_no_memory(error) : 0;
}
