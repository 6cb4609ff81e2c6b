/*
 * Writes the sequences section of a block.
 *
 * The matches wait at the end of the frame's room, the first one highest. None is stored in more
 * bytes than it covers, so they fit beside the literals. Sequences are written from the last to the
 * first, so the bitstream grows into the room of those that it has used.
 */

struct stored_match {
    ushort start, length, distance;
};

struct match_stack {
    global struct stored_match *top; /* the first match lies just below */
    uint count;
};

/* The three fields. They are arrays only for loops that are unrolled. */
struct sequence {
    uint values[FIELDS], codes[FIELDS];
    uint start, end; /* of the match */
};

struct sequences_space {
    struct fse_encoder fields[FIELDS];
    uint steps[FIELDS][ZSTD_GROUP_SIZE + 1]; /* padded into different banks */
    ushort state_bits[FIELDS][ZSTD_GROUP_SIZE + 2];
    uint last_states[FIELDS];
};

INLINE uint code_of(uint field, uint value)
{
    if (field == OFFSET)
        return high_bit(value);
    uint code = min(value - code_base(field, 0), direct_codes(field));
    while (code_base(field, code + 1) <= value)
        code++;
    return code;
}

INLINE struct sequence sequence_at(struct match_stack stack, uint index)
{
    global const struct stored_match *match = stack.top - 1 - index;
    struct sequence sequence = {.start = match->start, .end = match->start + match->length};
    sequence.values[LITERAL_LENGTH] = match->start - (index ? match[1].start + match[1].length : 0);
    sequence.values[OFFSET] = match->distance + REPEAT_CODES;
    sequence.values[MATCH_LENGTH] = match->length;
    UNROLL
    for (uint field = 0; field < FIELDS; field++)
        sequence.codes[field] = code_of(field, sequence.values[field]);
    return sequence;
}

/* Run by one item for each field, once its symbols are counted. */
INLINE void plan_field(local struct fse_encoder *encoder, uint field, uint count)
{
    uint at = 0;
    fse_normalize(encoder, count, clamp(high_bit(count), 8U, field_most_log(field) + 2) - 2);
    fse_build(encoder);
    fse_describe(encoder, &at);
}

/* Run by one item for each field. `*state` is 0 before the block's last sequence. */
INLINE void encode_states(local struct sequences_space *space, uint field, uint count, uint *state)
{
    local const struct fse_encoder *encoder = &space->fields[field];
    uint first = !*state;
    if (first) {
        *state = fse_start(encoder, space->steps[field][0]);
        space->state_bits[field][0] = 1;
    }
    uint step = space->steps[field][first];
    for (uint i = first; i < count; i++) {
        uint next = space->steps[field][i + 1];
        space->state_bits[field][i] = fse_encode(encoder, state, step);
        step = next;
    }
    space->last_states[field] = *state;
}

INLINE void put_extra_bits(struct bit_run *run, struct sequence sequence, uint field)
{
    uint code = sequence.codes[field];
    run_put(run, sequence.values[field] - code_base(field, code), code_extra_bits(field, code));
}

INLINE void put_sequence(struct bit_run run, local const struct sequences_space *space,
                         struct sequence sequence, bool ends_stream)
{
    uint item = get_local_id(0);
    run_put_marked(&run, space->state_bits[OFFSET][item]);
    run_put_marked(&run, space->state_bits[MATCH_LENGTH][item]);
    run_put_marked(&run, space->state_bits[LITERAL_LENGTH][item]);
    put_extra_bits(&run, sequence, LITERAL_LENGTH);
    put_extra_bits(&run, sequence, MATCH_LENGTH);
    put_extra_bits(&run, sequence, OFFSET);
    if (ends_stream) {
        run_put_marked(&run, space->last_states[MATCH_LENGTH]);
        run_put_marked(&run, space->last_states[OFFSET]);
        run_put_marked(&run, space->last_states[LITERAL_LENGTH]);
        run_put(&run, 1, 1);
    }
    run_end(run);
}

/*
 * All items call this together. Writes the last sequences of the stack from bit `*at` on, and
 * removes them. Returns false if that would overwrite the others.
 */
INLINE bool put_batch(local struct sequences_space *space, local struct scan_space *scan,
                      struct match_stack *stack, global uchar *frame, uint *at, uint *state)
{
    uint item = get_local_id(0), count = min(stack->count, ZSTD_GROUP_SIZE), bits = 0;
    bool ends_stream = item + 1 == stack->count;
    struct sequence sequence = {0};
    if (item < count)
        sequence = sequence_at(*stack, stack->count - 1 - item);
    UNROLL
    for (uint field = 0; field < FIELDS; field++)
        space->steps[field][item] =
            item < count ? fse_step_of(&space->fields[field], sequence.codes[field]) : 0;
    stack->count -= count;
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
    if (item < FIELDS && count)
        encode_states(space, item, count, state);
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < count) {
        bits = ends_stream;
        UNROLL
        for (uint field = 0; field < FIELDS; field++)
            bits += high_bit(space->state_bits[field][item]) +
                    code_extra_bits(field, sequence.codes[field]) +
                    (ends_stream ? space->fields[field].distribution.log : 0);
    }
    struct scanned summed = scan_group(scan, SCAN_SUM, bits);
    uint end = *at + summed.all;
    bool fits = frame + (end + 31) / 32 * 4 <= (global uchar *)(stack->top - stack->count);
    clear_bytes(frame, (*at + 7) / 8, fits ? (end + 7) / 8 : 0);
    barrier(CLK_GLOBAL_MEM_FENCE);
    if (fits && item < count)
        put_sequence(run_begin(frame, *at + summed.before), space, sequence, ends_stream);
    *at = end;
    return fits;
}

/* All items call this together. Returns where the section ends, or 0 if it does not fit. */
INLINE uint put_sequences(local struct sequences_space *space, local struct scan_space *scan,
                          struct match_stack stack, global uchar *frame, uint start)
{
    uint count = stack.count, count_bytes = count < 128 ? 1 : 2;
    uint at = start + count_bytes + !!count, modes = 0, state = 0;
    for (uint field = 0; count && field < FIELDS; field++) {
        at += space->fields[field].description.size;
        modes |= (space->fields[field].distribution.log ? MODE_FSE : MODE_RLE) << (6 - 2 * field);
    }
    at *= 8;
    bool fits;
    do
        fits = put_batch(space, scan, &stack, frame, &at, &state);
    while (fits && stack.count);
    barrier(CLK_GLOBAL_MEM_FENCE);

    /* The header comes last, because matches may have lain in its place. */
    if (fits && get_local_id(0) == 0) {
        put_number(frame, start, count < 128 ? count : (128 + count / 256) | count % 256 << 8,
                   count_bytes);
        put_number(frame, start + count_bytes, modes, !!count);
    }
    start += count_bytes + 1;
    for (uint field = 0; fits && count && field < FIELDS; field++)
        start = put_description(frame, start, &space->fields[field].description);
    barrier(CLK_GLOBAL_MEM_FENCE);
    return fits ? (at + 7) / 8 : 0;
}
