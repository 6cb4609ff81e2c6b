/*
 * The grep tool. This file is its job, which scans a window of the files, prints the lines selected
 * in it, and goes on. In the order of the data:
 *
 *   options*.c  the command line
 *   filter.c    --include and --exclude
 *   match/      compiles the patterns to an automaton, and matches on the host where needed
 *   scan.c      runs the automaton on the device, and finds the tiles with selected lines
 *   list.c      finds where those lines start and end
 *   text.c      fetches them to the host in batches, through reader.c
 *   pool.c      has the matcher examine a batch, and drafts its output, on several threads
 *   context.c   adds the lines for -A, -B and -C
 *   print.c     the output
 *   kernels.c   the kernels of cl/grep, with their host versions and tests
 */
#include <errno.h>
#include <string.h>

#include "text/json.h"
#include "tools/compress/contents.h"
#include "tools/grep/context.h"
#include "tools/grep/filter.h"
#include "tools/grep/hint.h"
#include "tools/grep/kernels.h"

struct search {
    struct job *job;
    const struct grep_options *options;
    bool exact; /* the scan's lines are the selected ones, and not just candidates */
    struct contents *contents;
    struct scan scan;
    struct reader reader;
    struct fetcher fetcher;
    struct printer printer;
    struct context context;
    uint64_t selected; /* lines selected so far in the current file */
    bool found;
};

/* Getting ready */

static bool nul_means_binary(const struct grep_options *options)
{
    return options->line_end && options->binary != GREP_BINARY_AS_TEXT;
}

/*
 * Whether the output needs the positions of matches. With -v only lines of context have matches,
 * and without it only selected lines do.
 */
static bool needs_spans(const struct grep_options *options)
{
    return options->report == GREP_REPORT_LINES && (options->only_matching || options->colored) &&
           (!options->invert || options->before || options->after);
}

static int is_stopped(void *job)
{
    return job_stopped(job);
}

static int create_matcher(struct job *job, struct buf *warnings, struct error *error)
{
    const struct grep_options *options = grep_options(&job->request);
    struct matcher_spec spec = {
        .patterns = options->patterns.data,
        .length = options->patterns.length,
        .syntax = options->syntax == 'F'   ? MATCH_FIXED
                  : options->syntax == 'E' ? MATCH_EXTENDED
                  : options->syntax == 'P' ? MATCH_PERL
                                           : MATCH_BASIC,
        .invert = options->invert,
        .ignore_case = options->ignore_case,
        .words = options->words,
        .whole_lines = options->whole_lines,
        .utf8 = options->utf8,
        .line_end = options->line_end,
        .nul_ends_lines = nul_means_binary(options),
        .want_spans = needs_spans(options),
        .caller = &job->caller,
        .stopped = is_stopped,
        .context = job,
    };
    struct matcher *matcher = NULL;
    int status = matcher_create(&spec, &matcher, warnings, error);
    job->prepared = matcher;
    return status;
}

static int prepare(struct job *job, struct error *error)
{
    if (grep_is_pointless(&job->request))
        return 0;
    struct buf *warnings = &grep_options(&job->request)->warnings;
    const char *color = grep_options(&job->request)->colors.deprecated;
    if (color)
        buf_printf(warnings, "warning: GREP_COLOR='%s' is deprecated; use GREP_COLORS='mt=%s'\n",
                   color, color);
    int status = create_matcher(job, warnings, error);
    for (const char *line = buf_string(warnings); *line;) {
        size_t length = strcspn(line, "\n");
        job_complain(job, "%.*s", (int)length, line);
        line += length + !!line[length];
    }
    return !status && warnings->failed ? error_no_memory(error) : status;
}

/* Puts the warnings into the JSON too, since a background job has no standard error. */
static int describe_warnings(struct job *job)
{
    const struct buf *warnings = &grep_options(&job->request)->warnings;
    if (!warnings->length && !job->view->loops)
        return 0;
    document_open_array(&job->document, "warnings");
    for (const char *line = buf_string(warnings); *line; line = strchr(line, '\n') + 1) {
        line += strlen("warning: ");
        document_open_string(&job->document, NULL);
        json_add_escaped(&job->out, line, strcspn(line, "\n"));
        document_close(&job->document);
    }
    int status = job_describe_loops(job);
    document_close(&job->document);
    return status;
}

static void release(struct job *job)
{
    matcher_free(job->prepared);
}

static bool wanted(const char *name, bool directory, bool operand, uint64_t deadline, void *context)
{
    const struct job *job = context;
    return grep_filter_admits(grep_options(&job->request), name, directory, operand, deadline);
}

/* Searching */

/* How many selected lines of a file can make a difference to the output. */
static uint64_t line_limit(const struct grep_options *options, bool binary)
{
    if (binary && options->binary == GREP_BINARY_NO_MATCH)
        return 0;
    bool all =
        options->report == GREP_REPORT_COUNT || (options->report == GREP_REPORT_LINES && !binary);
    return all ? options->max_count : min_u64(options->max_count, 1);
}

static bool search_is_over(const struct search *search)
{
    return search->found && search->options->report == GREP_REPORT_NOTHING;
}

/* Prints a line, or each of a run of empty ones. */
static void print_selected(struct search *search, const struct line *first, uint64_t count)
{
    context_select(&search->context, first);
    for (uint64_t i = 1; i < count && !search->printer.status; i++) {
        struct line line = *first;
        line.start += i;
        line.end += i;
        line.number += i;
        context_select(&search->context, &line);
    }
}

static int take_lines(struct search *search, uint32_t part, uint64_t limit, bool print)
{
    while (search->selected < limit) {
        struct fetched next;
        int status =
            fetcher_next(&search->fetcher, part, print ? limit - search->selected : 0, &next);
        if (status || (!next.line && !next.draft))
            return status;
        uint64_t count = next.draft ? next.draft->selected
                                    : min_u64(1 + next.line->repeats, limit - search->selected);
        search->selected += count;
        if (next.draft)
            grep_print_drafted(&search->printer, next.draft);
        else if (print)
            print_selected(search, next.line, count);
        if (search->printer.status)
            return search->printer.status;
    }
    return 0;
}

static void end_file(struct search *search, struct grep_outcome outcome)
{
    search->found = search->found || outcome.selected;
    if (search->options->report == GREP_REPORT_LINES && outcome.selected)
        search->context.used = true;
    context_end_file(&search->context);
    grep_print_end(&search->printer, outcome);
}

static int warn_of_loop(struct job *job, const char *name)
{
    if (!job->request.silent)
        job_complain(job, "%s" REQUEST_LOOP_WARNING, name);
    return job_flush_if_full(job);
}

static int report_part(struct search *search, uint32_t index)
{
    struct window *window = &search->scan.window;
    const struct window_part *part = &window_parts(window)[index];
    const struct scan_result *result = &BUF_ITEMS(&search->scan.results, struct scan_result)[index];
    if (part->error == -EINVAL && search->options->skip_devices)
        return 0;
    if (part->error == VIEW_LOOP)
        return warn_of_loop(search->job, part->entry->name);
    if (!part->first_chunk) {
        search->selected = 0;
        grep_print_begin(&search->printer, part->entry);
    }
    uint64_t limit = line_limit(search->options, result->binary);
    bool print = search->options->report == GREP_REPORT_LINES && !result->binary;
    if (search->exact && !print)
        search->selected = result->selected;
    int status = result->has_hits ? take_lines(search, index, limit, print) : 0;
    if (status)
        return status;
    if (!part->last && search->selected >= limit)
        window_skip_file(window);

    uint64_t end = part->last ? part->entry->file.size : window->chunk * CHUNK_BYTES;
    search->job->done_bytes += end - part->first_chunk * CHUNK_BYTES;
    if (part->last)
        end_file(search, (struct grep_outcome){min_u64(search->selected, limit), result->binary,
                                               part->error});
    return search->printer.status;
}

static int search_window(struct search *search)
{
    fetcher_restart(&search->fetcher);
    int status = scan_next(&search->scan);
    size_t count = window_part_count(&search->scan.window);
    for (uint32_t i = 0; !status && i < count && !search_is_over(search); i++)
        status = report_part(search, i);
    return status;
}

static struct scan_settings plan_scan(const struct search *search,
                                      const struct automaton *automaton)
{
    const struct grep_options *options = search->options;
    bool lines = options->report == GREP_REPORT_LINES;
    uint64_t limit = line_limit(options, false);
    return (struct scan_settings){
        .automaton = automaton,
        .line_end = options->line_end,
        .hit_limit = !search->exact ? UINT64_MAX
                     : lines        ? limit
                                    : 0,
        .binary_hits = !search->exact && line_limit(options, true),
        .count_lines = lines && (options->line_numbers || search->job->request.json),
        .nul_means_binary = nul_means_binary(options),
        .probe = lines || (options->binary == GREP_BINARY_NO_MATCH && limit < UINT64_MAX),
    };
}

static int search_all(struct search *search, struct matcher *matcher)
{
    struct job *job = search->job;
    const struct grep_options *options = search->options;
    int status = matcher_build(matcher, &job->failure);
    if (status)
        return status;
    const struct automaton *automaton = matcher_automaton(matcher, &search->exact);
    if (!search->exact)
        job->ran_on = "host";
    if (!search->exact || (needs_spans(options) && !options->invert))
        search->fetcher.matcher = matcher;
    if (needs_spans(options) && options->invert)
        search->context.matcher = matcher;
    search->fetcher.reads_ahead = line_limit(options, false) == UINT64_MAX;
    if (options->report == GREP_REPORT_LINES) {
        search->fetcher.before = options->before;
        search->fetcher.after = options->after;
        search->fetcher.drafts = grep_can_draft(job);
    }

    if (options->decompress && (status = contents_open(job, automaton->bytes, &search->contents)))
        return status;
    status = scan_begin(&search->scan, job, plan_scan(search, automaton));
    while (!status && window_more(&search->scan.window) && !search_is_over(search)) {
        status = job_flush(job);
        if (!status)
            status = search_window(search);
    }
    return status;
}

static int run(struct job *job)
{
    struct search search = {
        .job = job,
        .options = grep_options(&job->request),
        .reader.job = job,
        .fetcher = {.lister.scan = &search.scan, .reader = &search.reader},
        .printer = {.job = job,
                    .options = grep_options(&job->request),
                    .reader = &search.reader,
                    .out = &job->out},
        .context.printer = &search.printer,
    };
    int status = 0;
    if (job->request.json) {
        status = describe_warnings(job);
        document_open_array(&job->document, "files");
    }
    if (!status && job->prepared)
        status = search_all(&search, job->prepared);
    if (!status && job->prepared)
        grep_hint_at_compressed(job);
    if (search_is_over(&search))
        job->exit_status = 0;
    else if (!search.found && !job->exit_status)
        job->exit_status = GREP_EXIT_NOTHING_FOUND;
    context_free(&search.context);
    fetcher_free(&search.fetcher);
    reader_free(&search.reader);
    scan_free(&search.scan);
    contents_close(search.contents);
    return status;
}

const struct job_type job_grep = {
    .kernels = grep_kernels,
    .reads_files = true,
    .uses_kernels = true,
    .prepare = prepare,
    .wanted = wanted,
    .run = run,
    .release = release,
};
