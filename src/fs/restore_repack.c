/*
 * A volume with no free chunk puts short ones in the free cells of larger size classes, so it may
 * have had a few pages fewer than a load leaves: some part-used for each class. This lifts those
 * pages' cells out, closes the spare, and puts them back in an order that leads to the same thrift.
 */
#include <errno.h>

#include "fs/restore_internal.h"
#include "store/alloc.h"

/* The cells of part-used pages. Compaction has left fewer such pages than a page has cells. */
struct loose {
    struct buf cells[ALLOC_CLASSES]; /* of struct cell */
    struct buf bytes;                /* theirs, while they are lifted out */
};

static unsigned cells_per_page(unsigned size_class)
{
    return CHUNK_BYTES / (ALLOC_SMALLEST << size_class);
}

static int find_loose(const struct buf *uses, struct loose *loose)
{
    uint64_t page = ALLOC_NONE;
    unsigned in_page = 0;
    for (struct cell cell = {0}; cell_next(uses, &cell);) {
        if (cell.first->capacity == CHUNK_BYTES)
            continue;
        unsigned size_class = (unsigned)__builtin_ctz(cell.first->capacity / ALLOC_SMALLEST);
        struct buf *cells = &loose->cells[size_class];
        in_page = cell.first->address / CHUNK_BYTES == page ? in_page + 1 : 1;
        page = cell.first->address / CHUNK_BYTES;
        if (!BUF_PUSH(cells, cell))
            return -ENOMEM;
        if (in_page == cells_per_page(size_class))
            buf_truncate(cells, cells->length - in_page * sizeof cell);
    }
    return 0;
}

static int lift_out(struct fs *fs, struct cell *cell, struct buf *bytes)
{
    const struct use *use = cell->first;
    cell->bytes_at = bytes->length;
    char *room = buf_extend(bytes, use->stored);
    int status =
        room ? restore_read(fs, fs_inode(fs, use->name.ino), use->name.index, room, use->stored)
             : -ENOMEM;
    for (; !status && use != cell->end; use++)
        status = store_clear(fs->store, &fs_inode(fs, use->name.ino)->file,
                             (uint64_t)use->name.index * CHUNK_BYTES, CHUNK_BYTES, true);
    return status;
}

/* By way of the start of another file, where a short chunk is given no room to grow. */
static int put_back(struct fs *fs, const struct cell *cell, const struct buf *bytes)
{
    struct store_file carrier = {0};
    int status = restore_write(fs, &carrier, 0, bytes->data + cell->bytes_at, cell->first->stored);
    if (!status)
        status = cell_share(fs, *cell, &carrier, 0);
    store_drop(fs->store, &carrier);
    return status;
}

/* The cells of a class that do not fill a page. */
static size_t leftovers(const struct loose *loose, unsigned size_class)
{
    return BUF_COUNT(&loose->cells[size_class], struct cell) % cells_per_page(size_class);
}

/* Whether all leftovers fit if just the classes in that set of bits get a page for theirs. */
static bool suffices(const struct loose *loose, unsigned with_page)
{
    size_t free_cells = 0;
    for (unsigned size_class = ALLOC_CLASSES; size_class--;) {
        free_cells += with_page >> size_class & 1 ? cells_per_page(size_class) : 0;
        if (leftovers(loose, size_class) > free_cells)
            return false;
        free_cells -= leftovers(loose, size_class);
    }
    return true;
}

static unsigned choose_classes(const struct loose *loose)
{
    unsigned needy = 0;
    for (unsigned size_class = 0; size_class < ALLOC_CLASSES; size_class++)
        needy |= (leftovers(loose, size_class) ? 1U : 0U) << size_class;
    unsigned best = needy;
    for (unsigned set = 0; set < needy; set++)
        if (!(set & ~needy) && __builtin_popcount(set) < __builtin_popcount(best) &&
            suffices(loose, set))
            best = set;
    return best;
}

/* Either the cells that are to lodge in the pages of other classes, or the rest. */
static int put_all_back(struct fs *fs, const struct loose *loose, bool lodgers)
{
    unsigned with_page = choose_classes(loose);
    int status = 0;
    for (unsigned size_class = ALLOC_CLASSES; size_class--;) {
        const struct buf *cells = &loose->cells[size_class];
        size_t lodger_count = with_page >> size_class & 1 ? 0 : leftovers(loose, size_class);
        for (size_t i = 0; !status && i < BUF_COUNT(cells, struct cell); i++)
            if ((i < lodger_count) == lodgers)
                status = put_back(fs, &BUF_ITEMS(cells, struct cell)[i], &loose->bytes);
    }
    return status;
}

static int repack(struct restore *restore, struct loose *loose)
{
    struct fs *fs = restore->fs;
    int status = 0;
    for (struct buf *cells = loose->cells; cells < loose->cells + ALLOC_CLASSES; cells++)
        for (size_t i = 0; !status && i < BUF_COUNT(cells, struct cell); i++)
            status = lift_out(fs, &BUF_ITEMS(cells, struct cell)[i], &loose->bytes);
    if (!status)
        status = store_set_limit(fs->store, restore->limit);
    if (!status)
        status = put_all_back(fs, loose, false);
    return status ? status : put_all_back(fs, loose, true);
}

int cells_repack(struct restore *restore)
{
    struct buf uses = {0};
    struct loose loose = {0};
    int status = cells_list(restore, &uses);
    if (!status)
        status = find_loose(&uses, &loose);
    if (!status)
        status = repack(restore, &loose);
    for (size_t i = 0; i < ALLOC_CLASSES; i++)
        buf_free(&loose.cells[i]);
    buf_free(&loose.bytes);
    buf_free(&uses);
    return status;
}
