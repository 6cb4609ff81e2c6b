/*
 * Makes the output of an LZ77 format, called the contents, in *rounds*. Each byte of a round has a
 * *link*: the offset in the contents of the byte that it copies, or ~ its value.
 */

#define LINK_ITEMS 256U
#define ITEM_BYTES 7U /* that each item makes in a round; odd, so items use different banks */
#define ROUND (LINK_ITEMS * ITEM_BYTES)

/*
 * Links always lead backwards, so the loop ends. An item follows all its links together, so that
 * the latencies overlap.
 */
INLINE void follow_links(local const int *all, global uchar *contents, int first, uint end)
{
    int links[ITEM_BYTES];
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++) {
        uint at = first + i * LINK_ITEMS + get_local_id(0);
        links[i] = at < end ? at : ~0;
    }
    for (bool more = true; more;) {
        more = false;
#pragma unroll
        for (uint i = 0; i < ITEM_BYTES; i++) {
            if (links[i] >= first)
                links[i] = all[links[i] - first];
            more |= links[i] >= first;
        }
    }
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++)
        links[i] = links[i] < 0 ? ~links[i] : contents[links[i]];
#pragma unroll
    for (uint i = 0; i < ITEM_BYTES; i++) {
        uint at = first + i * LINK_ITEMS + get_local_id(0);
        if (at < end)
            contents[at] = links[i];
    }
}
