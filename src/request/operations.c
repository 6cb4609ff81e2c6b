/* The syntax of the operations that have few options. */
#include "request/operations.h"

#include <errno.h>
#include <strings.h>

#define ALGORITHM_NAME(id, name) #name,
#define ALGORITHM_WORD(id, name) " " #name

const char *hash_algorithm_name(enum hash_algorithm algorithm)
{
    static const char *const names[] = {HASH_ALGORITHMS(ALGORITHM_NAME)};
    return names[algorithm];
}

static int choose_algorithm(struct request *request, const char *name, struct error *error)
{
    for (enum hash_algorithm algorithm = 0; algorithm < HASH_ALGORITHM_COUNT; algorithm++) {
        if (!strcasecmp(name, hash_algorithm_name(algorithm))) {
            request->algorithm = algorithm;
            return 0;
        }
    }
    return error_set(error, -EINVAL,
                     "unknown algorithm '%.99s'; choose from:" HASH_ALGORITHMS(ALGORITHM_WORD),
                     name);
}

static int apply_hash(struct request *request, int key, const char *value, struct error *error)
{
    if (key == 'a')
        return choose_algorithm(request, value, error);
    request->recursive = true;
    return 0;
}

static const struct option_spec hash_options[] = {
    {'a', "algorithm", "ALGO", "one of:" HASH_ALGORITHMS(ALGORITHM_WORD)},
    {'r', "recursive", NULL, "hash all files under each directory"},
    COMMON_OPTIONS,
};

const struct operation operation_hash = {
    .id = OPERATION_HASH,
    .name = "hash",
    .synopsis = "[-a ALGO] [-r] PATH...",
    .summary = "print the digest of each file",
    .options = hash_options,
    .command_file = true,
    .failure_status = 1,
    .apply = apply_hash,
};

static const struct option_spec no_options[] = {COMMON_OPTIONS};

const struct operation operation_stats = {
    .id = OPERATION_STATS,
    .name = "stats",
    .synopsis = "MOUNT",
    .summary = "print the figures of a volume",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};

static int finish_chunks(struct request *request, struct error *error)
{
    (void)error;
    request->json = true;
    return 0;
}

const struct operation operation_chunks = {
    .id = OPERATION_CHUNKS,
    .name = "chunks",
    .synopsis = "FILE",
    .summary = "print where a file lies on the device, as JSON",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
    .finish = finish_chunks,
};

const struct operation operation_fsck = {
    .id = OPERATION_FSCK,
    .name = "fsck",
    .synopsis = "MOUNT",
    .summary = "check maps, reference counts and the allocator against each other",
    .options = no_options,
    .single_path = true,
    .failure_status = 1,
};
