#include "tools/grep/match/automata/alphabet.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_CLASSES UINT16_MAX
#define MAX_VISITS (1U << 22) /* a limit on the runs visited, over all sets */

uint32_t alphabet_run(const struct alphabet *alphabet, uint32_t code)
{
    uint32_t low = 0, high = alphabet->run_count + 1;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (alphabet->run_starts[middle] <= code)
            low = middle;
        else
            high = middle;
    }
    return low;
}

size_t alphabet_each_run(const struct alphabet *alphabet, const struct pattern *pattern,
                         uint32_t set, void (*visit)(uint32_t run, void *context), void *context)
{
    size_t length, visits = 0;
    const uint32_t *bounds = intern_get(&pattern->sets, set, &length);
    for (size_t i = 0; i < length; i += 2)
        for (uint32_t run = alphabet_run(alphabet, bounds[i]);
             alphabet->run_starts[run] < bounds[i + 1]; run++, visits++)
            visit(run, context);
    return visits;
}

/* Adds a set for each enum char_kind, and stores its number. The set of KIND_OTHER is empty. */
static int add_kind_sets(struct pattern *pattern, const struct matcher_spec *spec, int *numbers)
{
    struct buf sets[KIND_COUNT] = {0};
    charset_add(&sets[KIND_EDGE], (uint8_t)spec->line_end, (uint8_t)spec->line_end);
    if (spec->nul_ends_lines)
        charset_add(&sets[KIND_EDGE], 0, 0);
    bool unicode_words = pattern->utf8 && spec->syntax != MATCH_PERL;
    if (pattern->asks_for_words)
        charset_add_words(&sets[KIND_WORD], unicode_words);
    if (pattern->asks_for_words && unicode_words && !pattern->plain)
        for (uint32_t byte = ASCII_END; byte < BYTE_VALUES; byte++)
            if (char_is_word(byte, true))
                charset_add(&sets[KIND_STRAY_LETTER], STRAY_BYTES + byte, STRAY_BYTES + byte);
    int status = 0;
    for (int kind = 0; kind < KIND_COUNT; kind++)
        if ((numbers[kind] = pattern_add_set(pattern, &sets[kind])) < 0)
            status = -ENOMEM;
    return status;
}

/* Cuts the characters into runs, at both ends of every range of every set. */
static int cut_runs(struct alphabet *alphabet, const struct intern *sets)
{
    uint32_t end = alphabet->utf8 ? CHARS_END : BYTE_VALUES, top = 0;
    const uint32_t *bounds = BUF_ITEMS(&sets->words, uint32_t);
    size_t count = BUF_COUNT(&sets->words, uint32_t), most = min_u64(count, end) + 2;
    for (size_t i = 0; i < count; i++)
        top = (uint32_t)max_u64(top, bounds[i]);
    uint64_t *cuts = calloc(top / 64 + 1, sizeof *cuts);
    alphabet->run_starts = malloc(most * sizeof(uint32_t));
    alphabet->run_classes = calloc(most, sizeof(uint32_t));
    if (!cuts || !alphabet->run_starts || !alphabet->run_classes) {
        free(cuts);
        return -ENOMEM;
    }
    cuts[0] = 1;
    for (size_t i = 0; i < count; i++)
        cuts[bounds[i] / 64] |= (uint64_t)(bounds[i] < end) << bounds[i] % 64;
    for (uint32_t i = 0; i <= top / 64; i++)
        for (uint64_t bits = cuts[i]; bits; bits &= bits - 1)
            alphabet->run_starts[alphabet->run_count++] = i * 64 + (uint32_t)__builtin_ctzll(bits);
    alphabet->run_starts[alphabet->run_count] = end;
    free(cuts);
    return 0;
}

/* A class while it is being split. */
struct part {
    uint32_t split_by; /* the number of the last set that split this part, plus one */
    uint32_t inside;   /* the part that took the members of that set */
    uint32_t class_id; /* the final class plus one, or 0 until it is numbered */
    enum char_kind kind;
};

struct splitter {
    uint32_t *run_parts;
    struct buf parts;
    uint32_t set;
    enum char_kind kind; /* of that set, or KIND_OTHER */
};

static void split_run(uint32_t run, void *context)
{
    struct splitter *splitter = context;
    uint32_t index = splitter->run_parts[run];
    struct part *part = &BUF_ITEMS(&splitter->parts, struct part)[index];
    if (part->split_by != splitter->set + 1) {
        struct part inside = {.kind = splitter->kind == KIND_OTHER ? part->kind : splitter->kind};
        if (!BUF_PUSH(&splitter->parts, inside))
            return;
        part = &BUF_ITEMS(&splitter->parts, struct part)[index];
        part->split_by = splitter->set + 1;
        part->inside = (uint32_t)BUF_COUNT(&splitter->parts, struct part) - 1;
    }
    splitter->run_parts[run] = part->inside;
}

static int split(const struct alphabet *alphabet, const struct pattern *pattern,
                 const int *kind_sets, struct splitter *splitter, struct watch *watch)
{
    struct part all = {.kind = KIND_OTHER};
    int status = BUF_PUSH(&splitter->parts, all) ? 0 : -ENOMEM;
    size_t total = 0;
    for (uint32_t set = 0; !status && set < pattern->sets.count; set++) {
        splitter->set = set;
        splitter->kind = KIND_OTHER;
        for (enum char_kind kind = KIND_EDGE; kind < KIND_COUNT; kind++)
            if (kind_sets[kind] == (int)set)
                splitter->kind = kind;
        size_t visits = alphabet_each_run(alphabet, pattern, set, split_run, splitter);
        total += visits;
        status = total > MAX_VISITS ? -E2BIG : watch_count(watch, visits);
    }
    return splitter->parts.failed ? -ENOMEM : status;
}

/* Numbers the parts that are left by kind, and joins neighbouring runs of one class. */
static void number_classes(struct alphabet *alphabet, struct part *parts)
{
    for (enum char_kind kind = KIND_EDGE; kind < KIND_COUNT; kind++) {
        for (uint32_t run = 0; run < alphabet->run_count; run++) {
            struct part *part = &parts[alphabet->run_classes[run]];
            if (part->kind == kind && !part->class_id)
                part->class_id = kind == KIND_EDGE ? (alphabet->count = 1) : ++alphabet->count;
        }
        alphabet->kind_end[kind] = alphabet->count;
    }
    uint32_t kept = 0;
    for (uint32_t run = 0; run < alphabet->run_count; run++) {
        uint32_t class_id = parts[alphabet->run_classes[run]].class_id - 1;
        if (kept && alphabet->run_classes[kept - 1] == class_id)
            continue;
        alphabet->run_starts[kept] = alphabet->run_starts[run];
        alphabet->run_classes[kept++] = class_id;
    }
    alphabet->run_starts[kept] = alphabet->run_starts[alphabet->run_count];
    alphabet->run_count = kept;
    for (uint32_t code = 0; code < BYTE_VALUES; code++)
        alphabet->low[code] = alphabet->run_classes[alphabet_run(alphabet, code)];
}

int alphabet_build(struct alphabet *alphabet, struct pattern *pattern,
                   const struct matcher_spec *spec, struct watch *watch)
{
    *alphabet = (struct alphabet){.utf8 = pattern->utf8};
    int kind_sets[KIND_COUNT];
    int status = add_kind_sets(pattern, spec, kind_sets);
    if (!status)
        status = cut_runs(alphabet, &pattern->sets);
    struct splitter splitter = {.run_parts = alphabet->run_classes};
    if (!status)
        status = split(alphabet, pattern, kind_sets, &splitter, watch);
    if (!status)
        number_classes(alphabet, BUF_ITEMS(&splitter.parts, struct part));
    buf_free(&splitter.parts);
    return !status && alphabet->count > MAX_CLASSES ? -E2BIG : status;
}

void alphabet_free(struct alphabet *alphabet)
{
    free(alphabet->run_starts);
    free(alphabet->run_classes);
    *alphabet = (struct alphabet){0};
}
