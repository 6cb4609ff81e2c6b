/*
 * Scatters small writes from scratch, or gathers small reads into it. Each work-group copies one
 * piece.
 */

kernel void move_pieces(KERNEL_ARGS, const struct move_params params)
{
    struct move_piece piece = params.pieces[get_group_id(0) % MOVE_PIECES];
    uint length = piece.slab_length & 0xffffff;
    uint first = get_local_id(0), step = get_local_size(0);
    global uchar *place = SLAB(piece.slab_length >> 24) + piece.offset;

    if (piece.scratch == MOVE_ZEROS) {
        for (uint i = first; i < length; i += step)
            place[i] = 0;
        return;
    }
    global uchar *to = params.to_slabs ? place : scratch + piece.scratch;
    global const uchar *from = params.to_slabs ? scratch + piece.scratch : place;
    uint vectors = (piece.offset | piece.scratch) % 16 ? 0 : length / 16;
    for (uint i = first; i < vectors; i += step)
        ((global uint4 *)to)[i] = ((global const uint4 *)from)[i];
    for (uint i = vectors * 16 + first; i < length; i += step)
        to[i] = from[i];
}
