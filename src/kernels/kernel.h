/* What the daemon knows of one OpenCL kernel. Each feature defines its own, in its kernels.c. */
#pragma once

#include <stdbool.h>

struct host;
struct sample;

struct kernel {
    const char *file;     /* the name of its source file in cl/, without folder or extension */
    const char *source;   /* the text of that file, which the build embeds */
    const char *function; /* its name in that file */

    /* The same work in plain C: the known answer for its test, and the fallback. See host.h. */
    void (*run_on_host)(struct host *host);

    /* Sets up one launch of its known-answer test. See sample.h. */
    bool (*make_sample)(struct sample *sample);

    bool eager; /* compiled in the background from the start, and not only when first needed */
};

/*
 * Initialises the first three fields of a struct kernel. The caller declares `extern const char
 * cl_source_FILE[]`.
 */
#define KERNEL_IN(file_name, function_name)                                                        \
    .file = #file_name, .source = cl_source_##file_name, .function = #function_name
