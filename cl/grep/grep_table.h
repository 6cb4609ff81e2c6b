/*
 * Steps through a large table (see grep_abi.h), for the kernels and the host alike. For the host,
 * whoever includes this defines uint, global, min() and INLINE.
 */

INLINE uint follow(global const struct grep_table *table, uint class_count, uint state,
                   uint class_id)
{
    global const uint *rows = (global const uint *)(table + 1);
    uint row_count = table->row_count;
    while (state >= row_count) {
        global const struct grep_edge *edge =
            (global const struct grep_edge *)(rows + row_count * class_count) + (state - row_count);
        uint classes = edge->classes, target = edge->target;
        state = edge->otherwise;
        if (class_id >= classes >> 16 && class_id < (classes & 0xffff))
            return target;
    }
    return rows[state * class_count + class_id];
}

/* The slow path, for edges and UTF-8. It is not inlined, which keeps the unrolled loops short. */
static __attribute__((noinline)) uint advance_slowly(global const struct grep_table *table,
                                                     uint class_count, uint state, uint byte,
                                                     uint symbol)
{
    uint number = min(state >> GREP_NODE_SHIFT, table->node_count);
    state = min(state & (GREP_NODE_UNIT - 1), table->row_count + table->edge_count - 1);
    if (number) {
        global const uint *node = (global const uint *)(table + 1) +
                                  table->row_count * class_count +
                                  table->edge_count * (sizeof(struct grep_edge) / sizeof(uint)) +
                                  (number - 1) * GREP_DECODER_WORDS;
        uint continued = (byte & 0xc0) == 0x80 ? node[byte & 0x3f] : 0;
        for (uint i = GREP_DECODER_BYTES; !continued && i < GREP_DECODER_WORDS && node[i]; i++)
            state = follow(table, class_count, state, node[i]);
        symbol = continued ? continued : symbol;
    }
    if (symbol < GREP_NODE_UNIT)
        return follow(table, class_count, state, symbol);
    return state == GREP_SKIPPING ? state : state + symbol;
}
