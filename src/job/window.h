/*
 * Cuts the files of a job's view into windows.
 *
 * A tile (struct tile, in cl/common/abi.h) tells a kernel where one chunk of a file lies. A window
 * is the batch of tiles for one round, from one file or from many. A hole becomes a tile with
 * nothing stored. A compressed or exported chunk is first brought into the workspace's bounce
 * buffer.
 */
#pragma once

#include "job/job.h"
#include "job/workspace.h"

#define WINDOW_PARTS 16384U /* the most files in one window */

/* A tile counts against a window's size as its length, rounded up to this. */
#define WINDOW_GRAIN KIB

/* The tiles of one file within a window. An empty or unreadable file has a part with no tiles. */
struct window_part {
    const struct view_entry *entry;
    uint64_t first_chunk;
    uint32_t first_tile;
    uint32_t tile_count;
    uint64_t hole_chunks; /* chunks of a long hole that follow the tiles; see `skip_holes` */
    bool last;            /* the file ends with this part */
    int error;            /* a negative errno */
};

/* A run of tiles that are all on one card: from the end of the previous segment to `end_tile`. */
struct window_segment {
    struct slab_set slabs;
    uint32_t end_tile;
};

struct window {
    /* The caller may set `skip_holes`, `spans_cards` and `initial_slabs` before window_fill(). */
    struct job *job;
    /* A long hole ends the window, and gets no tiles unless for the file's last chunk. */
    bool skip_holes;
    /*
     * The window may have a segment for each card, and otherwise has one. The workspace must have
     * `follows_chunks` set.
     */
    bool spans_cards;
    /* Slabs that the launch needs besides those of the tiles; not with `spans_cards`. */
    struct slab_set initial_slabs;

    /*
     * What is left for later windows: from `chunk` of the view's entry `entry`, up to entry `end`.
     */
    size_t entry, end;
    uint64_t chunk;

    /* What the current window holds. */
    struct workspace *workspace; /* its `tiles` array holds the tiles */
    uint32_t tile_count;
    uint64_t bytes;
    struct slab_set slabs; /* those of the last segment */
    struct window_segment segments[DEVICE_MAX_CARDS];
    unsigned segment_count;
    struct buf parts; /* of struct window_part */
};

/* Returns a window that is positioned before the first file of the job's view. */
struct window window_begin(struct job *job);
void window_free(struct window *window);

static inline bool window_more(const struct window *window)
{
    return window->entry < window->end;
}

static inline struct window_part *window_parts(const struct window *window)
{
    return BUF_ITEMS(&window->parts, struct window_part);
}

static inline size_t window_part_count(const struct window *window)
{
    return BUF_COUNT(&window->parts, struct window_part);
}

/*
 * Advances to the next window. Writes at most WORKSPACE_TILES tiles into the workspace, for at most
 * `max_bytes`, which must be at least one chunk. Each tile gets `note`. Fails with -ENOMEM.
 */
int window_fill(struct window *window, struct workspace *workspace, uint64_t max_bytes,
                uint32_t note);

/* Extends a window that already has tiles to a larger `max_bytes`. Its last part may grow. */
int window_grow(struct window *window, uint64_t max_bytes, uint32_t note);

/* Leaves out the rest of the file that the window ends in, and marks that part as its last. */
void window_skip_file(struct window *window);

/*
 * Call it after a round: sets -EIO in each part that has bytes which a failed write never stored.
 */
void window_find_damage(struct window *window);

/*
 * Makes a tile of chunk `index` of a file. Returns false if `slabs` or the workspace's bounce
 * buffer has no room for it.
 */
bool window_tile(struct job *job, struct workspace *workspace, struct slab_set *slabs,
                 const struct store_file *file, uint64_t index, struct tile *tile);
