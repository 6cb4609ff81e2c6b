/*
 * The hash job: decides which algorithm hashes each file, and where. job.h has a map of the folder.
 */
#include "tools/hash/job.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tools/hash/cpu.h"
#include "tools/hash/hasher.h"
#include "tools/hash/kernels.h"

/*
 * The threshold for the serial algorithms: the device needs this many files in flight to keep up
 * with the host's 8 threads. docs/performance.md has the measurement.
 */
#define DEVICE_BREAK_EVEN_FILES 256

#define SIZE_CLASSES 64 /* files are grouped by the number of bits in their size */

/* The parallel algorithms. A serial one has NULL. */
static const struct hasher *const hashers[HASH_ALGORITHM_COUNT] = {
    [HASH_XXH3] = &hasher_xxh3,   [HASH_XXH128] = &hasher_xxh128, [HASH_BLAKE3] = &hasher_blake3,
    [HASH_CRC32] = &hasher_crc32, [HASH_CRC32C] = &hasher_crc32c,
};

const struct hash_expected *hash_expected_of(const struct hashing *hashing, size_t entry)
{
    const struct job *job = hashing->job;
    return &BUF_ITEMS(&hash_options(&job->request)->claims,
                      struct hash_expected)[job->first_path + entry];
}

bool hash_matches(const struct hashing *hashing, size_t entry)
{
    const struct hash_result *result = &hashing->results[entry];
    return !result->error && !memcmp(result->digest, hash_expected_of(hashing, entry)->digest,
                                     hash_digest_bytes(result->algorithm));
}

void hash_conclude(struct hashing *hashing, size_t entry, int error)
{
    const struct view_entry *source = &hashing->job->view->entries[entry];
    struct hash_result *result = &hashing->results[entry];
    result->error = source->error ? source->error : error;
    if (!result->error && store_damaged(hashing->job->store, &source->file, 0, MAP_END))
        result->error = -EIO;
    result->done = result->error || !result->untried || hash_matches(hashing, entry);
}

static bool is_due(const struct hash_result *result, enum hash_algorithm algorithm)
{
    return result->due && result->algorithm == algorithm;
}

/*
 * For a serial algorithm, returns the size from which files go to the host. The device is busy for
 * as long as its longest file takes. So it gets the largest set of short files whose total size is
 * at least DEVICE_BREAK_EVEN_FILES times that of the longest among them.
 */
static uint64_t break_even_size(const struct hashing *hashing, enum hash_algorithm algorithm)
{
    const struct view *view = hashing->job->view;
    double totals[SIZE_CLASSES] = {0}, total = 0; /* sparse files could overflow an integer */
    uint64_t longest[SIZE_CLASSES] = {0}, least = 0;
    for (size_t i = 0; i < view->count; i++) {
        uint64_t size = view->entries[i].file.size;
        if (!is_due(&hashing->results[i], algorithm) || !size)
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

/* Sets `on_host` for the files of a serial algorithm, and returns how many go to the host. */
static size_t place_files(struct hashing *hashing, enum hash_algorithm algorithm)
{
    const struct job *job = hashing->job;
    enum hash_place place =
        HASH_BIT(algorithm) & HASH_HOST_ONLY ? HASH_ON_HOST : hash_options(&job->request)->place;
    if (place == HASH_ON_DEVICE)
        return 0;
    uint64_t least = place == HASH_ON_HOST ? 0 : break_even_size(hashing, algorithm);
    size_t count = 0;
    for (size_t i = 0; i < job->view->count; i++) {
        struct hash_result *result = &hashing->results[i];
        if (is_due(result, algorithm) && job->view->entries[i].file.size >= least) {
            result->on_host = hash_cpu_offers(algorithm);
            count += result->on_host;
        }
    }
    return count;
}

/* Gives each file that is not done its next algorithm, and returns the set of algorithms chosen. */
static unsigned choose_algorithms(struct hashing *hashing)
{
    unsigned used = 0;
    for (size_t i = 0; i < hashing->job->view->count; i++) {
        struct hash_result *result = &hashing->results[i];
        bool again = result->due;
        result->due = !result->done;
        if (!result->due)
            continue;
        if (again)
            hashing->job->done_bytes -= hashing->job->view->entries[i].file.size;
        result->algorithm = hash_set_first(result->untried);
        result->untried &= ~HASH_BIT(result->algorithm);
        result->on_host = false;
        used |= HASH_BIT(result->algorithm);
    }
    return used;
}

/* A list may mix algorithms. A serial one takes all its files at once, to have many in flight. */
static int hash_on_device(struct hashing *hashing)
{
    const struct hash_result *results = hashing->results;
    size_t count = hashing->job->view->count;
    unsigned serial_done = 0;
    int status = 0;
    for (size_t first = 0, end; !status && first < count; first = end) {
        enum hash_algorithm algorithm = results[first].algorithm;
        end = first + 1;
        if (!results[first].due || results[first].on_host || serial_done & HASH_BIT(algorithm))
            continue;
        if (hashers[algorithm]) {
            while (end < count && is_due(&results[end], algorithm))
                end++;
            status = hash_parallel(hashing, hashers[algorithm], first, end);
        } else {
            serial_done |= HASH_BIT(algorithm);
            status = hash_serial(hashing, algorithm);
        }
    }
    return status;
}

static int run_pass(struct hashing *hashing, unsigned used)
{
    struct job *job = hashing->job;
    size_t on_host = 0;
    for (; used; used &= used - 1) {
        enum hash_algorithm algorithm = hash_set_first(used);
        if (HASH_BIT(algorithm) & HASH_HOST_ONLY && !hash_cpu_offers(algorithm))
            return error_set(&job->failure, -ELIBACC,
                             "%s needs OpenSSL's libcrypto, which the daemon cannot load; install "
                             "it and mount again",
                             hash_algorithm_name(algorithm));
        if (!hashers[algorithm])
            on_host += place_files(hashing, algorithm);
    }
    size_t all_on_host = 0;
    for (size_t i = 0; i < job->view->count; i++)
        all_on_host += hashing->results[i].on_host;
    job->ran_on = all_on_host == job->view->count ? "host" : job_device_type(job);
    struct hash_host *host;
    int status = hash_host_start(hashing, on_host, &host);
    return status ? status : hash_host_finish(host, hash_on_device(hashing));
}

/* Any `advice` goes into the JSON too, since a background job has no standard error. */
static int begin_document(struct job *job, const char *advice)
{
    const struct hash_options *options = hash_options(&job->request);
    int status = 0;
    if (!options->check)
        document_string(&job->document, "algorithm", hash_algorithm_name(options->algorithm));
    if (*advice || job->view->loops) {
        document_open_array(&job->document, "warnings");
        if (*advice)
            document_string(&job->document, NULL, advice);
        status = job_describe_loops(job);
        document_close(&job->document);
    }
    document_open_array(&job->document, "files");
    return status;
}

static int run(struct job *job)
{
    struct hashing hashing = {job,
                              .results = calloc(job->view->count + 1, sizeof *hashing.results)};
    if (!hashing.results)
        return -ENOMEM;
    const struct hash_options *options = hash_options(&job->request);
    for (size_t i = 0; i < job->view->count; i++)
        hashing.results[i].untried = options->check ? hash_expected_of(&hashing, i)->algorithms
                                                    : HASH_BIT(options->algorithm);
    char advice[96] = "";
    size_t skipped = job->view->skipped_links;
    if (skipped)
        snprintf(advice, sizeof advice,
                 "skipped %zu symlink%s; -R (--dereference-recursive) follows %s", skipped,
                 skipped == 1 ? "" : "s", skipped == 1 ? "it" : "them");
    int status = job->request.json ? begin_document(job, advice) : 0;
    for (unsigned used; !status && (used = choose_algorithms(&hashing));)
        status = run_pass(&hashing, used);
    if (!status && skipped)
        job_advise(job, advice);
    free(hashing.results);
    return status;
}

const struct job_type job_hash = {
    .kernels = hash_kernels, .reads_files = true, .uses_kernels = true, .run = run};
