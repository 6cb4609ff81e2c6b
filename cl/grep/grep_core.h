/*
 * Runs a line automaton (see grep_abi.h) over tiles. Define SMALL_TABLE and include grep_table.h
 * before this file, or define BIT_PARALLEL too and include grep_bits.h.
 *
 * grep_bodies  gives each work-item an equal range of a tile. It takes the lines that follow a line
 *              end in its range, and reads on past the range to finish the last.
 * grep_heads   then runs each tile's head, from the state in which the tile before was left. Inside
 *              a line longer than a tile that state is a guess, which the host checks.
 * grep_list    writes out where the selected lines of chosen bodies are, in order.
 */

#ifdef BIT_PARALLEL

typedef ulong state_t;

struct automaton {
    local const struct grep_nfa *nfa;
    global const ulong *classes;
    struct grep_moves moves;
};

INLINE state_t advance(struct automaton a, state_t state, uint byte)
{
    return nfa_advance(a.moves, a.nfa, a.classes, state, byte);
}

/* The caller follows this with a barrier. */
INLINE struct automaton load_automaton(global uchar *scratch, local uint4 *shared,
                                       const struct grep_params *params)
{
    global const struct grep_nfa *nfa =
        (global const struct grep_nfa *)(scratch + params->job.input);
    for (uint i = get_local_id(0); i < sizeof *nfa / 16; i += get_local_size(0))
        shared[i] = ((global const uint4 *)nfa)[i];
    struct automaton a = {(local const struct grep_nfa *)shared, (global const ulong *)(nfa + 1),
                          nfa->moves};
    return a;
}

#else

typedef uint state_t;

struct automaton {
    local const uchar *small; /* the whole of a small table, or the symbols of a large one */
    global const struct grep_table *large;
    uint class_count, row_count;
};

INLINE state_t advance(struct automaton a, state_t state, uint byte)
{
    if (SMALL_TABLE)
        return (a.small + state * GREP_LOCAL_ROW_BYTES)[byte];
    uint symbol = ((local const uint *)a.small)[byte];
    if (state < a.row_count && symbol < GREP_NODE_UNIT)
        return ((global const uint *)(a.large + 1))[state * a.class_count + symbol];
    return advance_slowly(a.large, a.class_count, state, byte, symbol);
}

/* The caller follows this with a barrier. */
INLINE struct automaton load_automaton(global uchar *scratch, local uint4 *shared,
                                       const struct grep_params *params)
{
    global const uint4 *source = (global const uint4 *)(scratch + params->job.input);
    global const struct grep_table *large = (global const struct grep_table *)source;
    uint vectors = SMALL_TABLE ? params->state_count * 16 : GREP_SYMBOLS_BYTES / 16;
    for (uint i = get_local_id(0); i < vectors; i += get_local_size(0))
        shared[SMALL_TABLE ? i / 16 * (GREP_LOCAL_ROW_BYTES / 16) + i % 16 : i] = source[i];
    struct automaton a = {(local const uchar *)shared, large, params->class_count,
                          SMALL_TABLE ? 0 : large->row_count};
    return a;
}

#endif

struct tally {
    state_t state;
    uint selected;
    uint ends;
    uint nul; /* bit 7 of some byte is set once a NUL was read */
};

INLINE void run_byte(struct automaton a, bool count_ends, struct tally *t, uint byte)
{
    t->state = advance(a, t->state, byte);
    t->selected += t->state == GREP_SELECTED;
    if (count_ends)
        t->ends += t->state <= GREP_SELECTED;
}

INLINE void run_word(struct automaton a, bool count_ends, struct tally *t, uint word)
{
    t->nul |= (word - 0x01010101U) & ~word;
    run_byte(a, count_ends, t, word & 0xff);
    run_byte(a, count_ends, t, word >> 8 & 0xff);
    run_byte(a, count_ends, t, word >> 16 & 0xff);
    run_byte(a, count_ends, t, word >> 24);
}

INLINE void run_vector(struct automaton a, bool count_ends, struct tally *t, uint4 v)
{
    run_word(a, count_ends, t, v.x);
    run_word(a, count_ends, t, v.y);
    run_word(a, count_ends, t, v.z);
    run_word(a, count_ends, t, v.w);
}

/* Reads every byte from `at`, a multiple of 64, up to `end`. */
INLINE void run_range(struct automaton a, bool count_ends, struct tally *t, struct text text,
                      uint at, uint end)
{
    /* Neighbouring work-items are far apart, so each takes whole memory sectors at a time. */
    for (; at + 64 <= min(end, text.stored); at += 64) {
        global const uint4 *source = (global const uint4 *)(text.data + at);
        uint4 v0 = source[0], v1 = source[1], v2 = source[2], v3 = source[3];
        /* Not unrolled: that would save little, and make the first job wait for the compiler. */
#pragma unroll 1
        for (uint i = 0; i < 2; i++) {
            run_vector(a, count_ends, t, v0);
            run_vector(a, count_ends, t, v1);
            v0 = v2;
            v1 = v3;
        }
    }
#pragma unroll 1
    for (; at < end; at++) {
        uchar byte = text_byte(text, at);
        t->nul |= byte ? 0 : 0x80;
        run_byte(a, count_ends, t, byte);
    }
}

/* Advances over the four bytes of a word, but stays in the state in which a line ends. */
INLINE state_t finish_word(struct automaton a, state_t state, uint word)
{
#pragma unroll
    for (uint shift = 0; shift < 32; shift += 8) {
        state_t next = advance(a, state, word >> shift & 0xff);
        state = state <= GREP_SELECTED ? state : next;
    }
    return state;
}

/*
 * Reads from `*at`, a multiple of 16 inside the text, to the first line end or the end of the text.
 * Returns the state there, and leaves `*at` at most 16 bytes before that place.
 */
INLINE state_t finish_line(struct automaton a, state_t state, struct text text, uint *at)
{
    for (; *at + 16 <= text.length; *at += 16) {
        uint4 v = text_load(text, *at);
        state = advance(a, state, v.x & 0xff);
#pragma unroll
        for (uint shift = 8; shift < 32; shift += 8) {
            state_t next = advance(a, state, v.x >> shift & 0xff);
            state = state <= GREP_SELECTED ? state : next;
        }
        state = finish_word(a, state, v.y);
        state = finish_word(a, state, v.z);
        state = finish_word(a, state, v.w);
        if (state <= GREP_SELECTED)
            return state;
    }
#pragma unroll 1
    for (uint i = *at; i < text.length; i++) {
        state = advance(a, state, text_byte(text, i));
        if (state <= GREP_SELECTED)
            break;
    }
    return state;
}

INLINE bool ends_line(struct automaton a, uint byte)
{
    return advance(a, GREP_SKIPPING, byte) == GREP_PASSED;
}

/* One work-item's share of a body. `tally.state` is GREP_SKIPPING unless it ran into the tail. */
INLINE struct tally scan_range(struct automaton a, bool count_ends, struct text text, uint range)
{
    struct tally t = {GREP_SKIPPING, 0, 0, 0};
    uint at = min((range + 1) * GREP_RANGE_BYTES, text.length);
    if (count_ends || !SMALL_TABLE)
        run_range(a, true, &t, text, range * GREP_RANGE_BYTES, at);
    else
        run_range(a, false, &t, text, range * GREP_RANGE_BYTES, at);
    if (t.state != GREP_SKIPPING && at < text.length) {
        t.state = finish_line(a, t.state, text, &at);
        if (t.state <= GREP_SELECTED) {
            t.selected += (uint)t.state;
            t.state = GREP_SKIPPING;
        }
    }
    return t;
}

#define TOTALS 5 /* for each tile of a group: selected, line ends, NUL seen, state left (two) */

INLINE void scan_bodies(struct automaton a, const struct grep_params *params, struct text text,
                        local uint *totals)
{
    struct tally t = scan_range(a, params->count_lines, text, get_local_id(0) % GREP_RANGES);
    if (t.selected)
        atomic_add(&totals[0], t.selected);
    if (t.ends)
        atomic_add(&totals[1], t.ends);
    if (t.nul & 0x80808080U)
        atomic_or(&totals[2], GREP_HAS_NUL);
    if (t.state != GREP_SKIPPING) {
        atomic_xchg(&totals[3], (uint)t.state);
        atomic_xchg(&totals[4], (uint)((ulong)t.state >> 32));
    }
}

kernel void grep_bodies(KERNEL_ARGS, const struct grep_params params)
{
    local uint all_totals[GREP_GROUP_TILES * TOTALS];
    local uint *totals = all_totals + get_local_id(0) / GREP_RANGES * TOTALS;
    bool leader = get_local_id(0) % GREP_RANGES == 0;
    uint index = get_global_id(0) / GREP_RANGES;
    bool active = index < params.job.tile_count;

    struct automaton a = load_automaton(scratch, shared, &params);
    if (leader) {
        totals[0] = totals[1] = totals[2] = totals[4] = 0;
        totals[3] = GREP_SKIPPING;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (active) {
        struct tile tile = JOB_TILES(params.job)[index];
        scan_bodies(a, &params, TILE_TEXT(tile), totals);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (active && leader) {
        global struct grep_summary *summary =
            (global struct grep_summary *)(scratch + params.job.output) + index;
        ulong left = (ulong)totals[4] << 32 | totals[3];
        summary->counts = totals[0] << 16 | (totals[1] ? totals[1] - 1 : 0);
        summary->flags = totals[2] | (left != GREP_SKIPPING ? GREP_HAS_END : 0);
        /*
         * grep_heads overwrites `left` while the next tile's item needs it, so that reads a copy.
         */
        summary->left = left;
        ((global ulong *)(scratch + params.job.output + params.job.output_bytes))[index] = left;
    }
}

INLINE state_t guess_state(struct automaton a, state_t state, struct text before)
{
#pragma unroll 1
    for (uint at = CHUNK_BYTES - GREP_GUESS_BYTES; at < CHUNK_BYTES; at++)
        state = advance(a, state, text_byte(before, at));
    return state;
}

INLINE void scan_head(struct automaton a, state_t state, struct text text,
                      global struct grep_summary *summary)
{
    uint at = 0, flags = summary->flags & (GREP_HAS_END | GREP_HAS_NUL);
    summary->entered = state;
    state = finish_line(a, state, text, &at);
    if (!(flags & GREP_HAS_END)) {
        summary->left = state;
        summary->tail = 0;
        return;
    }
    uint tail = text.length;
    while (at < text.length - 1 && !ends_line(a, text_byte(text, at)))
        at++;
    while (tail > at + 1 && !ends_line(a, text_byte(text, tail - 1)))
        tail--;
    summary->tail = tail;
    summary->flags = flags | at << 16 | (state == GREP_SELECTED ? GREP_HEAD_SELECTED : 0);
}

kernel void grep_heads(KERNEL_ARGS, const struct grep_params params)
{
    struct automaton a = load_automaton(scratch, shared, &params);
    barrier(CLK_LOCAL_MEM_FENCE);
    uint index = get_global_id(0);
    if (index >= params.job.tile_count)
        return;
    struct tile tile = JOB_TILES(params.job)[index];
    if (tile.note == GREP_NOTE_NONE)
        return;
    global struct grep_summary *summary =
        (global struct grep_summary *)(scratch + params.job.output) + index;
    bool guess = tile.note == GREP_NOTE_GUESS;
    ulong given = guess || tile.note == GREP_NOTE_GIVEN ? summary->entered
                  : tile.note == GREP_NOTE_CARRIED      ? params.carried
                                                        : GREP_PASSED;
    if (tile.note == GREP_NOTE_AUTO && index) {
        given =
            ((global ulong *)(scratch + params.job.output + params.job.output_bytes))[index - 1];
        guess = given == GREP_SKIPPING;
        given = guess ? GREP_PASSED : given;
    }
    state_t state =
        (state_t)(params.bit_parallel ? given : min(given, (ulong)params.state_count - 1));
    if (guess && index) {
        struct tile before = JOB_TILES(params.job)[index - 1];
        state = guess_state(a, state, TILE_TEXT(before));
    }
    scan_head(a, state, TILE_TEXT(tile), summary);
}

/* The lines that scan_range() counted, written from `lines[next]` on. */
INLINE void list_range(struct automaton a, struct text text, uint range, uint ends,
                       global struct grep_line *lines, uint next, uint stop)
{
    state_t state = GREP_SKIPPING;
    uint start = 0;
    for (uint at = range * GREP_RANGE_BYTES; at < text.length && next < stop; at++) {
        state = advance(a, state, text_byte(text, at));
        if (state == GREP_SELECTED) {
            lines[next].span = start << 16 | at;
            lines[next++].before = ends - 1;
        }
        if (state <= GREP_SELECTED) {
            start = at + 1;
            ends++;
        }
    }
}

kernel void grep_list(KERNEL_ARGS, const struct grep_params params)
{
    local uint selected[GREP_RANGES], ends[GREP_RANGES];
    struct tile tile = JOB_TILES(params.job)[get_group_id(0)];
    struct text text = TILE_TEXT(tile);
    uint range = get_local_id(0);
    bool wanted = tile.note != GREP_NOTE_NONE;
    struct automaton a = {0};

    if (wanted)
        a = load_automaton(scratch, shared, &params);
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wanted) {
        struct tally t = scan_range(a, true, text, range);
        selected[range] = t.selected;
        ends[range] = t.ends;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (wanted && selected[range]) {
        uint first = tile.note, ends_before = 0;
        for (uint i = 0; i < range; i++) {
            first += selected[i];
            ends_before += ends[i];
        }
        uint room = params.job.output_bytes / sizeof(struct grep_line);
        list_range(a, text, range, ends_before,
                   (global struct grep_line *)(scratch + params.job.output), first,
                   min(first + selected[range], room));
    }
}
