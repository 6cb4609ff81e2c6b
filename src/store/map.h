/*
 * A file's *map*: a sparse radix tree from chunk number to slot. Its nodes are reference-counted
 * and shared, like the chunks themselves. Freezing a file takes one reference to the root; a later
 * change then copies the nodes on its path. A map of height 0 is a single slot, so a small file has
 * no node at all.
 */
#pragma once

#include "base/budget.h"

#define MAP_SHIFT 6
#define MAP_FANOUT (1U << MAP_SHIFT)
#define MAP_END UINT64_MAX

/*
 * A *slot* is the map's entry for one chunk. The length is kept here and not in the placement, so
 * that truncating a shared chunk copies nothing.
 */
struct slot {
    uint32_t placement;    /* the handle of the record of where the contents are; 0 for a hole */
    uint32_t stored : 31;  /* bytes that hold data; the rest of the chunk reads as zeros */
    uint32_t reserved : 1; /* by fallocate: writing the chunk must need no more room */
};

union map_entry {
    struct slot slot;       /* at height 0 */
    struct map_node *child; /* at any greater height */
};

struct map_node {
    _Atomic uint32_t references;
    union map_entry entries[MAP_FANOUT];
};

struct map {
    union map_entry root;
    unsigned height;
};

/* Remembers the last leaf, which makes a walk in order cheap. The map must not change under it. */
struct map_cursor {
    const struct map *map;
    const struct map_node *leaf;
    uint64_t leaf_start;
};

struct store;

struct slot map_get(const struct map *map, uint64_t index);

/*
 * Returns the first index from `index` on that is not a hole, and gives its slot. Returns MAP_END
 * if there is none.
 */
uint64_t map_next(struct map_cursor *cursor, uint64_t index, struct slot *slot);

/* The slot at `index` if that is in the cursor's leaf, and otherwise a hole. */
static inline struct slot map_peek(const struct map_cursor *cursor, uint64_t index)
{
    uint64_t place = index - cursor->leaf_start;
    return cursor->leaf && place < MAP_FANOUT ? cursor->leaf->entries[place].slot
                                              : (struct slot){0};
}

/*
 * Returns the slot for changing, after copying any shared nodes on the path to it; NULL if memory
 * runs out. Only after this call does the placement's reference count tell whether the chunk is
 * shared. Call map_prune() if the slot is left a hole.
 */
struct slot *map_edit(struct store *store, struct map *map, uint64_t index);

/* Frees the nodes on the path to `index` that hold nothing. */
void map_prune(struct store *store, struct map *map, uint64_t index);

/* Returns a copy of the map that shares all its nodes. End it with map_release(). */
struct map map_share(struct store *store, const struct map *map);
void map_release(struct store *store, struct map *map);

/* Whether one map came from map_share() of the other, and neither has been edited since. */
static inline bool map_shares_all(const struct map *a, const struct map *b)
{
    return a->height == b->height && (a->height ? a->root.child == b->root.child
                                                : a->root.slot.placement == b->root.slot.placement);
}
