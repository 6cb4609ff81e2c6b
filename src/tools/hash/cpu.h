/* The serial algorithms (see job.h) on a processor core, for host.c. */
#pragma once

#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/md5.h>
#include <openssl/sha.h>
/* So that the layout of xxHash's states does not depend on the installed library. */
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "tools/hash/options.h"

struct hash_cpu {
    enum hash_algorithm algorithm;
    union {
        SHA256_CTX sha256;
        SHA512_CTX sha512;
        SHA_CTX sha1;
        MD5_CTX md5;
        XXH64_state_t xxh64;
        XXH32_state_t xxh32;
        uint64_t fnv;
    } state;
};

/*
 * False if the algorithm needs libcrypto, and that cannot be loaded. The functions below may be
 * used only after this has returned true.
 */
bool hash_cpu_offers(enum hash_algorithm algorithm);

void hash_cpu_begin(struct hash_cpu *hash, enum hash_algorithm algorithm);
void hash_cpu_add(struct hash_cpu *hash, const uint8_t *data, size_t length);

/* Adds any number of zeros in next to no time, or returns false if the algorithm cannot. */
bool hash_cpu_add_zeros(struct hash_cpu *hash, uint64_t length);

void hash_cpu_end(struct hash_cpu *hash, uint8_t *digest);
