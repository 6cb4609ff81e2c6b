#include "lib/command.h"

#include <errno.h>
#include <stdlib.h>

int command_locate(struct command *command, struct error *error)
{
    const struct request *request = &command->request;
    command->places = calloc(request->path_count, sizeof *command->places);
    if (!command->places)
        return error_no_memory(error);
    command->locator.keeps_links = request->trees && !request->follow;
    for (size_t i = 0; i < request->path_count; i++)
        command->places[i] = mount_locate(&command->locator, request->paths[i]);
    return 0;
}

/*
 * Runs the paths from `*next` on, up to the first that is on a second mount, so that output keeps
 * their order. If none is on a mount, the first mount answers for them.
 */
static int run_on_next_mount(struct command *command, size_t *next, struct binding output,
                             const struct listener *listener, struct error *error)
{
    size_t first = *next, end = first, count = command->request.path_count;
    const struct place *places = command->places;
    while (end < count && places[end].binding.status)
        end++;
    size_t mount = end < count ? places[end].mount : 0;
    while (end < count && (places[end].binding.status || places[end].mount == mount))
        end++;
    *next = end;

    struct buf *bindings = &command->message.bindings;
    buf_truncate(bindings, 0);
    for (size_t i = 0; i < count; i++) {
        struct binding binding = places[i].binding;
        if (i < first || i >= end)
            binding.status = BINDING_SKIP;
        if (!BUF_PUSH(bindings, binding))
            return error_no_memory(error);
    }
    if (command->request.output && !BUF_PUSH(bindings, output))
        return error_no_memory(error);
    const struct mount *chosen = &BUF_ITEMS(&command->locator.mounts, struct mount)[mount];
    struct binding mount_point = {.path = chosen->root};
    if (command->request.follow && !BUF_PUSH(bindings, mount_point))
        return error_no_memory(error);
    return call_daemon(chosen->ctl, &command->message, listener, error);
}

/* An error outranks success, which outranks grep's "nothing found". */
int command_run(struct command *command, struct binding output, const struct listener *listener,
                struct error *error)
{
    const struct request *request = &command->request;
    int failure = request->operation->failure_status, overall = 0;
    for (size_t next = 0; next < request->path_count;) {
        bool first = !next;
        int status = run_on_next_mount(command, &next, output, listener, error);
        if (status < 0 || (!status && request->ends_at_success))
            return status;
        if (first || status >= failure || (!status && overall < failure))
            overall = status;
    }
    return overall;
}

void command_free(struct command *command)
{
    for (size_t i = 0; command->places && i < command->request.path_count; i++)
        free(command->places[i].real_path);
    free(command->places);
    mount_close_all(&command->locator);
    request_free(&command->request);
    ctl_message_free(&command->message);
}
