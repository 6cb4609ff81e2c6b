/* The hash job: which file is hashed how, and where. */
#include "jobs/hash.h"

#include <errno.h>
#include <stdlib.h>

#include "jobs/hash_cpu.h"
#include "jobs/hasher.h"

/*
 * The threshold for the serial algorithms: the device needs this many files in flight to keep up
 * with the host's 8 threads. docs/performance.md has the measurement.
 */
#define DEVICE_BREAK_EVEN_FILES 256

#define SIZE_CLASSES 64 /* by the number of bits */

/* NULL for the serial ones. */
static const struct hasher *const hashers[HASH_ALGORITHM_COUNT] = {
    [HASH_XXH3] = &hasher_xxh3,   [HASH_XXH128] = &hasher_xxh128, [HASH_BLAKE3] = &hasher_blake3,
    [HASH_CRC32] = &hasher_crc32, [HASH_CRC32C] = &hasher_crc32c,
};

void hash_conclude(struct hashing *hashing, size_t entry, int error)
{
    const struct view_entry *source = &hashing->job->view->entries[entry];
    struct hash_result *result = &hashing->results[entry];
    result->error = source->error ? source->error : error;
    if (!result->error && store_damaged(hashing->job->store, &source->file, 0, MAP_END))
        result->error = -EIO;
    result->done = true;
}

/*
 * The device is busy for as long as its longest file takes. So it gets the largest set of short
 * files that is DEVICE_BREAK_EVEN_FILES times as long as that one; this returns the least size
 * left.
 */
static uint64_t break_even_size(const struct hashing *hashing, enum hash_algorithm algorithm)
{
    const struct view *view = hashing->job->view;
    double totals[SIZE_CLASSES] = {0}, total = 0; /* sparse files could overflow an integer */
    uint64_t longest[SIZE_CLASSES] = {0}, least = 0;
    for (size_t i = 0; i < view->count; i++) {
        uint64_t size = view->entries[i].file.size;
        if (hashing->results[i].algorithm != algorithm || !size)
            continue;
        int class = __builtin_clzll(1) - __builtin_clzll(size);
        totals[class] += (double)size;
        longest[class] = max_u64(longest[class], size);
    }
    for (size_t class = 0; class < SIZE_CLASSES; class ++) {
        total += totals[class];
        if (longest[class] && total >= (double)longest[class] * DEVICE_BREAK_EVEN_FILES)
            least = longest[class] + 1;
    }
    return least;
}

/* Returns how many files of a serial algorithm it gave to the host. */
static size_t place_files(struct hashing *hashing, enum hash_algorithm algorithm)
{
    const struct job *job = hashing->job;
    enum hash_place place = job->request.hash.place;
    if (place == HASH_ON_DEVICE)
        return 0;
    uint64_t least = place == HASH_ON_HOST ? 0 : break_even_size(hashing, algorithm);
    size_t count = 0;
    for (size_t i = 0; i < job->view->count; i++) {
        struct hash_result *result = &hashing->results[i];
        if (result->algorithm == algorithm && job->view->entries[i].file.size >= least) {
            result->on_host = hash_cpu_offers(algorithm);
            count += result->on_host;
        }
    }
    return count;
}

/* Returns how many files the host is to hash. */
static size_t plan(struct hashing *hashing)
{
    const struct job *job = hashing->job;
    const struct hash_options *options = &job->request.hash;
    const struct hash_claim *claims = BUF_ITEMS(&options->claims, struct hash_claim);
    bool used[HASH_ALGORITHM_COUNT] = {0};
    for (size_t i = 0; i < job->view->count; i++) {
        enum hash_algorithm algorithm =
            options->check ? claims[job->first_path + i].algorithm : options->algorithm;
        hashing->results[i].algorithm = algorithm;
        used[algorithm] = true;
    }
    size_t on_host = 0;
    for (enum hash_algorithm algorithm = 0; algorithm < HASH_ALGORITHM_COUNT; algorithm++)
        if (used[algorithm] && !hashers[algorithm])
            on_host += place_files(hashing, algorithm);
    return on_host;
}

/* A list may mix algorithms. A serial one takes all its files at once, to have many in flight. */
static int hash_on_device(struct hashing *hashing)
{
    const struct hash_result *results = hashing->results;
    size_t count = hashing->job->view->count;
    int status = 0;
    for (size_t first = 0, end; !status && first < count; first = end) {
        enum hash_algorithm algorithm = results[first].algorithm;
        end = first + 1;
        if (hashers[algorithm]) {
            while (end < count && results[end].algorithm == algorithm)
                end++;
            status = hash_parallel(hashing, hashers[algorithm], first, end);
        } else if (!results[first].on_host && !results[first].done) {
            status = hash_serial(hashing, algorithm);
        }
    }
    return status;
}

static void begin_document(struct job *job)
{
    const struct hash_options *options = &job->request.hash;
    if (!options->check)
        document_string(&job->document, "algorithm", hash_algorithm_name(options->algorithm));
    document_open_array(&job->document, "files");
}

static int run(struct job *job)
{
    struct hashing hashing = {job,
                              .results = calloc(job->view->count + 1, sizeof *hashing.results)};
    if (!hashing.results)
        return -ENOMEM;
    size_t on_host = plan(&hashing);
    if (on_host && on_host == job->view->count)
        job->ran_on = "host";
    if (job->request.json)
        begin_document(job);
    struct hash_host *host;
    int status = hash_host_start(&hashing, on_host, &host);
    if (!status)
        status = hash_host_finish(host, hash_on_device(&hashing));
    free(hashing.results);
    return status;
}

const struct job_type job_hash = {.reads_files = true, .uses_kernels = true, .run = run};
