/* From the counts of symbols to Huffman codes of limited width. Nothing here has a barrier. */

struct huffman_work {
    uint nodes[DEFLATE_FIRST_DISTANCE];
    ushort sorted[DEFLATE_FIRST_DISTANCE]; /* the symbols, from the rarest */
    uint of_width[DEFLATE_CODE_BITS + 1];
};

struct alphabet {
    local const uint *counts;
    local uchar *widths;
    uint size, widest;
    local struct huffman_work *work;
};

INLINE void huffman_sort(struct alphabet alphabet, struct work_split split)
{
    for (uint symbol = split.index; symbol < alphabet.size; symbol += split.count) {
        uint count = alphabet.counts[symbol], rank = 0;
#pragma unroll 4
        for (uint other = 0; other < alphabet.size; other++)
            rank += alphabet.counts[other] < count + (other < symbol);
        alphabet.work->sorted[rank] = symbol;
        alphabet.work->nodes[rank] = count;
        alphabet.widths[symbol] = 0;
    }
}

/*
 * Turns sorted weights into the depths of the tree's inner nodes, in place, by the method of Moffat
 * and Katajainen. Inner nodes arise in order of weight, so two queues serve instead of a heap.
 */
INLINE void huffman_join(local uint *nodes, uint leaves)
{
    uint leaf = 0, inner = 0;
    for (uint next = 0; next < leaves - 1; next++) {
        uint weight = 0;
        for (uint child = 0; child < 2; child++) {
            if (leaf < leaves && (inner == next || nodes[leaf] <= nodes[inner])) {
                weight += nodes[leaf++];
            } else {
                weight += nodes[inner];
                nodes[inner++] = next;
            }
        }
        nodes[next] = weight;
    }
    nodes[leaves - 2] = 0;
    for (uint i = leaves - 2; i > 0; i--)
        nodes[i - 1] = nodes[nodes[i - 1]] + 1;
}

/*
 * Counts the codes of each width, with none wider than `widest`. Each inner node splits a leaf in
 * two. A node that lies too deep splits the deepest leaf that may still be split instead, so the
 * code stays complete.
 */
INLINE void huffman_count_widths(local uint *of_width, local const uint *depths, uint leaves,
                                 uint widest)
{
    for (uint width = 0; width <= widest; width++)
        of_width[width] = width == 0;
    for (uint i = leaves - 1; i > 0; i--) {
        uint width = min(depths[i - 1], widest - 1);
        while (width && !of_width[width])
            width--;
        of_width[width]--;
        of_width[width + 1] += 2;
    }
}

/*
 * Run by one item, after huffman_sort(). At least two symbols get codes, as some decoders demand.
 */
INLINE void huffman_choose_widths(struct alphabet alphabet)
{
    local struct huffman_work *work = alphabet.work;
    uint first = 0;
    while (first < alphabet.size - 2 && !work->nodes[first])
        first++;
    huffman_join(work->nodes + first, alphabet.size - first);
    huffman_count_widths(work->of_width, work->nodes + first, alphabet.size - first,
                         alphabet.widest);
    for (uint width = alphabet.widest; width; width--)
        for (uint left = work->of_width[width]; left; left--)
            alphabet.widths[work->sorted[first++]] = width;
}

/*
 * Assigns the codes. Each is stored bit-reversed, ready to be written, with a 1 above it that marks
 * its width.
 */
INLINE void huffman_assign(struct alphabet alphabet, local ushort *codes, struct work_split split)
{
    for (uint symbol = split.index; symbol < alphabet.size; symbol += split.count) {
        uint width = alphabet.widths[symbol];
        codes[symbol] = 1U << width |
                        mirror_code(place_code(alphabet.widths, alphabet.size, width, symbol).code);
    }
}

INLINE uint code_width(uint code)
{
    return 31 - clz(code);
}
