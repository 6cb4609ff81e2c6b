/*
 * A chained hash table whose link lies inside the item. It costs 16 to 24 bytes an item, where
 * uthash's handle alone is 56: too much for a million inodes and as many names.
 * The caller locks, hashes and compares.
 */
#pragma once

#include "base/budget.h"

struct table_link {
    struct table_link *next;
};

struct table {
    struct table_link **buckets;
    uint32_t bucket_count; /* a power of two, or 0 */
    uint32_t count;
};

typedef uint64_t table_hash_fn(const struct table_link *link);

/* The first link of the chain that would hold `hash`. */
static inline struct table_link *table_chain(const struct table *table, uint64_t hash)
{
    return table->bucket_count ? table->buckets[hash & (table->bucket_count - 1)] : NULL;
}

/*
 * Returns 0 or -ENOSPC. Only inserting into an empty table can fail: a table that cannot grow just
 * gets longer chains.
 */
int table_insert(struct table *table, struct budget *budget, struct table_link *link,
                 table_hash_fn *hash);
void table_remove(struct table *table, struct budget *budget, struct table_link *link,
                  table_hash_fn *hash);

/*
 * Calls `visit` for each item. It may free the item, provided that the next call on the table is
 * table_clear().
 */
void table_each(const struct table *table, void (*visit)(struct table_link *, void *),
                void *context);

/* Empties the table and frees its buckets. The items themselves are not freed. */
void table_clear(struct table *table, struct budget *budget);
