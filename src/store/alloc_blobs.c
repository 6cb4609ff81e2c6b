/* The pages of the log of blobs. A page is free once no blob lies in it. */
#include "store/alloc.h"

struct device_blob blob_at(uint64_t head, uint64_t tail_chunk, uint32_t bytes)
{
    uint32_t head_bytes = (uint32_t)min_u64(bytes, CHUNK_BYTES - head % CHUNK_BYTES);
    return (struct device_blob){
        head,
        device_address_on(head_bytes < bytes ? tail_chunk * CHUNK_BYTES : 0, device_card_of(head)),
        head_bytes, bytes - head_bytes};
}

static void take_piece(struct alloc *alloc, uint64_t address, uint32_t bytes)
{
    uint32_t *taken = &alloc->blob_bytes[alloc_chunk_of(address)], capacity = blob_capacity(bytes);
    alloc->blob_pages += bytes && !*taken;
    *taken += capacity;
    alloc->all_blob_bytes += capacity;
    alloc->used_bytes += capacity;
}

static void give_piece(struct alloc *alloc, uint64_t address, uint32_t bytes)
{
    uint32_t *taken = &alloc->blob_bytes[alloc_chunk_of(address)], capacity = blob_capacity(bytes);
    *taken -= capacity;
    alloc->all_blob_bytes -= capacity;
    alloc->used_bytes -= capacity;
    if (bytes && !*taken) {
        alloc->blob_pages--;
        alloc_give_chunk(alloc, alloc_chunk_of(address));
    }
}

static struct device_blob take_blob(struct alloc *alloc, struct device_blob blob)
{
    take_piece(alloc, blob.head, blob.head_bytes);
    take_piece(alloc, blob.tail, blob.tail_bytes);
    return blob;
}

void alloc_give_blob(struct alloc *alloc, struct device_blob blob)
{
    give_piece(alloc, blob.head, blob.head_bytes);
    give_piece(alloc, blob.tail, blob.tail_bytes);
}

bool alloc_append_blob(struct alloc *alloc, uint64_t after, uint32_t bytes,
                       struct device_blob *blob)
{
    uint64_t room = -after % CHUNK_BYTES, page = 0;
    if (room < bytes) {
        page = alloc_take_chunk(alloc, (struct alloc_hint){after ? after - 1 : ALLOC_NONE, 1});
        if (page == ALLOC_NONE)
            return false;
    }
    *blob = take_blob(alloc, blob_at(room ? after : alloc_address_of(alloc, page), page, bytes));
    return true;
}

/*
 * Everything between `after` and the blob is free. So the blob moves back within its own pages and
 * that of `after`, and needs no other.
 */
struct device_blob alloc_slide_blob(struct alloc *alloc, uint64_t after, struct device_blob blob)
{
    uint64_t page = alloc_chunk_of(blob.head);
    uint64_t head = after % CHUNK_BYTES ? after : alloc_address_of(alloc, page);
    uint64_t next_page = alloc_chunk_of(head) == page ? alloc_chunk_of(blob.tail) : page;
    struct device_blob moved = take_blob(alloc, blob_at(head, next_page, blob_bytes(blob)));
    alloc_give_blob(alloc, blob);
    return moved;
}
