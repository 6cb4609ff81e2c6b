#include "tools/grep/hint.h"

#include <string.h>
#include <strings.h>

#include "tools/grep/options.h"

/* The name must do, since reading the start of every file would slow every search down. */
static bool seems_compressed(const char *name)
{
    static const char *const endings[] = {".gz", ".tgz", ".zst", ".zstd", ".tzst", ".lz4",
                                          ".xz", ".txz", ".bz2", ".tbz",  ".tbz2"};
    const char *ending = strrchr(name, '.');
    for (size_t i = 0; ending && i < ARRAY_LEN(endings); i++)
        if (!strcasecmp(ending, endings[i]))
            return true;
    return false;
}

void grep_hint_at_compressed(struct job *job)
{
    const struct grep_options *options = grep_options(&job->request);
    if (!options->error_terminal || options->decompress || job->request.json ||
        job->request.silent || options->report == GREP_REPORT_NOTHING)
        return;
    size_t count = 0;
    for (size_t i = 0; i < job->view->count; i++)
        count += !job->view->entries[i].error && seems_compressed(job->view->entries[i].name);
    if (count)
        job_complain(job, "%zu compressed %s not looked into; give --decompress to search %s",
                     count, count == 1 ? "file was" : "files were", count == 1 ? "it" : "them");
}
