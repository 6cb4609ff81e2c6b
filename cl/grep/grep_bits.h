/*
 * Steps through a bit-parallel automaton (see grep_abi.h), for the kernels and the host alike. For
 * the host, whoever includes this defines global, local and INLINE.
 */

/* Reads a character, given as the positions that match it. */
INLINE uint64_t nfa_follow(struct grep_moves moves, local const struct grep_jump *jumps,
                           uint64_t state, uint64_t matching)
{
    uint64_t next = (state & moves.shift) << 1 | (state & moves.stay);
    for (uint32_t i = 0; i < moves.jump_count; i++)
        next |= state & jumps[i].from ? jumps[i].to : 0;
    bool starts = state <= GREP_SELECTED;
    if (matching)
        return (starts ? moves.first : next) & matching;
    bool matched = starts ? moves.matches_empty : (state & moves.last) != 0;
    return state != GREP_SKIPPING && matched != moves.invert ? GREP_SELECTED : GREP_PASSED;
}

/* The slow path, for UTF-8. It is not inlined, which keeps the unrolled loops short. */
static __attribute__((noinline)) uint64_t nfa_decode(local const struct grep_nfa *nfa,
                                                     global const uint64_t *classes, uint64_t state,
                                                     uint32_t byte)
{
    uint32_t symbol = nfa->symbols[byte];
    uint64_t number = (state & nfa->moves.node_bits) >> nfa->node_shift;
    state &= ~nfa->moves.node_bits;
    if (number && number <= nfa->node_count) {
        global const uint32_t *node = (global const uint32_t *)(classes + nfa->class_count) +
                                      (number - 1) * GREP_DECODER_WORDS;
        uint32_t continued = (byte & 0xc0) == 0x80 ? node[byte & 0x3f] : 0;
        for (uint32_t i = GREP_DECODER_BYTES; !continued && i < GREP_DECODER_WORDS && node[i]; i++)
            state = nfa_follow(nfa->moves, nfa->jumps, state, classes[node[i]]);
        symbol = continued ? continued : symbol;
    }
    if (symbol < GREP_NODE_UNIT)
        return nfa_follow(nfa->moves, nfa->jumps, state, classes[symbol]);
    number = symbol >> GREP_NODE_SHIFT;
    return state == GREP_SKIPPING ? state : state | number << nfa->node_shift;
}

/* `moves` is a copy of the automaton's, which a kernel keeps in registers. */
INLINE uint64_t nfa_advance(struct grep_moves moves, local const struct grep_nfa *nfa,
                            global const uint64_t *classes, uint64_t state, uint32_t byte)
{
    uint64_t matching = nfa->bytes[byte];
    if ((matching & GREP_NFA_DECODE) | (state & moves.node_bits))
        return nfa_decode(nfa, classes, state, byte);
    return nfa_follow(moves, nfa->jumps, state, matching);
}
