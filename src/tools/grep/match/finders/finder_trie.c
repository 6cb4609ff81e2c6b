/* The finder for many plain strings. It walks the trie from each offset in turn. */
#include <errno.h>
#include <stdlib.h>

#include "tools/grep/match/finders/finder.h"

static int longest(struct finder *finder, size_t limit, struct match_span *span)
{
    struct program *program = finder->program;
    size_t at = span->start;
    uint32_t node = 0;
    bool found = false;
    do {
        if (program->trie.nodes[node].ends) {
            found = true;
            span->end = (uint32_t)at;
        }
        if (at == finder->length)
            break;
        uint32_t code = char_next(finder->text, finder->length, &at, program->alphabet.utf8);
        node = trie_child(&program->trie, node, alphabet_class(&program->alphabet, code));
    } while (node && at <= limit);
    int status = watch_count(&program->watch, at - span->start);
    return status ? status : found;
}

static int find(struct finder *finder, size_t from, struct match_span *span)
{
    size_t last = finder->program->spec.whole_lines ? 0 : finder->length;
    int found = 0;
    for (size_t at = from; !found && at <= last; at++) {
        span->start = (uint32_t)at;
        found = longest(finder, finder->length, span);
    }
    return found;
}

int finder_open_trie(struct program *program, struct finder **out)
{
    static const struct finder_ops ops = {.find = find, .shorten = longest};
    *out = malloc(sizeof **out);
    if (!*out)
        return -ENOMEM;
    **out = (struct finder){.ops = &ops, .program = program};
    return 0;
}
