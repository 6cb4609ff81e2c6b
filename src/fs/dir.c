#include "fs/dir.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/random.h>
#include <xxhash.h>

#include "base/clock.h"

#define MIN_PLACES 4

/* Secret, so that nobody can choose names that all fall into one chain. */
static uint64_t seed;

static void choose_seed(void)
{
    if (getrandom(&seed, sizeof seed, GRND_NONBLOCK) != sizeof seed)
        seed = clock_now();
}

static uint32_t hash_name(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, choose_seed);
    return (uint32_t)XXH3_64bits_withSeed(name, strlen(name), seed);
}

static uint64_t hash_entry(const struct table_link *link)
{
    return ((const struct dir_entry *)link)->hash;
}

static size_t entry_bytes(const char *name)
{
    return offsetof(struct dir_entry, name) + max_u64(strlen(name) + 1, 4);
}

struct dir_entry *dir_find(const struct dir *dir, const char *name)
{
    uint32_t hash = hash_name(name);
    for (struct table_link *link = table_chain(&dir->names, hash); link; link = link->next) {
        struct dir_entry *entry = (struct dir_entry *)link;
        if (entry->hash == hash && !strcmp(entry->name, name))
            return entry;
    }
    return NULL;
}

static void free_places(struct dir *dir, struct budget *budget)
{
    budget_free(budget, dir->places, dir->place_capacity * sizeof *dir->places);
    dir->places = NULL;
    dir->place_count = dir->place_capacity = 0;
}

/* Closes the gaps, and leaves room for half as many entries again. */
static bool compact_places(struct dir *dir, struct budget *budget)
{
    uint64_t capacity = max_u64(MIN_PLACES, dir->names.count + (uint64_t)dir->names.count / 2);
    struct dir_place *places =
        capacity <= UINT32_MAX ? budget_alloc(budget, capacity * sizeof *places) : NULL;
    if (!places)
        return false;
    uint32_t count = 0;
    for (uint32_t i = 0; i < dir->place_count; i++)
        if (dir->places[i].entry)
            places[count++] = dir->places[i];
    free_places(dir, budget);
    dir->places = places;
    dir->place_count = count;
    dir->place_capacity = (uint32_t)capacity;
    return true;
}

static int add_entry(struct dir *dir, struct budget *budget, const char *name, struct inode *inode)
{
    if (dir->place_count == dir->place_capacity && !compact_places(dir, budget))
        return -ENOSPC;
    struct dir_entry *entry = budget_alloc(budget, entry_bytes(name));
    if (!entry)
        return -ENOSPC;
    memcpy(entry->name, name, strlen(name) + 1);
    entry->inode = inode;
    entry->hash = hash_name(name);
    entry->cookie = max_u64(dir->last_cookie, DIR_RESERVED_COOKIES) + 1;
    if (table_insert(&dir->names, budget, &entry->link, hash_entry)) {
        budget_free(budget, entry, entry_bytes(name));
        return -ENOSPC;
    }
    dir->last_cookie = entry->cookie;
    dir->places[dir->place_count++] = (struct dir_place){entry->cookie, entry};
    return 0;
}

int dir_add(struct dir *dir, struct budget *budget, const char *name, struct inode *inode)
{
    int status = add_entry(dir, budget, name, inode);
    if (!dir->names.count)
        free_places(dir, budget);
    return status;
}

uint32_t dir_position(const struct dir *dir, uint64_t cookie)
{
    if (cookie <= DIR_RESERVED_COOKIES)
        return dir->place_count;
    uint32_t low = 0, high = dir->place_count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (dir->places[middle].cookie < cookie)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct dir_entry *dir_next(const struct dir *dir, uint32_t *position)
{
    while (*position)
        if (dir->places[--*position].entry)
            return dir->places[*position].entry;
    return NULL;
}

void dir_remove(struct dir *dir, struct budget *budget, struct dir_entry *entry)
{
    dir->places[dir_position(dir, entry->cookie)].entry = NULL;
    while (dir->place_count && !dir->places[dir->place_count - 1].entry)
        dir->place_count--;
    table_remove(&dir->names, budget, &entry->link, hash_entry);
    budget_free(budget, entry, entry_bytes(entry->name));
    if (!dir->names.count)
        free_places(dir, budget);
    else if (dir->names.count < dir->place_capacity / 4)
        compact_places(dir, budget);
}

void dir_clear(struct dir *dir, struct budget *budget)
{
    uint32_t position = dir->place_count;
    for (struct dir_entry *entry; (entry = dir_next(dir, &position));)
        budget_free(budget, entry, entry_bytes(entry->name));
    table_clear(&dir->names, budget);
    free_places(dir, budget);
}
