/* The hash job's output, in the order of its files: as sha256sum's, or as JSON. */
#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "text/quote.h"
#include "tools/hash/job.h"

#define ESCAPED "\\\n\r"
#define XXHASH_FAMILY                                                                              \
    (HASH_BIT(HASH_XXH3) | HASH_BIT(HASH_XXH128) | HASH_BIT(HASH_XXH64) | HASH_BIT(HASH_XXH32))

struct digest_text {
    char text[2 * HASH_DIGEST_BYTES + 1];
};

static struct digest_text spell(enum hash_algorithm algorithm, const uint8_t *digest)
{
    static const char digits[] = "0123456789abcdef";
    struct digest_text out = {0};
    for (size_t i = 0, bytes = hash_digest_bytes(algorithm); i < bytes; i++) {
        out.text[2 * i] = digits[digest[i] >> 4];
        out.text[2 * i + 1] = digits[digest[i] & 15];
    }
    return out;
}

/*
 * Returns whether the name holds one of `triggers` and so needs escapes. If so, starts the line
 * with the backslash that says so.
 */
static bool begin_line(struct buf *out, const char *name, const char *triggers)
{
    bool escaped = strpbrk(name, triggers);
    if (escaped)
        buf_add_char(out, '\\');
    return escaped;
}

static void add_name(struct buf *out, const char *name, bool escaped)
{
    for (;;) {
        size_t plain = strcspn(name, escaped ? ESCAPED : "");
        buf_add(out, name, plain);
        name += plain;
        if (!*name)
            break;
        buf_add_string(out, *name == '\n' ? "\\n" : *name == '\r' ? "\\r" : "\\\\");
        name++;
    }
}

/*
 * Two rules are for xxhsum. It takes 16 digits with no tag for XXH64, so XXH3 is tagged by default.
 * Before 0.8.2 it knows no escapes, while every release reads a plain backslash, so a backslash
 * alone does not cause escapes for its algorithms.
 */
static void print_line(struct buf *out, enum hash_format format, const char *name,
                       const struct hash_result *result)
{
    enum hash_algorithm algorithm = result->algorithm;
    struct digest_text digest = spell(algorithm, result->digest);
    bool escaped = begin_line(out, name, HASH_BIT(algorithm) & XXHASH_FAMILY ? "\n\r" : ESCAPED);
    if (format == HASH_TAGGED || (format == HASH_USUAL_FORMAT && algorithm == HASH_XXH3)) {
        for (const char *letter = hash_algorithm_name(algorithm); *letter; letter++)
            buf_add_char(out, (char)toupper((unsigned char)*letter));
        buf_add_string(out, " (");
        add_name(out, name, escaped);
        buf_add_string(out, ") = ");
        buf_add_string(out, digest.text);
    } else {
        buf_add_string(out, digest.text);
        buf_add_string(out, "  ");
        add_name(out, name, escaped);
    }
    buf_add_char(out, '\n');
}

static void report_unreadable(struct job *job, const char *name, int error)
{
    struct buf room = {0};
    job_file_error(job, quote_name(name, &room), error);
    buf_free(&room);
}

static void warn_of_loop(struct job *job, const char *name)
{
    struct buf room = {0};
    job_complain(job, "%s" REQUEST_LOOP_WARNING, quote_name(name, &room));
    buf_free(&room);
}

/* Leaves the file's object open. */
static void describe_file(struct job *job, const struct view_entry *entry,
                          const struct hash_result *result)
{
    struct document *document = &job->document;
    document_open_object(document, NULL);
    document_string(document, "name", entry->name);
    if (result->error)
        return;
    document_number(document, "size", entry->file.size);
    document_string(document, "digest", spell(result->algorithm, result->digest).text);
    document_string(document, "ran_on", result->on_host ? "host" : job->ran_on);
}

static void print_digest(struct job *job, const struct view_entry *entry,
                         const struct hash_result *result)
{
    if (job->request.json)
        describe_file(job, entry, result);
    if (result->error)
        report_unreadable(job, entry->name, result->error);
    if (job->request.json)
        document_close(&job->document);
    else if (!result->error)
        print_line(&job->out, hash_options(&job->request)->format, entry->name, result);
}

/* Checking lists */

static void print_check_result(struct job *job, const struct view_entry *entry,
                               const struct hash_result *result, const struct hash_expected *claim,
                               bool ok)
{
    bool shown = hash_options(&job->request)->verbosity <= (ok ? HASH_SAY_ALL : HASH_SAY_FAILURES);
    if (job->request.json && (shown || result->error))
        describe_file(job, entry, result);
    if (result->error)
        report_unreadable(job, entry->name, result->error);
    if (job->request.json && (shown || result->error)) {
        document_string(&job->document, "algorithm", hash_algorithm_name(result->algorithm));
        document_string(&job->document, "expected", spell(result->algorithm, claim->digest).text);
        document_bool(&job->document, "ok", ok);
        document_close(&job->document);
    } else if (shown) {
        const char *failure = result->error ? ": FAILED open or read\n" : ": FAILED\n";
        add_name(&job->out, entry->name, begin_line(&job->out, entry->name, "\n"));
        buf_add_string(&job->out, ok ? ": OK\n" : failure);
    }
}

static void warn(struct job *job, size_t count, const char *one, const char *many, const char *rest)
{
    if (count && hash_options(&job->request)->verbosity != HASH_SAY_NOTHING)
        job_complain(job, "WARNING: %zu %s %s", count, count == 1 ? one : many, rest);
}

/* Warns where a result may be due to having inferred the wrong algorithm. */
static void warn_of_inference(struct job *job, const char *list, struct hash_tally tally)
{
    if (tally.weakened)
        job_complain(
            job, "WARNING: %s: digests matched as xxh128, not as md5; give -a to allow only one",
            list);
    if (tally.matched || !tally.tried)
        return;
    struct buf tried = {0};
    hash_set_describe(tally.tried, &tried);
    job_complain(job, "WARNING: %s names no algorithm, and nothing matched with %s", list,
                 buf_string(&tried));
    job->out.failed |= tried.failed;
    buf_free(&tried);
}

/*
 * Prints the summary of a list. A list that names files on several mounts goes to each in turn, and
 * each daemon sums up its own part. `at_end`: this part ends the list. `whole`: it is all of it.
 */
static void sum_up(struct job *job, const struct hash_list *list, struct hash_tally tally,
                   bool at_end, bool whole)
{
    const struct hash_options *options = hash_options(&job->request);
    size_t malformed = at_end ? list->malformed : 0;
    warn(job, malformed, "line is", "lines are", "improperly formatted");
    warn(job, tally.unreadable, "listed file", "listed files", "could not be read");
    warn(job, tally.mismatched, "computed checksum", "computed checksums", "did NOT match");
    bool none = options->ignore_missing && whole && !tally.matched;
    if (options->verbosity != HASH_SAY_NOTHING) {
        struct buf room = {0};
        const char *name = quote_name(list->name, &room);
        warn_of_inference(job, name, tally);
        if (none)
            job_complain(job, "%s: no file was verified", name);
        buf_free(&room);
    }
    if (none || tally.mismatched || (options->strict && malformed))
        job->exit_status = job->request.operation->failure_status;
}

static void check_file(struct hashing *hashing, size_t index)
{
    struct job *job = hashing->job;
    const struct hash_options *options = hash_options(&job->request);
    const struct hash_result *result = &hashing->results[index];
    size_t path = job->first_path + index;
    const struct hash_expected *claim = hash_expected_of(hashing, index);
    if (result->error != -ENOENT || !options->ignore_missing) {
        bool ok = hash_matches(hashing, index);
        hashing->tally.matched += ok;
        hashing->tally.mismatched += !ok && !result->error;
        hashing->tally.unreadable += result->error != 0;
        hashing->tally.weakened |= ok && result->untried & HASH_BIT(HASH_MD5);
        if (!ok && !result->error && claim->inferred)
            hashing->tally.tried |= claim->algorithms;
        print_check_result(job, &job->view->entries[index], result, claim, ok);
    }

    const struct hash_list *lists = BUF_ITEMS(&options->lists, struct hash_list);
    while (lists[hashing->list].end <= path)
        hashing->list++;
    const struct hash_list *list = &lists[hashing->list];
    bool at_end = path + 1 == list->end;
    if (at_end || index + 1 == job->view->count) {
        size_t start = hashing->list ? list[-1].end : 0;
        sum_up(job, list, hashing->tally, at_end, at_end && start >= job->first_path);
        hashing->tally = (struct hash_tally){0};
    }
}

int hash_print(struct hashing *hashing)
{
    struct job *job = hashing->job;
    int status = 0;
    while (!status && hashing->printed < job->view->count) {
        size_t index = hashing->printed;
        if (!hashing->results[index].done)
            return job_flush(job);
        if (hash_options(&job->request)->check)
            check_file(hashing, index);
        else if (hashing->results[index].error == VIEW_LOOP)
            warn_of_loop(job, job->view->entries[index].name);
        else
            print_digest(job, &job->view->entries[index], &hashing->results[index]);
        hashing->printed++;
        status = job_flush_if_full(job);
    }
    return status;
}
