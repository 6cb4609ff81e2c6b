/* Recursion here is bounded by the height of a map: eight, for the largest file. */
#include <string.h>

#include "store/internal.h"

/* The number of chunks that one entry of that height covers. */
static uint64_t reach(unsigned height)
{
    return (uint64_t)1 << (height * MAP_SHIFT);
}

/* Which entry of a node of that height leads to `index`. */
static unsigned branch(uint64_t index, unsigned height)
{
    return (unsigned)(index / reach(height - 1) % MAP_FANOUT);
}

static bool is_empty(union map_entry entry, unsigned height)
{
    return height ? !entry.child : !entry.slot.placement;
}

static void hold_entry(struct store *store, union map_entry entry, unsigned height)
{
    if (!height)
        placement_hold(store, entry.slot.placement);
    else if (entry.child)
        entry.child->references++;
}

static void put_entry(struct store *store, union map_entry entry, unsigned height)
{
    if (!height) {
        placement_put(store, entry.slot.placement);
    } else if (entry.child && --entry.child->references == 0) {
        for (unsigned i = 0; i < MAP_FANOUT; i++)
            put_entry(store, entry.child->entries[i], height - 1);
        budget_free(store->budget, entry.child, sizeof *entry.child);
    }
}

struct map map_share(struct store *store, const struct map *map)
{
    hold_entry(store, map->root, map->height);
    return *map;
}

void map_release(struct store *store, struct map *map)
{
    put_entry(store, map->root, map->height);
    memset(map, 0, sizeof *map);
}

struct slot map_get(const struct map *map, uint64_t index)
{
    union map_entry entry = map->root;
    if (index >= reach(map->height))
        return (struct slot){0};
    for (unsigned height = map->height; height; height--) {
        if (!entry.child)
            return (struct slot){0};
        entry = entry.child->entries[branch(index, height)];
    }
    return entry.slot;
}

/*
 * Points the cursor at the first leaf that ends after `index`, in the subtree of `node`, whose
 * first chunk is `start`.
 */
static bool seek_leaf(struct map_cursor *cursor, const struct map_node *node, unsigned height,
                      uint64_t start, uint64_t index)
{
    if (!node)
        return false;
    if (height == 1) {
        cursor->leaf = node;
        cursor->leaf_start = start;
        return true;
    }
    for (unsigned i = index > start ? branch(index, height) : 0; i < MAP_FANOUT; i++)
        if (seek_leaf(cursor, node->entries[i].child, height - 1, start + i * reach(height - 1),
                      index))
            return true;
    return false;
}

uint64_t map_next(struct map_cursor *cursor, uint64_t index, struct slot *slot)
{
    const struct map *map = cursor->map;
    if (!map->height) {
        *slot = map->root.slot;
        return index == 0 && slot->placement ? 0 : MAP_END;
    }
    while (index < reach(map->height)) {
        if ((!cursor->leaf || index - cursor->leaf_start >= MAP_FANOUT) &&
            !seek_leaf(cursor, map->root.child, map->height, 0, index))
            break;
        for (index = max_u64(index, cursor->leaf_start); index < cursor->leaf_start + MAP_FANOUT;
             index++) {
            *slot = cursor->leaf->entries[index - cursor->leaf_start].slot;
            if (slot->placement)
                return index;
        }
    }
    return MAP_END;
}

/*
 * Makes `entry` point to an unshared node, by copying or creating one. Returns false if memory runs
 * out.
 */
static bool own_node(struct store *store, union map_entry *entry, unsigned height)
{
    union map_entry old = *entry;
    if (old.child && old.child->references == 1)
        return true;
    /*
     * A copy may exceed the budget, or a file that a job has frozen could not be truncated once the
     * budget is spent. Each job could keep a copy of every node, so the excess is limited too.
     */
    struct map_node *node = old.child ? budget_alloc_over_limit(store->budget, sizeof *node)
                                      : budget_alloc(store->budget, sizeof *node);
    if (!node)
        return false;
    node->references = 1;
    for (unsigned i = 0; old.child && i < MAP_FANOUT; i++) {
        node->entries[i] = old.child->entries[i];
        hold_entry(store, node->entries[i], height - 1);
    }
    entry->child = node;
    put_entry(store, old, height);
    return true;
}

struct slot *map_edit(struct store *store, struct map *map, uint64_t index)
{
    for (; index >= reach(map->height); map->height++) {
        union map_entry top = {.child = NULL};
        if (!is_empty(map->root, map->height)) {
            if (!own_node(store, &top, map->height + 1))
                return NULL;
            top.child->entries[0] = map->root;
        }
        map->root = top;
    }
    union map_entry *entry = &map->root;
    for (unsigned height = map->height; height; height--) {
        if (!own_node(store, entry, height)) {
            map_prune(store, map, index);
            return NULL;
        }
        entry = &entry->child->entries[branch(index, height)];
    }
    return &entry->slot;
}

static void prune_entry(struct store *store, union map_entry *entry, unsigned height,
                        uint64_t index)
{
    struct map_node *node = height ? entry->child : NULL;
    if (!node || node->references > 1)
        return;
    prune_entry(store, &node->entries[branch(index, height)], height - 1, index);
    for (unsigned i = MAP_FANOUT; i-- > 0;)
        if (!is_empty(node->entries[i], height - 1))
            return;
    budget_free(store->budget, node, sizeof *node);
    entry->child = NULL;
}

void map_prune(struct store *store, struct map *map, uint64_t index)
{
    prune_entry(store, &map->root, map->height, index);
    if (is_empty(map->root, map->height))
        map_release(store, map);
}
