/* The grep job: scans a window, prints what it held, and goes on. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "jobs/grep_print.h"
#include "match/match.h"

#define EXIT_NOTHING_FOUND 1

struct search {
    struct job *job;
    struct scan scan;
    struct fetcher fetcher;
    bool found;
};

static int prepare(struct job *job, struct error *error)
{
    const struct grep_options *options = &job->request.grep;
    struct match_spec spec = {
        .patterns = options->patterns.data,
        .length = options->patterns.length,
        .fixed = options->fixed,
        .invert = options->invert,
        .nul_ends_lines = !options->text,
    };
    job->prepared = malloc(sizeof(struct automaton));
    return job->prepared ? match_compile(&spec, job->prepared, error) : error_no_memory(error);
}

static void release(struct job *job)
{
    if (job->prepared)
        automaton_free(job->prepared);
    free(job->prepared);
}

/* Whether the rest of the file can change nothing in the output. */
static bool file_is_settled(const struct grep_options *options, const struct scan_result *result)
{
    if (!result->selected || options->report == GREP_REPORT_COUNT)
        return false;
    return options->report != GREP_REPORT_LINES || result->binary;
}

static bool search_is_settled(const struct search *search)
{
    return search->found && search->job->request.grep.report == GREP_REPORT_NOTHING;
}

static int print_lines(struct search *search, const struct view_entry *entry, uint64_t count)
{
    int status = 0;
    while (!status && count) {
        const struct piece *piece;
        status = fetcher_next(&search->fetcher, &piece);
        if (status)
            break;
        grep_print_piece(search->job, entry, piece);
        count -= piece->last;
        status = job_flush_if_full(search->job);
    }
    return status;
}

static int report_part(struct search *search, const struct window_part *part,
                       const struct scan_result *result)
{
    struct job *job = search->job;
    if (!part->first_chunk)
        grep_print_begin(job, part->entry);
    int status = print_lines(search, part->entry, result->listed);
    if (status)
        return status;
    search->found = search->found || result->selected;
    if (!part->last && file_is_settled(&job->request.grep, result))
        window_skip_file(&search->scan.window);
    if (part->last)
        grep_print_end(job, part, result);
    return job_flush_if_full(job);
}

static int search_window(struct search *search)
{
    struct scan *scan = &search->scan;
    int status = scan_next(scan);
    fetcher_restart(&search->fetcher);
    size_t count = window_part_count(&scan->window);
    for (size_t i = 0; !status && i < count && !search_is_settled(search); i++)
        status = report_part(search, &window_parts(&scan->window)[i],
                             &BUF_ITEMS(&scan->results, struct scan_result)[i]);
    return status;
}

static int search_all(struct search *search)
{
    struct job *job = search->job;
    const struct grep_options *options = &job->request.grep;
    bool lines = options->report == GREP_REPORT_LINES;
    struct scan_settings settings = {
        .automaton = job->prepared,
        .want_hits = lines,
        .count_lines = lines && (options->line_numbers || job->request.json),
        .text = options->text,
    };
    int status = scan_begin(&search->scan, job, settings);
    while (!status && window_more(&search->scan.window) && !search_is_settled(search)) {
        status = job_flush(job);
        if (!status)
            status = search_window(search);
    }
    return status;
}

/* GNU grep opens no file, and so prints no count, when it is plain that no line can be selected. */
static bool is_pointless(const struct request *request)
{
    const struct grep_options *options = &request->grep;
    return options->invert && options->report != GREP_REPORT_OTHERS && !request->json &&
           strspn(options->patterns.data, "\n") == options->patterns.length;
}

static int run(struct job *job)
{
    struct search search = {.job = job, .fetcher.lister.scan = &search.scan};
    if (job->request.json)
        document_open_array(&job->document, "files");
    int status = is_pointless(&job->request) ? 0 : search_all(&search);
    if (search_is_settled(&search))
        job->exit_status = 0;
    else if (!search.found && !job->exit_status)
        job->exit_status = EXIT_NOTHING_FOUND;
    fetcher_free(&search.fetcher);
    scan_free(&search.scan);
    return status;
}

const struct job_type job_grep = {
    .reads_files = true,
    .uses_kernels = true,
    .prepare = prepare,
    .run = run,
    .release = release,
};
