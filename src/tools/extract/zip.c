/*
 * Extracts a zip that vramfs wrote, on the device. Members are taken a batch at a time, so that
 * small ones share reads and launches.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <zlib.h>

#include "format/zip_fields.h"
#include "tools/extract/round.h"

#define BATCH ROUND_PIECES
#define BATCH_NAME_BYTES (4 * MIB)
#define LOCAL_EXTRA_BYTES 44 /* the longest extra fields that vramfs writes in a local header */

struct item {
    struct member member;
    struct zip_entry entry;
    /* The local header, if it is no longer than ours, and perhaps some bytes after it. */
    struct buf header;
    uint64_t data; /* where its compressed bytes start */
    uint64_t first_piece, piece_count;
};

/* A place among the batch's pieces. */
struct cursor {
    size_t item;
    /* How many pieces of that item lie before the cursor, and their compressed bytes. */
    uint64_t piece, compressed;
};

struct unzip {
    struct extraction *extraction;
    struct zip_directory directory;
    struct piece_index index;
    /* The pieces of all members so far, and where the data of the last one ends. */
    uint64_t pieces_taken, end;
    struct item items[BATCH];
    size_t count;
    struct cursor next;
    uint32_t crc; /* of the item at `next`, so far */
    struct round round;
};

static void empty_batch(struct unzip *unzip)
{
    while (unzip->count) {
        struct item *item = &unzip->items[--unzip->count];
        member_free(&item->member);
        buf_free(&item->header);
    }
}

static int make_room_for_header(const struct unzip *unzip, struct item *item)
{
    uint64_t bytes = min_u64(ZIP_LOCAL_BYTES + item->member.name.length + LOCAL_EXTRA_BYTES,
                             sub_or_zero(unzip->index.start, item->entry.offset));
    return bytes < ZIP_LOCAL_BYTES ? -ENODATA : buf_extend(&item->header, bytes) ? 0 : -ENOMEM;
}

static int read_entries(struct unzip *unzip)
{
    struct job *job = unzip->extraction->job;
    struct device_wait wait = {0};
    int status = 0;
    empty_batch(unzip);
    for (uint64_t names = 0;
         !status && unzip->directory.left && unzip->count < BATCH && names < BATCH_NAME_BYTES;) {
        struct item *item = &unzip->items[unzip->count++];
        status = zip_directory_next(&unzip->directory, &item->entry, &item->member);
        if (!status)
            status = make_room_for_header(unzip, item);
        names += item->member.name.length;
    }
    for (struct item *item = unzip->items; !status && item < unzip->items + unzip->count; item++)
        store_read(job->store, unzip->extraction->archive, item->entry.offset, item->header.data,
                   item->header.length, &wait);
    return status ? status : device_wait(job->device, &wait);
}

static bool matches_pieces(struct unzip *unzip, struct item *item)
{
    uint64_t compressed = PIECE_DEFLATE_END_BYTES;
    item->piece_count = div_up(item->member.size, PIECE_BYTES);
    if (item->piece_count > piece_count(&unzip->index) - item->first_piece)
        return false;
    unzip->pieces_taken += item->piece_count;
    for (uint64_t i = item->first_piece; i < unzip->pieces_taken; i++)
        compressed += piece_size(&unzip->index, i);
    return item->entry.method == ZIP_DEFLATED && item->entry.compressed_bytes == compressed;
}

/*
 * Whether the member is exactly as vramfs writes one, and lies after the previous member. Also
 * fills in the item's position, pieces and times.
 */
static bool is_ours(struct unzip *unzip, struct item *item)
{
    const struct zip_entry *entry = &item->entry;
    const struct member *member = &item->member;
    uint64_t header_bytes = zip_local_bytes((const uint8_t *)item->header.data, entry);
    item->data = entry->offset + header_bytes;
    item->first_piece = unzip->pieces_taken;
    item->piece_count = 0;
    if (!header_bytes || !entry->from_unix || entry->encrypted || entry->offset < unzip->end ||
        header_bytes > item->header.length ||
        entry->compressed_bytes > unzip->index.start - item->data)
        return false;
    zip_fields_read_times((const uint8_t *)item->header.data, &item->member);
    unzip->end = item->data + entry->compressed_bytes;
    if (S_ISREG(member->mode) && member->size)
        return matches_pieces(unzip, item);
    bool known = S_ISLNK(member->mode) ? member->size < PATH_MAX : !member->size;
    return known && entry->method == ZIP_STORED && entry->compressed_bytes == member->size;
}

static int read_targets(struct unzip *unzip)
{
    struct job *job = unzip->extraction->job;
    struct device_wait wait = {0};
    int status = 0;
    for (struct item *item = unzip->items; !status && item < unzip->items + unzip->count; item++) {
        struct member *member = &item->member;
        if (!is_ours(unzip, item))
            status = -ENODATA;
        else if (S_ISLNK(member->mode) && !buf_extend(&member->link, member->size))
            status = -ENOMEM;
        else if (member->link.length)
            store_read(job->store, unzip->extraction->archive, item->data, member->link.data,
                       member->link.length, &wait);
    }
    int waited = device_wait(job->device, &wait);
    return status ? status : waited;
}

static void advance(const struct unzip *unzip, struct cursor *cursor)
{
    const struct item *item = &unzip->items[cursor->item];
    if (cursor->piece + 1 < item->piece_count)
        cursor->compressed += piece_size(&unzip->index, item->first_piece + cursor->piece++);
    else
        *cursor = (struct cursor){.item = cursor->item + 1};
}

/* Returns the place after the last piece that fitted. */
static struct cursor plan_round(struct unzip *unzip)
{
    struct cursor at = unzip->next;
    for (; at.item < unzip->count; advance(unzip, &at)) {
        const struct item *item = &unzip->items[at.item];
        uint64_t length = min_u64(item->member.size - at.piece * PIECE_BYTES, PIECE_BYTES);
        if (item->piece_count &&
            !round_add(&unzip->round, item->data + at.compressed,
                       piece_size(&unzip->index, item->first_piece + at.piece), (uint32_t)length))
            break;
    }
    return at;
}

static int check_crc(struct unzip *unzip, const struct item *item)
{
    return unzip->crc == item->entry.crc
               ? 0
               : extract_damaged(unzip->extraction, "%.300s: wrong checksum",
                                 buf_string(&item->member.name));
}

/* Extracts as much of the item at `next` as the round holds, from the round's piece `*used` on. */
static int take_item(struct unzip *unzip, uint32_t *used)
{
    struct round *round = &unzip->round;
    const struct item *item = &unzip->items[unzip->next.item];
    const struct buf *link = &item->member.link;
    uint64_t done = unzip->next.piece, length = 0;
    uint32_t first = *used,
             count = (uint32_t)min_u64(item->piece_count - done, round->count - first);
    bool whole = done + count == item->piece_count;
    if (!done)
        unzip->crc = (uint32_t)crc32(0, (const Bytef *)link->data, (uInt)link->length);
    for (; *used < first + count; ++*used) {
        unzip->crc = round_crc(round, *used, unzip->crc);
        length += round->pieces[*used].length;
    }
    int status = whole ? check_crc(unzip, item) : 0;
    if (!status && !done)
        status = extract_member(unzip->extraction, &item->member);
    if (!status && length)
        status = extract_write(unzip->extraction, done * PIECE_BYTES,
                               round->address + round->pieces[first].at, length);
    if (!status && whole)
        extract_end_body(unzip->extraction);
    return status;
}

static int run_round(struct unzip *unzip)
{
    struct job *job = unzip->extraction->job;
    int status = round_begin(&unzip->round);
    if (status)
        return status;
    struct cursor end = plan_round(unzip);
    status = round_run(&unzip->round);
    for (uint32_t used = 0; !status && unzip->next.item < end.item + (end.piece > 0) &&
                            !(status = job_stopped(job));) {
        status = take_item(unzip, &used);
        unzip->next = (struct cursor){.item = unzip->next.item + 1};
    }
    unzip->next = end;
    job->done_bytes =
        end.item < unzip->count ? unzip->items[end.item].data + end.compressed : unzip->end;
    round_end(&unzip->round);
    return extract_commit(unzip->extraction, status);
}

/* A listing needs nothing of the members' data. */
static int list_batch(struct unzip *unzip)
{
    int status = 0;
    for (size_t i = 0; !status && i < unzip->count; i++) {
        status = extract_member(unzip->extraction, &unzip->items[i].member);
        extract_end_body(unzip->extraction);
    }
    unzip->extraction->job->done_bytes = unzip->end;
    return extract_commit(unzip->extraction, status);
}

static int extract_batch(struct unzip *unzip)
{
    int status = 0;
    for (unzip->next = (struct cursor){0}; !status && unzip->next.item < unzip->count;)
        status = run_round(unzip);
    return status;
}

static int run(struct unzip *unzip)
{
    int status = zip_directory_open(&unzip->directory);
    /* A zip with a prefix may be a member of another zip that is cut off. */
    if (!status && unzip->directory.prefix)
        status = -ENODATA;
    if (!status)
        status = piece_index_read(&unzip->index, PIECES_IN_ZIP, unzip->directory.start,
                                  extract_read, unzip->extraction);
    if (!status)
        status = round_prepare(&unzip->round, unzip->extraction, ROUND_DEFLATE);
    bool lists = selection_only_lists(unzip->extraction->tree.selection->rules);
    while (!status && unzip->directory.left && !(status = read_entries(unzip)) &&
           !(status = read_targets(unzip)))
        status = lists ? list_batch(unzip) : extract_batch(unzip);
    return status;
}

int extract_zip(struct extraction *extraction)
{
    struct unzip *unzip = calloc(1, sizeof *unzip);
    if (!unzip)
        return -ENOMEM;
    unzip->extraction = extraction;
    unzip->directory =
        (struct zip_directory){extract_read, extraction, .file_bytes = extraction->archive->size};
    int status = run(unzip);
    empty_batch(unzip);
    zip_directory_free(&unzip->directory);
    piece_index_free(&unzip->index);
    free(unzip);
    return status;
}
