#include "cmd/vramctl/run.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "proto/run.h"
#include "text/document.h"

/* As env(1) has them. */
#define EXIT_OWN_FAILURE 125
#define EXIT_CANNOT_EXECUTE 126
#define EXIT_NOT_FOUND 127

struct run_options {
    bool report, share, print_variables;
};

enum {
    OPTION_REPORT = OPTION_HELP + 1,
    OPTION_SHARE,
    OPTION_ENV,
};

static const struct option_spec options[] = {
    {OPTION_REPORT, "report", NULL, "say at exit how many bytes stayed on the GPU, and why not"},
    {OPTION_SHARE, "share", NULL,
     "let PyTorch use safetensors files in place, read-only, with no copy"},
    {OPTION_ENV, "env", NULL, "run nothing, and print the variables for a unit or a container"},
    COMMON_OPTIONS,
};

static int apply(struct request *request, int key, const char *value, struct error *error)
{
    (void)value, (void)error;
    struct run_options *run = request->options;
    *(key == OPTION_REPORT  ? &run->report
      : key == OPTION_SHARE ? &run->share
                            : &run->print_variables) = true;
    return 0;
}

static int finish(struct request *request, struct error *error)
{
    const struct run_options *run = request->options;
    if (run->print_variables == (request->path_count > 0))
        return error_set(error, -EINVAL,
                         "give either a command, as in 'run -- python serve.py', or --env");
    if (request->json && !run->print_variables)
        return error_set(error, -EINVAL, "--json goes only with --env");
    return 0;
}

const struct operation operation_run = {
    .name = "run",
    .synopsis = "[--report] [--share] -- COMMAND [ARGUMENT]... | --env",
    .summary = "run a CUDA program so that it loads files of a volume inside the GPU",
    .options = options,
    .takes_command = true,
    .failure_status = EXIT_OWN_FAILURE,
    .options_bytes = sizeof(struct run_options),
    .apply = apply,
    .finish = finish,
};

/* The library and the Python hook lie in one folder: beside vramctl as built, or as installed. */
static int find_folder(char folder[PATH_MAX], struct error *error)
{
    static const char *const places[] = {"preload", "../lib/vramfs"};
    char program[PATH_MAX] = "", path[2 * PATH_MAX];
    char *slash =
        readlink("/proc/self/exe", program, sizeof program - 1) > 0 ? strrchr(program, '/') : NULL;
    for (size_t i = 0; slash && i < ARRAY_LEN(places); i++) {
        *slash = '\0';
        snprintf(path, sizeof path, "%s/%s/" RUN_LIBRARY_NAME, program, places[i]);
        if (!realpath(path, folder))
            continue;
        *strrchr(folder, '/') = '\0';
        if (strpbrk(folder, " :\n"))
            return error_set(error, -EINVAL,
                             "LD_PRELOAD cannot name %.300s, which has a space, a colon or a line "
                             "end in its path: install vramfs elsewhere",
                             folder);
        return 0;
    }
    return error_set(
        error, -ENOENT,
        "cannot find " RUN_LIBRARY_NAME " in %.300s/../lib/vramfs: install vramfs again", program);
}

struct variable {
    const char *name, *value;
    enum {
        REPLACE,
        PREPEND,
        APPEND,
    } place; /* in the list that the variable may hold already */
};

static int print_variables(const struct variable *variables, size_t count, bool json,
                           struct error *error)
{
    struct buf text = {0};
    struct document document = {.out = &text};
    if (json)
        document_open_object(&document, NULL);
    for (size_t i = 0; i < count; i++) {
        if (json)
            document_string(&document, variables[i].name, variables[i].value);
        else
            buf_printf(&text, "%s=%s\n", variables[i].name, variables[i].value);
    }
    document_close_to(&document, 0);
    int status = text.failed ? error_no_memory(error)
                 : fputs(buf_string(&text), stdout) < 0 || fflush(stdout)
                     ? error_set(error, -EIO, "cannot print the variables: %s", strerror(errno))
                     : 0;
    buf_free(&text);
    return status;
}

static bool lists(const char *list, const char *item)
{
    size_t length = strlen(item);
    for (const char *at = list; (at = strstr(at, item)); at++)
        if ((at == list || strchr(": ", at[-1])) && strchr(": ", at[length]))
            return true;
    return false;
}

/* A command that is run inside another's environment must not get the hook twice. */
static bool set_variable(struct variable variable)
{
    const char *old = variable.place == REPLACE ? NULL : getenv(variable.name);
    if (!old || !*old)
        return !setenv(variable.name, variable.value, true);
    if (lists(old, variable.value))
        return true;
    struct buf joined = {0};
    buf_printf(&joined, "%s:%s", variable.place == PREPEND ? variable.value : old,
               variable.place == PREPEND ? old : variable.value);
    bool set = !joined.failed && !setenv(variable.name, joined.data, true);
    buf_free(&joined);
    return set;
}

static int execute(const struct request *request, struct error *error)
{
    char **arguments = calloc(request->path_count + 1, sizeof *arguments);
    if (!arguments)
        return error_no_memory(error);
    memcpy(arguments, request->paths, request->path_count * sizeof *arguments);
    execvp(request->paths[0], arguments);
    int cause = errno;
    free(arguments);
    fprintf(stderr, "run: %s: %s\n", request->paths[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}

int run_command(const struct request *request, struct error *error)
{
    const struct run_options *run = request->options;
    char folder[PATH_MAX], library[PATH_MAX + sizeof RUN_LIBRARY_NAME], report[16] = "yes";
    int status = find_folder(folder, error);
    if (status)
        return status;
    snprintf(library, sizeof library, "%s/" RUN_LIBRARY_NAME, folder);
    if (!run->print_variables)
        snprintf(report, sizeof report, "%d", getpid());
    /* A sanitizer's runtime must be the first library, and Python takes the first sitecustomize. */
    struct variable variables[4] = {{"LD_PRELOAD", library, APPEND},
                                    {"PYTHONPATH", folder, PREPEND}};
    size_t count = 2;
    if (run->report)
        variables[count++] = (struct variable){RUN_REPORT_VARIABLE, report, REPLACE};
    if (run->share)
        variables[count++] = (struct variable){RUN_SHARE_VARIABLE, "yes", REPLACE};
    if (run->print_variables)
        return print_variables(variables, count, request->json, error);
    for (size_t i = 0; i < count; i++)
        if (!set_variable(variables[i]))
            return error_no_memory(error);
    return execute(request, error);
}
