/* Nodes are made from the last byte back and shared where equal, which leaves the fewest. */
#include "tools/grep/match/automata/decoder.h"

#include <errno.h>
#include <string.h>

#include "grep/grep_abi.h"

#define SURROGATES 0xd800U
#define SURROGATES_END 0xe000U

/* The first bytes of a character. */
struct prefix {
    uint32_t code;     /* the lowest code point that starts with these bytes */
    uint32_t smallest; /* the lowest code point that needs a sequence of this length */
    uint32_t read, missing;
    /* The classes of these bytes, in case they turn out to be stray. */
    uint32_t strays[GREP_DECODER_STRAYS];
};

static uint32_t prefix_end(const struct prefix *prefix)
{
    return prefix->code + (1U << 6 * prefix->missing);
}

static bool is_hopeless(const struct prefix *prefix)
{
    return prefix_end(prefix) <= prefix->smallest || prefix->code >= STRAY_BYTES ||
           (prefix->code >= SURROGATES && prefix_end(prefix) <= SURROGATES_END);
}

/*
 * Adds the node for a prefix, and returns its symbol or a negative errno. `*run` is a cursor in the
 * alphabet's runs: it must be at or before the prefix's run, and is advanced.
 */
static int add_node(struct decoder *decoder, const struct alphabet *alphabet,
                    const struct prefix *prefix, uint32_t *run)
{
    uint32_t node[GREP_DECODER_WORDS] = {0}, same_until = 0, last_stray = 0;
    memcpy(node + GREP_DECODER_BYTES, prefix->strays, sizeof prefix->strays);
    for (uint32_t i = 0; i < GREP_DECODER_BYTES; i++) {
        struct prefix longer = *prefix;
        longer.code += i << 6 * --longer.missing;
        if (is_hopeless(&longer))
            continue;
        while (alphabet->run_starts[*run + 1] <= longer.code)
            ++*run;
        if (!longer.missing) {
            node[i] = alphabet->run_classes[*run];
            continue;
        }
        uint32_t stray = alphabet_class(alphabet, STRAY_BYTES + ASCII_END + i);
        longer.strays[longer.read++] = stray;
        if (prefix_end(&longer) <= same_until && stray == last_stray) {
            node[i] = node[i - 1];
            continue;
        }
        same_until = alphabet->run_starts[*run + 1];
        last_stray = stray;
        int symbol = add_node(decoder, alphabet, &longer, run);
        if (symbol < 0)
            return symbol;
        node[i] = (uint32_t)symbol;
    }
    int number = intern_add(&decoder->nodes, node, GREP_DECODER_WORDS);
    if (number < 0)
        return number;
    return number + 1 < (int)GREP_DECODER_NODES ? (number + 1) << GREP_NODE_SHIFT : -E2BIG;
}

int decoder_build(struct decoder *decoder, const struct alphabet *alphabet)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    *decoder = (struct decoder){.class_count = alphabet->count};
    memcpy(decoder->symbols, alphabet->low, sizeof decoder->symbols);
    uint32_t run = alphabet_run(alphabet, ASCII_END);
    /*
     * No nodes are needed if all non-ASCII characters share the class of the stray bytes. No set of
     * the pattern holds that class, so reading it once for each byte of a character changes
     * nothing.
     */
    if (!alphabet->utf8 || run == alphabet->run_count - 1)
        return 0;
    for (uint32_t byte = ASCII_END; byte < BYTE_VALUES; byte++) {
        uint32_t stray = decoder->symbols[byte] = alphabet_class(alphabet, STRAY_BYTES + byte);
        if (byte < 0xc2 || byte > 0xf4)
            continue;
        uint32_t missing = byte >= 0xf0 ? 3 : byte >= 0xe0 ? 2 : 1;
        struct prefix prefix = {
            (byte & 0x3fU >> missing) << 6 * missing, smallest[missing], 1, missing, {stray}};
        int symbol = add_node(decoder, alphabet, &prefix, &run);
        if (symbol < 0)
            return symbol;
        decoder->symbols[byte] = (uint32_t)symbol;
    }
    return 0;
}

void decoder_free(struct decoder *decoder)
{
    intern_free(&decoder->nodes);
}
