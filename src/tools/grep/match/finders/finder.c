/* The rules by which GNU grep picks among matches, for -w, -x and -o. */
#include "tools/grep/match/finders/finder.h"

#include <errno.h>
#include <stdlib.h>

int finder_open(struct program *program, struct finder **out)
{
    return program->pattern.root ? finder_open_dfa(program, out) : finder_open_trie(program, out);
}

void finder_free(struct finder *finder)
{
    if (finder && finder->ops->release)
        finder->ops->release(finder);
    free(finder);
}

static bool word_before(const struct finder *finder, size_t at)
{
    bool utf8 = finder->program->pattern.utf8;
    if (!at)
        return false;
    /* The library may match inside a character; then that character counts. */
    for (size_t back = 1; utf8 && back < UTF8_MAX_BYTES && back <= at; back++) {
        uint32_t code;
        if (utf8_decode(finder->text + at - back, finder->length - at + back, &code) > back)
            return char_is_word(code, utf8);
    }
    return char_is_word(char_before(finder->text, &at, utf8), utf8);
}

static bool word_after(const struct finder *finder, size_t at)
{
    bool utf8 = finder->program->pattern.utf8;
    return at < finder->length &&
           char_is_word(char_next(finder->text, finder->length, &at, utf8), utf8);
}

/*
 * For -w: tries ever shorter matches until one is not followed by a word character. This copies two
 * quirks of GNU grep for regular expressions: it cuts `from` more bytes than it means to, and it
 * takes an empty match only when its own matcher selects the line.
 */
static int end_at_word(struct finder *finder, size_t from, bool selecting, struct match_span *span)
{
    bool as_strings = finder->program->pattern.as_strings;
    bool take_empty = !finder->ops->is_library && (as_strings || selecting);
    size_t cut = as_strings ? 1 : from + 1;
    while (word_after(finder, span->end)) {
        if (span->end < span->start + cut)
            return 0;
        int found = finder->ops->shorten(finder, span->end - cut, span);
        if (found <= 0)
            return found;
        if (span->end == span->start && !take_empty)
            return 0;
    }
    return 1;
}

static int next_in_part(struct finder *finder, size_t from, bool selecting, struct match_span *span)
{
    const struct matcher_spec *spec = &finder->program->spec;
    if (spec->syntax == MATCH_PERL && finder->ops->is_library) /* -w and -x are in its pattern */
        return finder->ops->find(finder, from, span);
    for (size_t at = from; at <= finder->length; at = span->start + 1) {
        int found = finder->ops->find(finder, at, span);
        if (found > 0 && spec->whole_lines && selecting)
            return !span->start && span->end == finder->length;
        if (found <= 0 || !spec->words)
            return found;
        /* For strings, GNU grep does not look back past the last match. */
        bool unseen = finder->program->pattern.as_strings && span->start == from;
        if ((unseen || !word_before(finder, span->start)) &&
            (found = end_at_word(finder, from, selecting, span)))
            return found;
    }
    return 0;
}

static int next_match(struct finder *finder, size_t from, bool selecting, struct match_span *best)
{
    bool any = false;
    for (finder->part = 0; finder->part <= finder->more_parts && !(any && selecting);
         finder->part++) {
        struct match_span span;
        int found = next_in_part(finder, from, selecting, &span);
        if (found < 0)
            return found;
        if (found && (!any || span.start < best->start ||
                      (span.start == best->start && span.end > best->end)))
            *best = span;
        any = any || found;
    }
    return any;
}

static int add_spans(struct finder *finder, struct match_line *line, struct buf *spans)
{
    for (size_t from = 0; from < finder->length;) {
        struct match_span span;
        int found = next_match(finder, from, false, &span);
        if (found <= 0)
            return found;
        from = max_u64(span.end, span.start + 1);
        if (span.end == span.start)
            continue;
        if (BUF_COUNT(spans, struct match_span) == MATCHER_MAX_SPANS)
            return -EOVERFLOW;
        if (!BUF_PUSH(spans, span))
            return -ENOMEM;
        line->span_count++;
    }
    return 0;
}

int finder_examine(struct finder *finder, struct match_line *line, bool decided, struct buf *spans)
{
    const struct matcher_spec *spec = &finder->program->spec;
    line->first_span = BUF_COUNT(spans, struct match_span);
    line->span_count = 0;
    if (decided && line->selected == spec->invert)
        return 0;
    finder->text = line->length ? line->text : "";
    finder->length = line->length;
    int status = finder->ops->begin ? finder->ops->begin(finder) : 0;
    if (status)
        return status;
    int found = decided ? 1 : next_match(finder, 0, true, &(struct match_span){0});
    if (found < 0)
        return found;
    line->selected = found != spec->invert;
    return found && spec->want_spans ? add_spans(finder, line, spans) : 0;
}
