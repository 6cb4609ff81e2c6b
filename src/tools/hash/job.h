/*
 * The hash tool, and what its files share. An algorithm is parallel if the blocks of one file can
 * be hashed at once (XXH3, BLAKE3, CRC), and serial if they must be hashed in order (SHA, MD5,
 * FNV).
 *
 *   options*.c     the command line, the table of algorithms, and the lists that -c reads
 *   job.c          decides for each file which algorithm runs, and where
 *   parallel.c     runs a parallel algorithm on the device, through its struct hasher
 *   xxh3.c, blake3.c, crc.c
 *                  the hashers
 *   serial.c       runs a serial algorithm on the device, over many files at once
 *   host.c, cpu.c  run a serial algorithm on host threads, for few or large files
 *   kernels*.c     the kernels of cl/hash, with their host versions and tests
 *   print.c        the output
 *
 * To add an algorithm, add a row to HASH_ALGORITHMS in options.h, and then:
 *
 * - Parallel: define a struct hasher (hasher.h) in a file of its own, and add it to `hashers` in
 *   job.c. Write its kernel in cl/hash, and define that in kernels.c.
 * - Serial: add it to cpu.c. If it has no kernel, add it to HASH_HOST_ONLY in options.h. Otherwise
 *   write the kernel in cl/hash, define that in kernels_serial.c, and add a row to `algorithms` in
 *   serial.c.
 *
 * A new kernel is also declared in kernels.h, and listed in `hash_kernels` in kernels.c.
 */
#pragma once

#include "job/job.h"
#include "tools/hash/options.h"

struct hasher;

/* One for each entry of the view. */
struct hash_result {
    /*
     * Set before each pass over the files. With -c, a digest whose length fits several algorithms
     * takes a pass for each, until one matches.
     */
    enum hash_algorithm algorithm;
    unsigned untried; /* the set of algorithms left for later passes */
    bool due;         /* the file is to be hashed in this pass */
    bool on_host;

    atomic_bool done; /* set last, by any thread, to publish `error` and `digest` */
    int error;
    uint8_t digest[HASH_DIGEST_BYTES];
};

/* The counts for the list that is being checked. */
struct hash_tally {
    size_t matched, mismatched, unreadable;
    /* The set of algorithms tried on mismatched digests whose algorithm was inferred. */
    unsigned tried;
    bool weakened; /* a digest matched as xxh128, and might have been meant as md5 */
};

struct hashing {
    struct job *job;
    struct hash_result *results;

    /* For print.c: the number of entries printed, and the index and counts of the current list. */
    size_t printed;
    size_t list;
    struct hash_tally tally;
};

/* With -c, what the list says of an entry. */
const struct hash_expected *hash_expected_of(const struct hashing *hashing, size_t entry);
bool hash_matches(const struct hashing *hashing, size_t entry);

/*
 * Call it once an entry's digest is written, or the entry has failed with `error`. Marks the result
 * as done, unless another algorithm is still to be tried.
 */
void hash_conclude(struct hashing *hashing, size_t entry, int error);

/* print.c */

/*
 * Prints the results that are done, up to the first that is not. It may wait for the client, so
 * hold no workspace.
 */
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
