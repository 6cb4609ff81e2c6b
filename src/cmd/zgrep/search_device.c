#include <errno.h>
#include <string.h>

#include "cmd/zgrep/search.h"
#include "lib/command.h"

static int take(void *context, enum ctl_channel channel, const char *data, size_t length,
                struct error *error)
{
    struct section *section = context;
    if (channel != CTL_STDOUT)
        return buf_add(&section->messages, data, length) ? 0 : error_no_memory(error);
    /* If another file fails, the exit status does not tell that lines were printed. */
    section->found |= length && grep_options(section->report->request)->report == GREP_REPORT_LINES;
    section_print(section, data, length);
    return 0;
}

static int load_attachment(void *context, const char *path, size_t limit, struct buf *contents)
{
    (void)path, (void)limit;
    const struct attachment **next = context, *attachment = (*next)++;
    return buf_add(contents, attachment->data, attachment->length) ? 0 : -ENOMEM;
}

/* Returns an exit status, or a negative errno. */
static int run(struct command *command, struct section *section, struct error *error)
{
    const struct attachment *next = BUF_ITEMS(&command->message.attachments, struct attachment);
    struct request_loader loader = {load_attachment, &next};
    int status =
        request_parse(&command->request, &operation_grep, &command->message.words, &loader, error);
    if (status || (status = command_locate(command, error)))
        return status;
    if (command->locator.mounts.length)
        return command_run(command, (struct binding){0},
                           &(struct listener){take, .context = section}, error);
    for (size_t i = 0; i < command->request.path_count; i++)
        section_file_error(section, command->request.paths[i],
                           request_path_error(command->places[i].binding.status));
    return operation_grep.failure_status;
}

void search_on_device(const struct plan *plan, const struct task *task, struct section *section)
{
    /* A job that waited for its turn would keep the daemon from starting the one before it. */
    section_await_turn(section);
    struct command command = {.message.operation = &operation_grep};
    struct ctl_message *message = &command.message;
    struct error error;
    buf_add(&message->words, plan->device_words.data, plan->device_words.length);
    buf_add(&message->words, task->paths.data, task->paths.length);
    int status = buf_add(&message->attachments, plan->attachments.data, plan->attachments.length)
                     ? run(&command, section, &error)
                     : error_no_memory(&error);
    if (status < 0)
        section_fatal(section, error.text);
    section->found |= !status;
    section->failed |= status > GREP_EXIT_NOTHING_FOUND;
    command_free(&command);
}
