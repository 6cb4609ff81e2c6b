/* A zip. Its pieces are the files' own chunks, so they are packed where they lie. */
#include <errno.h>
#include <stdlib.h>

#include "job/window.h"
#include "tools/archive/formats.h"
#include "tools/archive/zip_records.h"

#define NO_PIECE UINT32_MAX
#define ROUND_NAME_BYTES (2 * MIB)

/* A step for each chunk of a member, or one with NO_PIECE for a member that has none. */
struct step {
    uint32_t member, piece;
    uint64_t chunk;
};

struct zip {
    struct press *press;
    struct zip_facts *facts; /* of each member */
    struct step next;        /* to be planned */
    struct step steps[PRESS_PIECES];
    uint32_t step_count;
    union hash_state crc; /* of the member that is being emitted */
    uint64_t data_start;  /* likewise */
    struct buf name, text;
    struct members_trail trail;
};

/* Good until the next call. */
static struct zip_member describe(struct zip *zip, size_t member)
{
    const struct members *members = zip->press->members;
    size_t entry = members_entry(members, member);
    members_name(members, entry, &zip->trail, &zip->name);
    press_note(zip->press, zip->name.failed ? -ENOMEM : 0);
    return (struct zip_member){&members->view->entries[entry], &members->view->nodes[entry],
                               &zip->name, &zip->facts[member]};
}

/* All whole chunks of zeros in a round share one piece, `*zeros`, so holes cost little. */
static bool plan_piece(struct zip *zip, const struct store_file *file, uint32_t *zeros)
{
    struct press *press = zip->press;
    struct tile tile;
    if (!window_tile(press->job, press->lane, &press->slabs, file, zip->next.chunk, &tile))
        return false;
    bool blank = !tile.stored && tile.length == PIECE_BYTES;
    zip->next.piece = blank && *zeros != NO_PIECE ? *zeros : press_add_piece(press, tile);
    if (blank)
        *zeros = zip->next.piece;
    return true;
}

static void plan_round(struct zip *zip)
{
    struct press *press = zip->press;
    uint32_t zeros = NO_PIECE;
    uint64_t name_bytes = 0;
    zip->step_count = 0;
    while (zip->next.member < members_count(press->members) && zip->step_count < PRESS_PIECES &&
           press->slot_bytes < press->gather.capacity && name_bytes < ROUND_NAME_BYTES) {
        const struct store_file *file = members_file(press->members, zip->next.member);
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
    press_note(zip->press, zip->text.failed ? -ENOMEM : 0);
    press_emit(zip->press, zip->text.data, zip->text.length);
    buf_truncate(&zip->text, 0);
}

static void emit_step(struct zip *zip, struct step step)
{
    struct press *press = zip->press;
    struct zip_facts *facts = &zip->facts[step.member];
    if (!step.chunk) {
        facts->offset = press->position;
        zip_add_local(&zip->text, describe(zip, step.member));
        emit_text(zip);
        hasher_crc32.init(&zip->crc);
        zip->data_start = press->position;
    }
    if (step.piece == NO_PIECE)
        return;
    press_absorb(press, step.piece, &zip->crc);
    press_emit_piece(press, step.piece);
    uint64_t left = members_file(press->members, step.member)->size - step.chunk * PIECE_BYTES;
    press->job->done_bytes += min_u64(left, PIECE_BYTES);
    if (left > PIECE_BYTES)
        return;
    facts->crc = ~zip->crc.crc;
    facts->packed_bytes = press->position + PIECE_DEFLATE_END_BYTES - zip->data_start;
    buf_add(&zip->text, PIECE_DEFLATE_END, PIECE_DEFLATE_END_BYTES);
    zip_add_descriptor(&zip->text, describe(zip, step.member));
    emit_text(zip);
}

static void write_directory(struct zip *zip)
{
    struct press *press = zip->press;
    size_t count = members_count(press->members);
    if (count) /* readers know an empty zip by its first bytes */
        press_note(press, piece_index_write(&press->index, PIECES_IN_ZIP, &zip->text));
    press_write_buf(press, &zip->text);
    uint64_t start = press->position;
    for (size_t i = 0; !press->status && i < count; i++) {
        zip_add_central(&zip->text, describe(zip, i));
        if (zip->text.length >= MIB)
            press_write_buf(press, &zip->text);
    }
    zip_add_end(&zip->text, count, start, press->position + zip->text.length);
    press_write_buf(press, &zip->text);
}

void archive_write_zip(struct press *press)
{
    size_t count = members_count(press->members);
    struct zip *zip = calloc(1, sizeof *zip);
    if (!zip || !(zip->facts = calloc(count + 1, sizeof *zip->facts))) {
        press_note(press, -ENOMEM);
        free(zip);
        return;
    }
    zip->press = press;
    while (zip->next.member < count && press_begin_round(press)) {
        plan_round(zip);
        press_pack(press);
        for (uint32_t i = 0; !press->status && i < zip->step_count; i++)
            emit_step(zip, zip->steps[i]);
        press_end_round(press);
    }
    write_directory(zip);
    buf_free(&zip->name);
    buf_free(&zip->text);
    buf_free(&zip->trail.prefix);
    free(zip->facts);
    free(zip);
}
