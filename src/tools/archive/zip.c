/* Writes a zip. Its pieces are the files' own chunks, so they are compressed where they lie. */
#include <errno.h>
#include <stdlib.h>

#include "job/window.h"
#include "tools/archive/formats.h"
#include "tools/archive/zip_records.h"

#define NO_PIECE UINT32_MAX
#define ROUND_NAME_BYTES (2 * MIB)

/*
 * A round is a list of steps: one for each chunk of a member, or one with NO_PIECE for a member
 * with no data.
 */
struct step {
    uint32_t member, piece;
    uint64_t chunk;
};

struct zip {
    struct archive_writer *writer;
    struct zip_facts *facts; /* of each member */
    struct step next;        /* the next step to be planned */
    struct step steps[WRITER_PIECES];
    uint32_t step_count;
    union hash_state crc; /* of the member that is being emitted */
    uint64_t data_start;  /* the archive offset of that member's data */
    struct buf name, text;
    struct members_prefix_cache prefix_cache;
};

/* The result is valid until the next call. */
static struct zip_member describe(struct zip *zip, size_t member)
{
    const struct members *members = zip->writer->members;
    size_t entry = members_entry(members, member);
    members_name(members, entry, &zip->prefix_cache, &zip->name);
    writer_note(zip->writer, zip->name.failed ? -ENOMEM : 0);
    return (struct zip_member){&members->view->entries[entry], &members->view->nodes[entry],
                               &zip->name, &zip->facts[member]};
}

/* All whole chunks of zeros in a round share one piece, `*zeros`, so holes cost little. */
static bool plan_piece(struct zip *zip, const struct store_file *file, uint32_t *zeros)
{
    struct archive_writer *writer = zip->writer;
    struct tile tile;
    if (!window_tile(writer->job, writer->workspace, &writer->slabs, file, zip->next.chunk, &tile))
        return false;
    bool blank = !tile.stored && tile.length == PIECE_BYTES;
    zip->next.piece = blank && *zeros != NO_PIECE ? *zeros : writer_add_piece(writer, tile);
    if (blank)
        *zeros = zip->next.piece;
    return true;
}

static void plan_round(struct zip *zip)
{
    struct archive_writer *writer = zip->writer;
    uint32_t zeros = NO_PIECE;
    uint64_t name_bytes = 0;
    zip->step_count = 0;
    while (zip->next.member < members_count(writer->members) && zip->step_count < WRITER_PIECES &&
           writer->slot_bytes < writer->gather.capacity && name_bytes < ROUND_NAME_BYTES) {
        const struct store_file *file = members_file(writer->members, zip->next.member);
        zip->next.piece = NO_PIECE;
        if (file->size && !plan_piece(zip, file, &zeros))
            break;
        if (!zip->next.chunk)
            name_bytes += describe(zip, zip->next.member).name->length;
        zip->steps[zip->step_count++] = zip->next;
        if (++zip->next.chunk >= div_up(file->size, PIECE_BYTES))
            zip->next = (struct step){.member = zip->next.member + 1};
    }
}

static void emit_text(struct zip *zip)
{
    writer_note(zip->writer, zip->text.failed ? -ENOMEM : 0);
    writer_emit(zip->writer, zip->text.data, zip->text.length);
    buf_truncate(&zip->text, 0);
}

static void emit_step(struct zip *zip, struct step step)
{
    struct archive_writer *writer = zip->writer;
    struct zip_facts *facts = &zip->facts[step.member];
    if (!step.chunk) {
        facts->offset = writer->position;
        zip_add_local(&zip->text, describe(zip, step.member));
        emit_text(zip);
        hasher_crc32.init(&zip->crc);
        zip->data_start = writer->position;
    }
    if (step.piece == NO_PIECE)
        return;
    writer_absorb(writer, step.piece, &zip->crc);
    writer_emit_piece(writer, step.piece);
    uint64_t left = members_file(writer->members, step.member)->size - step.chunk * PIECE_BYTES;
    writer->job->done_bytes += min_u64(left, PIECE_BYTES);
    if (left > PIECE_BYTES)
        return;
    facts->crc = ~zip->crc.crc;
    facts->compressed_bytes = writer->position + PIECE_DEFLATE_END_BYTES - zip->data_start;
    buf_add(&zip->text, PIECE_DEFLATE_END, PIECE_DEFLATE_END_BYTES);
    zip_add_descriptor(&zip->text, describe(zip, step.member));
    emit_text(zip);
}

static void write_directory(struct zip *zip)
{
    struct archive_writer *writer = zip->writer;
    size_t count = members_count(writer->members);
    if (count) /* readers know an empty zip by its first bytes */
        writer_note(writer, piece_index_write(&writer->index, PIECES_IN_ZIP, &zip->text));
    writer_write_buf(writer, &zip->text);
    uint64_t start = writer->position;
    for (size_t i = 0; !writer->status && i < count; i++) {
        zip_add_central(&zip->text, describe(zip, i));
        if (zip->text.length >= MIB)
            writer_write_buf(writer, &zip->text);
    }
    zip_add_end(&zip->text, count, start, writer->position + zip->text.length);
    writer_write_buf(writer, &zip->text);
}

void archive_write_zip(struct archive_writer *writer)
{
    size_t count = members_count(writer->members);
    struct zip *zip = calloc(1, sizeof *zip);
    if (!zip || !(zip->facts = calloc(count + 1, sizeof *zip->facts))) {
        writer_note(writer, -ENOMEM);
        free(zip);
        return;
    }
    zip->writer = writer;
    while (zip->next.member < count && writer_begin_round(writer)) {
        plan_round(zip);
        writer_compress(writer);
        for (uint32_t i = 0; !writer->status && i < zip->step_count; i++)
            emit_step(zip, zip->steps[i]);
        writer_end_round(writer);
    }
    write_directory(zip);
    buf_free(&zip->name);
    buf_free(&zip->text);
    buf_free(&zip->prefix_cache.prefix);
    free(zip->facts);
    free(zip);
}
