/* The options of hash, and the table of its algorithms. */
#pragma once

#include "base/buf.h"
#include "base/log.h"
#include "proto/request.h"

/*
 * Each row gives an algorithm's identifier, its name and the bytes of its digest. The first row is
 * the default. With -c, algorithms with digests of one length are tried in this order.
 * tools/hash/job.h says what else a new algorithm needs.
 */
#define HASH_ALGORITHMS(X)                                                                         \
    X(XXH3, xxh3, 8)                                                                               \
    X(XXH128, xxh128, 16)                                                                          \
    X(BLAKE3, blake3, 32)                                                                          \
    X(CRC32, crc32, 4)                                                                             \
    X(CRC32C, crc32c, 4)                                                                           \
    X(XXH64, xxh64, 8)                                                                             \
    X(XXH32, xxh32, 4)                                                                             \
    X(SHA256, sha256, 32)                                                                          \
    X(SHA512, sha512, 64)                                                                          \
    X(SHA1, sha1, 20)                                                                              \
    X(MD5, md5, 16)                                                                                \
    X(FNV1A64, fnv1a64, 8)

#define HASH_DIGEST_BYTES 64 /* the longest */

#define HASH_ENUM(id, name, bytes) HASH_##id,
enum hash_algorithm {
    HASH_ALGORITHMS(HASH_ENUM) HASH_ALGORITHM_COUNT
};
#undef HASH_ENUM

/* A set of algorithms has a bit for each. */
#define HASH_BIT(algorithm) (1U << (algorithm))
#define HASH_ALL (HASH_BIT(HASH_ALGORITHM_COUNT) - 1)
/* Those that have no kernel. */
#define HASH_HOST_ONLY (HASH_BIT(HASH_XXH64) | HASH_BIT(HASH_XXH32) | HASH_BIT(HASH_SHA512))

/* The first algorithm of a set, which must not be empty. */
static inline enum hash_algorithm hash_set_first(unsigned set)
{
    return (enum hash_algorithm)__builtin_ctz(set);
}

static inline bool hash_set_has_several(unsigned set)
{
    return set & (set - 1);
}

/* Adds "-a md5 or -a xxh128", or the like. */
void hash_set_describe(unsigned set, struct buf *out);

const char *hash_algorithm_name(enum hash_algorithm algorithm);
size_t hash_digest_bytes(enum hash_algorithm algorithm);

/* In any letter case. HASH_ALGORITHM_COUNT if there is none of that name. */
enum hash_algorithm hash_algorithm_find(const char *name, size_t length);

/* The value of --run-on, which applies to the serial algorithms only. */
enum hash_place {
    HASH_ANYWHERE,
    HASH_ON_DEVICE,
    HASH_ON_HOST,
};

enum hash_format {
    HASH_USUAL_FORMAT, /* that of the algorithm's own tool */
    HASH_TAGGED,
    HASH_UNTAGGED,
};

enum hash_verbosity {
    HASH_SAY_ALL,
    HASH_SAY_FAILURES,
    HASH_SAY_NOTHING,
};

/* What one line of a -c list expects of its file. */
struct hash_expected {
    unsigned algorithms; /* the set of algorithms that the digest may be from */
    bool inferred;       /* that set was inferred from the digest's length alone */
    uint8_t digest[HASH_DIGEST_BYTES];
};

struct hash_list {
    const char *name;
    size_t end;       /* the index after its last claim */
    size_t malformed; /* the number of malformed lines */
};

struct hash_options {
    enum hash_algorithm algorithm;
    bool algorithm_given;
    enum hash_place place;
    enum hash_format format;

    bool check, strict, ignore_missing;
    enum hash_verbosity verbosity;
    struct buf lists;  /* of struct hash_list; each has at least one claim */
    struct buf claims; /* of struct hash_expected: one for each path of the request */
    struct buf names;  /* the file name of each claim, followed by a NUL */
};

void hash_options_free(void *contents);

/*
 * Parses and adds a list as sha256sum and its kin print it. `name` must outlive the options, and
 * `text` is overwritten. Fails with -ENODATA if no line is usable, or -ENOMEM.
 */
int hash_list_add(struct hash_options *options, const char *name, struct buf *text,
                  struct error *error);

extern const struct operation operation_hash;

static inline struct hash_options *hash_options(const struct request *request)
{
    return request->options;
}
