/* What the files of the hash job share. */
#pragma once

#include "job/job.h"
#include "tools/hash/options.h"

struct hasher;

/* One for each entry of the view. */
struct hash_result {
    /* Set before each pass. A digest that may be from several algorithms takes a pass for each. */
    enum hash_algorithm algorithm;
    unsigned untried; /* the set of those for later passes */
    bool due;         /* in this pass */
    bool on_host;

    atomic_bool done; /* publishes the rest, which may come from any thread */
    int error;
    uint8_t digest[HASH_DIGEST_BYTES];
};

/* Of the list that is being checked. */
struct hash_tally {
    size_t matched, mismatched, unreadable;
    unsigned tried; /* the set of algorithms of mismatched digests that did not tell theirs */
    bool weakened;  /* a digest matched as xxh128, and might have been meant as md5 */
};

struct hashing {
    struct job *job;
    struct hash_result *results;

    /* For print.c. */
    size_t printed;
    size_t list;
    struct hash_tally tally;
};

/* With -c, what the list says of an entry. */
const struct hash_claim *hash_claim_of(const struct hashing *hashing, size_t entry);
bool hash_matches(const struct hashing *hashing, size_t entry);

/*
 * Publishes the result of an entry whose digest was written, or that failed with `error`, unless
 * another algorithm is still to be tried.
 */
void hash_conclude(struct hashing *hashing, size_t entry, int error);

/* print.c */

/* Prints the results that are done and in turn. May wait for the reader: hold no workspace. */
int hash_print(struct hashing *hashing);

/* parallel.c */

/* Hashes and prints the entries from `first` up to `end`. */
int hash_parallel(struct hashing *hashing, const struct hasher *hasher, size_t first, size_t end);

/* serial.c */

/* Hashes and prints the entries of one serial algorithm that are `due` and not `on_host`. */
int hash_serial(struct hashing *hashing, enum hash_algorithm algorithm);

/* host.c */

/* Threads that hash the entries that are `due` and `on_host`, of which there are `count`. */
struct hash_host;
int hash_host_start(struct hashing *hashing, size_t count, struct hash_host **out);

/* Prints until the threads are done, or stops them if `status` is an error. Frees `host`. */
int hash_host_finish(struct hash_host *host, int status);
