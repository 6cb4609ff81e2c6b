/*
 * Cuts a job's view into windows: as many tiles as one launch should take, from one file or many.
 * A hole is a tile with nothing stored, and a blob is decompressed in the workspace first.
 */
#pragma once

#include "job/job.h"
#include "job/workspace.h"

#define WINDOW_PARTS 16384U

/* A tile counts against a window's size as its length, rounded up to this. */
#define WINDOW_GRAIN KIB

/* A file's share of a window. An empty or unreadable file has one part, with no tiles. */
struct window_part {
    const struct view_entry *entry;
    uint64_t first_chunk;
    uint32_t first_tile;
    uint32_t tile_count;
    uint64_t hole_chunks; /* that follow the tiles; see `skip_holes` */
    bool last;            /* of its file */
    int error;            /* a negative errno */
};

/* The tiles up to `end_tile`, after those of the share before: all on one card. */
struct window_segment {
    struct slab_set slabs;
    uint32_t end_tile;
};

struct window {
    struct job *job;
    bool skip_holes;  /* a long hole ends the window, and has no tiles but for a file's last */
    bool spans_cards; /* over the cards of a pool, in a workspace that follows; else it has one
                         share */
    struct slab_set initial_slabs; /* the slabs of a window that does not spread start with these */

    /* What later windows will hold: from this chunk of `entry`, up to the entry `end`. */
    size_t entry, end;
    uint64_t chunk;

    /* What this one holds. */
    struct workspace *workspace; /* has the tiles */
    uint32_t tile_count;
    uint64_t bytes;
    struct slab_set slabs; /* of the last share */
    struct window_segment segments[DEVICE_MAX_CARDS];
    unsigned segment_count;
    struct buf parts; /* of struct window_part */
};

/* Starts before the first file of the job's view. */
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
 * Moves on, and writes at most WORKSPACE_TILES tiles, of at most `max_bytes` (no less than a
 * chunk), with their notes set to `note`. Fails with -ENOMEM.
 */
int window_fill(struct window *window, struct workspace *workspace, uint64_t max_bytes,
                uint32_t note);

/* Goes on with a window that has tiles, up to a larger `max_bytes`. Its last part may grow. */
int window_grow(struct window *window, uint64_t max_bytes, uint32_t note);

/* Leaves out the rest of the file that the window ends in, and marks that part as its last. */
void window_skip_file(struct window *window);

/* After a round: gives -EIO to the parts whose bytes never reached the device. */
void window_find_damage(struct window *window);

/* One chunk of a file as a tile. Returns false if the set or the workspace has no room for it. */
bool window_tile(struct job *job, struct workspace *workspace, struct slab_set *slabs,
                 const struct store_file *file, uint64_t index, struct tile *tile);
