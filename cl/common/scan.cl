/* Prefix sums and prefix maxima across a work-group of SCAN_ITEMS. */

#define SCAN_ROW 16U
#define SCAN_ITEMS (SCAN_ROW * SCAN_ROW)

struct scan_space {
    uint values[SCAN_ROW][SCAN_ROW + 1]; /* the last of a row is its total */
};

struct scanned {
    uint before; /* the sum or maximum over the items before this one */
    uint all;
};

enum scan_kind {
    SCAN_SUM,
    SCAN_MAX
};

INLINE uint scan_join(enum scan_kind kind, uint a, uint b)
{
    return kind == SCAN_SUM ? a + b : max(a, b);
}

/*
 * All items call this together, and it is a barrier for local memory. Calls may follow each other
 * directly: until its first barrier, an item touches only its own value.
 */
INLINE struct scanned scan_group(local struct scan_space *space, enum scan_kind kind, uint value)
{
    uint item = get_local_id(0), row = item / SCAN_ROW, column = item % SCAN_ROW;
    space->values[row][column] = value;
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < SCAN_ROW) {
        uint total = 0;
#pragma unroll 4 /* unrolled in full, the loops here take some 30 more registers */
        for (uint i = 0; i < SCAN_ROW; i++) {
            uint next = space->values[item][i];
            space->values[item][i] = total;
            total = scan_join(kind, total, next);
        }
        space->values[item][SCAN_ROW] = total;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    uint rows = 0;
#pragma unroll 2
    for (uint i = 0; i < row; i++)
        rows = scan_join(kind, rows, space->values[i][SCAN_ROW]);
    struct scanned result = {scan_join(kind, rows, space->values[row][column]), rows};
#pragma unroll 2
    for (uint i = row; i < SCAN_ROW; i++)
        result.all = scan_join(kind, result.all, space->values[i][SCAN_ROW]);
    return result;
}
