/* The syntax of hash, which follows sha256sum's. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "tools/hash/options.h"

#define DESCRIBE_ALGORITHM(id, name, bytes) {#name, bytes},
#define ALGORITHM_WORD(id, name, bytes) " " #name

static const struct {
    const char *name;
    size_t digest_bytes;
} algorithms[] = {HASH_ALGORITHMS(DESCRIBE_ALGORITHM)};

enum {
    OPTION_RUN_ON = OPTION_HELP + 100,
    OPTION_TAG,
    OPTION_UNTAGGED,
    OPTION_QUIET,
    OPTION_STATUS,
    OPTION_STRICT,
    OPTION_IGNORE_MISSING,
};

static const struct option_spec options[] = {
    {'a', "algorithm", "ALGO", "one of:" HASH_ALGORITHMS(ALGORITHM_WORD)},
    {'r', "recursive", NULL, "hash all files under each directory"},
    {'R', "dereference-recursive", NULL, "the same, and follow all symlinks"},
    {OPTION_TAG, "tag", NULL, "print ALGO (PATH) = DIGEST; the default for xxh3"},
    {OPTION_UNTAGGED, "untagged", NULL, "print DIGEST and PATH alone; the default for the others"},
    {'c', "check", NULL, "each PATH is a list of digests: check the files that it names"},
    {OPTION_QUIET, "quiet", NULL, "with -c, leave out the files that are OK"},
    {OPTION_STATUS, "status", NULL, "with -c, let the exit status alone tell"},
    {OPTION_STRICT, "strict", NULL, "with -c, fail if a line is improperly formatted"},
    {OPTION_IGNORE_MISSING, "ignore-missing", NULL, "with -c, pass over files that do not exist"},
    {OPTION_RUN_ON, "run-on", "PLACE", "auto, device or host: for sha256, sha1, md5 and fnv1a64"},
    COMMON_OPTIONS,
};

const char *hash_algorithm_name(enum hash_algorithm algorithm)
{
    return algorithms[algorithm].name;
}

size_t hash_digest_bytes(enum hash_algorithm algorithm)
{
    return algorithms[algorithm].digest_bytes;
}

enum hash_algorithm hash_algorithm_find(const char *name, size_t length)
{
    enum hash_algorithm found = 0;
    while (found < HASH_ALGORITHM_COUNT && (strlen(algorithms[found].name) != length ||
                                            strncasecmp(name, algorithms[found].name, length) != 0))
        found++;
    return found;
}

void hash_set_describe(unsigned set, struct buf *out)
{
    for (; set; set &= set - 1)
        buf_printf(out, "-a %s%s", hash_algorithm_name(hash_set_first(set)),
                   hash_set_has_several(set) ? " or " : "");
}

void hash_options_free(void *contents)
{
    struct hash_options *hash = contents;
    buf_free(&hash->lists);
    buf_free(&hash->claims);
    buf_free(&hash->names);
}

static int choose_algorithm(struct hash_options *hash, const char *name, struct error *error)
{
    enum hash_algorithm algorithm = hash_algorithm_find(name, strlen(name));
    if (algorithm == HASH_ALGORITHM_COUNT)
        return error_set(error, -EINVAL,
                         "unknown algorithm '%.99s'; choose from:" HASH_ALGORITHMS(ALGORITHM_WORD),
                         name);
    hash->algorithm = algorithm;
    hash->algorithm_given = true;
    return 0;
}

static int choose_place(struct hash_options *hash, const char *name, struct error *error)
{
    static const char *const names[] = {"auto", "device", "host"};
    for (enum hash_place place = 0; place < ARRAY_LEN(names); place++) {
        if (!strcmp(name, names[place])) {
            hash->place = place;
            return 0;
        }
    }
    return error_set(error, -EINVAL, "unknown place '%.99s'; choose from: auto device host", name);
}

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    struct hash_options *hash = hash_options(request);
    switch (key) {
    case 'a':
        return choose_algorithm(hash, value, error);
    case OPTION_RUN_ON:
        return choose_place(hash, value, error);
    case 'r':
    case 'R':
        request->recursive = true;
        request->follow |= key == 'R';
        break;
    case OPTION_TAG:
    case OPTION_UNTAGGED:
        hash->format = key == OPTION_TAG ? HASH_TAGGED : HASH_UNTAGGED;
        break;
    case 'c':
        hash->check = true;
        break;
    case OPTION_QUIET:
        hash->verbosity = HASH_SAY_FAILURES;
        break;
    case OPTION_STATUS:
        hash->verbosity = HASH_SAY_NOTHING;
        break;
    case OPTION_STRICT:
        hash->strict = true;
        break;
    case OPTION_IGNORE_MISSING:
        hash->ignore_missing = true;
        break;
    default:
        break;
    }
    return 0;
}

static int load_list(struct request *request, const char *path, struct error *error)
{
    struct buf text = {0};
    int status = request_load(request, path, &text, error);
    if (!status)
        status = hash_list_add(hash_options(request), path, &text, error);
    buf_free(&text);
    return status;
}

/* Reads the lists of -c, and replaces the request's paths with the file names in those lists. */
static int load_lists(struct request *request, struct error *error)
{
    for (size_t i = 0; i < request->path_count; i++) {
        int status = load_list(request, request->paths[i], error);
        if (status)
            return status;
    }
    const struct buf *names = &hash_options(request)->names;
    buf_truncate(&request->operands, 0);
    for (size_t at = 0; at < names->length; at += strlen(names->data + at) + 1) {
        const char *name = names->data + at;
        if (!BUF_PUSH(&request->operands, name))
            return error_no_memory(error);
    }
    request->paths = BUF_ITEMS(&request->operands, const char *);
    request->path_count = BUF_COUNT(&request->operands, const char *);
    return 0;
}

/*
 * Refuses --run-on device for an algorithm that has no kernel. A digest that may be from several
 * algorithms does not count as asking for any of them.
 */
static int check_place(const struct hash_options *hash, struct error *error)
{
    unsigned asked = hash->check ? 0 : HASH_BIT(hash->algorithm);
    const struct hash_expected *claims = BUF_ITEMS(&hash->claims, struct hash_expected);
    for (size_t i = 0; i < BUF_COUNT(&hash->claims, struct hash_expected); i++)
        asked |= hash_set_has_several(claims[i].algorithms) ? 0 : claims[i].algorithms;
    if (hash->place != HASH_ON_DEVICE || !(asked & HASH_HOST_ONLY))
        return 0;
    return error_set(error, -EINVAL, "%s runs only on the host; leave out --run-on device",
                     hash_algorithm_name(hash_set_first(asked & HASH_HOST_ONLY)));
}

static int finish(struct request *request, struct error *error)
{
    const struct hash_options *hash = hash_options(request);
    if (!hash->check && (hash->strict || hash->ignore_missing || hash->verbosity != HASH_SAY_ALL))
        return error_set(error, -EINVAL,
                         "--quiet, --status, --strict and --ignore-missing are only for -c");
    if (hash->check && hash->format != HASH_USUAL_FORMAT)
        return error_set(error, -EINVAL, "--tag and --untagged are not for -c, which reads both");
    /* JSON jobs ask for recursion by default, but each claim is about one file. */
    request->recursive = request->recursive && !hash->check;
    request->follow = request->follow && !hash->check;
    int status = hash->check ? load_lists(request, error) : 0;
    return status ? status : check_place(hash, error);
}

const struct operation operation_hash = {
    .name = "hash",
    .json_name = "hash",
    .synopsis = "[-a ALGO] [-r | -R | -c] PATH...",
    .summary = "print the digest of each file, or check lists of digests, as sha256sum does",
    .options = options,
    .command_file = true,
    .quotes_names = true,
    .failure_status = 1,
    .options_bytes = sizeof(struct hash_options),
    .free_options = hash_options_free,
    .apply = apply,
    .finish = finish,
};
