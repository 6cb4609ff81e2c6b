/*
 * libcrypto is loaded when first wanted, since linking it would cost every mount time and memory.
 * Its old functions are used because EVP reads configuration files, loads providers, may refuse MD5
 * by policy, and frees its state at exit under threads that are still running.
 */
#include "tools/hash/cpu.h"

#include <dlfcn.h>
#include <openssl/opensslv.h>
#include <pthread.h>

#include "hash/hash_abi.h"
#include "tools/hash/hasher.h"

#define QUOTE(text) #text
#define LIBRARY_NAME(version) "libcrypto.so." QUOTE(version)
#define LIBRARY LIBRARY_NAME(OPENSSL_SHLIB_VERSION)

static struct routines {
    int (*init)(void *state);
    int (*update)(void *state, const void *data, size_t length);
    int (*final)(uint8_t *digest, void *state);
} routines[HASH_ALGORITHM_COUNT];

#define FIND_ROUTINES(library, name)                                                               \
    (struct routines)                                                                              \
    {                                                                                              \
        dlsym(library, name "_Init"), dlsym(library, name "_Update"),                              \
            dlsym(library, name "_Final")                                                          \
    }

static void load_library(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
    if (!library) {
        log_warning("cannot load " LIBRARY
                    ", so there is no sha512, and sha256, sha1 and md5 of large files are slow");
        return;
    }
    routines[HASH_SHA256] = FIND_ROUTINES(library, "SHA256");
    routines[HASH_SHA512] = FIND_ROUTINES(library, "SHA512");
    routines[HASH_SHA1] = FIND_ROUTINES(library, "SHA1");
    routines[HASH_MD5] = FIND_ROUTINES(library, "MD5");
}

bool hash_cpu_offers(enum hash_algorithm algorithm)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (algorithm == HASH_FNV1A64 || algorithm == HASH_XXH64 || algorithm == HASH_XXH32)
        return true;
    pthread_once(&once, load_library);
    return routines[algorithm].init && routines[algorithm].update && routines[algorithm].final;
}

void hash_cpu_begin(struct hash_cpu *hash, enum hash_algorithm algorithm)
{
    hash->algorithm = algorithm;
    if (algorithm == HASH_FNV1A64)
        hash->state.fnv = FNV_BASIS;
    else if (algorithm == HASH_XXH64)
        XXH64_reset(&hash->state.xxh64, 0);
    else if (algorithm == HASH_XXH32)
        XXH32_reset(&hash->state.xxh32, 0);
    else
        routines[algorithm].init(&hash->state);
}

static uint64_t fnv_add(uint64_t fnv, const uint8_t *data, size_t length)
{
    for (size_t i = 0; i < length; i++)
        fnv = (fnv ^ data[i]) * FNV_PRIME;
    return fnv;
}

void hash_cpu_add(struct hash_cpu *hash, const uint8_t *data, size_t length)
{
    if (hash->algorithm == HASH_FNV1A64)
        hash->state.fnv = fnv_add(hash->state.fnv, data, length);
    else if (hash->algorithm == HASH_XXH64)
        XXH64_update(&hash->state.xxh64, data, length);
    else if (hash->algorithm == HASH_XXH32)
        XXH32_update(&hash->state.xxh32, data, length);
    else
        routines[hash->algorithm].update(&hash->state, data, length);
}

bool hash_cpu_add_zeros(struct hash_cpu *hash, uint64_t length)
{
    if (hash->algorithm != HASH_FNV1A64)
        return false;
    for (uint64_t power = FNV_PRIME; length; length >>= 1, power *= power)
        if (length & 1)
            hash->state.fnv *= power;
    return true;
}

void hash_cpu_end(struct hash_cpu *hash, uint8_t *digest)
{
    if (hash->algorithm == HASH_FNV1A64)
        hash_put_number(digest, hash->state.fnv, sizeof hash->state.fnv);
    else if (hash->algorithm == HASH_XXH64)
        hash_put_number(digest, XXH64_digest(&hash->state.xxh64), sizeof(XXH64_hash_t));
    else if (hash->algorithm == HASH_XXH32)
        hash_put_number(digest, XXH32_digest(&hash->state.xxh32), sizeof(XXH32_hash_t));
    else
        routines[hash->algorithm].final(digest, &hash->state);
}
