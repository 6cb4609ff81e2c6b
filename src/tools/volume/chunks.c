/* The chunks job: a file's layout as extents, which cover it from its start with no gaps. */
#include "fs/backing/folder.h"
#include "job/job.h"

struct extent {
    uint64_t offset, length;
    uint64_t address;
    enum store_kind kind;
    uint32_t compressed_bytes;
    bool hole, shared, reserved;
};

struct layout {
    struct job *job;
    bool backed; /* the gaps are in the folder, and not holes */
    uint64_t resident_bytes;
    struct extent open; /* the last extent, which may still grow and so has not been printed */
};

static void print_extent(struct document *document, const struct extent *extent)
{
    if (!extent->length)
        return;
    document_open_object(document, NULL);
    document_number(document, "offset", extent->offset);
    document_number(document, "length", extent->length);
    static const char *const kinds[] = {
        [STORE_RAW] = "raw",           [STORE_LZ4] = "lz4",         [STORE_ZERO] = "zero",
        [STORE_EXPORTED] = "exported", [STORE_SPILLED] = "spilled", [STORE_BACKED] = "backed"};
    document_string(document, "kind", extent->hole ? "hole" : kinds[extent->kind]);
    if (extent->compressed_bytes)
        document_number(document, "packed_bytes", extent->compressed_bytes);
    if (!extent->hole && extent->kind != STORE_ZERO && store_is_resident(extent->kind)) {
        document_number(document, "device", device_card_of(extent->address));
        if (extent->kind != STORE_EXPORTED)
            document_number(document, "address", device_address_on(extent->address, 0));
        document_bool(document, "shared", extent->shared);
        document_bool(document, "reserved", extent->reserved);
    }
    document_close(document);
}

static bool continues(const struct extent *before, const struct extent *next)
{
    if (before->hole || next->hole || before->kind != next->kind)
        return false;
    return next->kind == STORE_ZERO || !store_is_resident(next->kind) ||
           (next->kind != STORE_LZ4 && before->address + before->length == next->address &&
            before->shared == next->shared && before->reserved == next->reserved);
}

static void add_extent(struct layout *layout, struct extent next)
{
    if (layout->open.length && continues(&layout->open, &next)) {
        layout->open.length += next.length;
        return;
    }
    print_extent(&layout->job->document, &layout->open);
    layout->open = next;
}

static void add_hole_until(struct layout *layout, uint64_t offset)
{
    uint64_t end = layout->open.offset + layout->open.length;
    if (end < offset)
        add_extent(layout, (struct extent){.offset = end,
                                           .length = offset - end,
                                           .kind = STORE_BACKED,
                                           .hole = !layout->backed});
}

static void add_chunk(struct layout *layout, const struct store_chunk *chunk, uint64_t size)
{
    struct extent extent = {
        .offset = chunk->index * CHUNK_BYTES,
        .length = chunk->kind == STORE_LZ4 || chunk->kind == STORE_ZERO ||
                          (chunk->kind == STORE_SPILLED && !chunk->reserved)
                      ? chunk->stored
                      : chunk->capacity,
        .kind = chunk->kind,
        .compressed_bytes =
            chunk->kind == STORE_LZ4 ? chunk->blob.head_bytes + chunk->blob.tail_bytes : 0,
        .address = chunk->address,
        .shared = chunk->shared,
        .reserved = chunk->reserved,
    };
    /* Only room that was reserved is shown past the end of the file. */
    if (!chunk->reserved || extent.offset < size)
        extent.length = min_u64(extent.length, sub_or_zero(size, extent.offset));
    layout->resident_bytes += store_is_resident(chunk->kind) ? chunk->stored : 0;
    add_hole_until(layout, extent.offset);
    add_extent(layout, extent);
}

static bool next_chunk(struct store_iter *iter, struct store_chunk *chunk)
{
    store_forbid_moves(iter->store);
    bool found = store_iter_next(iter, chunk);
    store_allow_moves(iter->store);
    return found;
}

static int print_layout(struct job *job, const struct store_file *file)
{
    document_number(&job->document, "size", file->size);
    document_number(&job->document, "chunk_bytes", CHUNK_BYTES);
    document_open_array(&job->document, "extents");
    struct layout layout = {.job = job, .backed = file->cache};
    struct store_iter iter;
    struct store_chunk chunk;
    store_iter_init(&iter, job->store, file, 0);
    iter.skips_backed = true;
    while (next_chunk(&iter, &chunk)) {
        add_chunk(&layout, &chunk, file->size);
        int status = job_flush_if_full(job);
        if (status)
            return status;
    }
    add_hole_until(&layout, file->size);
    print_extent(&job->document, &layout.open);
    document_close(&job->document);
    document_number(&job->document, "resident_bytes", layout.resident_bytes);
    if (layout.backed)
        document_bool(&job->document, "kept", folder_is_kept(job->view->entries->inode));
    return 0;
}

static int run(struct job *job)
{
    if (!job->view->count)
        return 0;
    const struct view_entry *entry = job->view->entries;
    if (*entry->name)
        document_string(&job->document, "name", entry->name);
    if (!entry->error)
        return print_layout(job, &entry->file);
    job_file_error(job, entry->name, entry->error);
    return 0;
}

const struct job_type job_chunks = {.reads_files = true, .run = run};
