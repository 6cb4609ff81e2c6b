#include "base/table.h"

#include <errno.h>

#define MIN_BUCKETS 4

static void push(struct table *table, struct table_link *link, uint64_t hash)
{
    struct table_link **bucket = &table->buckets[hash & (table->bucket_count - 1)];
    link->next = *bucket;
    *bucket = link;
}

/* Leaves the table as it is when there is no memory. */
static void resize(struct table *table, struct budget *budget, uint32_t bucket_count,
                   table_hash_fn *hash)
{
    struct table resized = {.bucket_count = bucket_count, .count = table->count};
    resized.buckets = budget_alloc(budget, bucket_count * sizeof(struct table_link *));
    if (!resized.buckets)
        return;
    for (uint32_t i = 0; i < table->bucket_count; i++) {
        for (struct table_link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            push(&resized, link, hash(link));
        }
    }
    table_clear(table, budget);
    *table = resized;
}

int table_insert(struct table *table, struct budget *budget, struct table_link *link,
                 table_hash_fn *hash)
{
    if (table->count >= table->bucket_count && table->bucket_count <= UINT32_MAX / 2)
        resize(table, budget, (uint32_t)max_u64(MIN_BUCKETS, table->bucket_count * 2ULL), hash);
    if (!table->bucket_count)
        return -ENOSPC;
    push(table, link, hash(link));
    table->count++;
    return 0;
}

void table_remove(struct table *table, struct budget *budget, struct table_link *link,
                  table_hash_fn *hash)
{
    struct table_link **at = &table->buckets[hash(link) & (table->bucket_count - 1)];
    while (*at != link)
        at = &(*at)->next;
    *at = link->next;
    if (--table->count == 0)
        table_clear(table, budget);
    else if (table->count < table->bucket_count / 8)
        resize(table, budget, table->bucket_count / 4, hash);
}

void table_each(const struct table *table, void (*visit)(struct table_link *, void *),
                void *context)
{
    for (uint32_t i = 0; i < table->bucket_count; i++) {
        for (struct table_link *link = table->buckets[i], *next; link; link = next) {
            next = link->next;
            visit(link, context);
        }
    }
}

void table_clear(struct table *table, struct budget *budget)
{
    budget_free(budget, table->buckets, table->bucket_count * sizeof(struct table_link *));
    *table = (struct table){0};
}
