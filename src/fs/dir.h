/*
 * The entries of one directory, indexed by name and by order of creation. Each entry has a
 * *cookie*, a number that only rises, from which a listing can resume. The caller locks the
 * directory.
 */
#pragma once

#include "base/table.h"

struct dir_entry {
    struct table_link link;
    struct inode *inode;
    uint64_t cookie;
    uint32_t hash;
    char name[];
};

struct dir {
    struct table names;
    /* Sorted by cookie. A removed entry leaves a gap, until the array is next compacted. */
    struct dir_place {
        uint64_t cookie;
        struct dir_entry *entry;
    } * places;
    uint32_t place_count, place_capacity;
    uint64_t last_cookie;
    struct inode *parent; /* the root is its own parent; NULL once the directory is removed */
};

/* Cookies up to this one are left for "." and "..". */
#define DIR_RESERVED_COOKIES 2

struct dir_entry *dir_find(const struct dir *dir, const char *name);

/* The name must be new. -ENOSPC if the budget is spent. */
int dir_add(struct dir *dir, struct budget *budget, const char *name, struct inode *inode);
void dir_remove(struct dir *dir, struct budget *budget, struct dir_entry *entry);
void dir_clear(struct dir *dir, struct budget *budget);

/*
 * Listings run from the newest entry to the oldest, as on tmpfs, so that a program which renames
 * what it lists never sees the new names. dir_position() gives the position after `cookie`, or the
 * start for 0. Call dir_next() from there until it returns NULL.
 */
uint32_t dir_position(const struct dir *dir, uint64_t cookie);
struct dir_entry *dir_next(const struct dir *dir, uint32_t *position);
