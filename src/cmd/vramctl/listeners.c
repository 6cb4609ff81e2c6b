#include "cmd/vramctl/listeners.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "cmd/vramctl/progress.h"

static int print(void *output, enum ctl_channel channel, const char *data, size_t length,
                 struct error *error)
{
    if (channel == CTL_FILE)
        return output_take(output, data, length, error);
    int to = channel == CTL_STDOUT ? STDOUT_FILENO : STDERR_FILENO;
    for (size_t done = 0; done < length;) {
        progress_make_way(to, data + done, length - done);
        ssize_t written = TEMP_FAILURE_RETRY(write(to, data + done, length - done));
        if (written < 0)
            return to == STDOUT_FILENO ? error_set(error, -EIO, "write error: %s", strerror(errno))
                                       : 0;
        done += (size_t)written;
    }
    return 0;
}

struct listener printing_listener(struct output *output)
{
    return (struct listener){print, output, progress_begin, progress_update, .end = progress_end};
}

int print_answer(const struct buf *text, struct error *error)
{
    return text->failed ? error_no_memory(error)
                        : print(NULL, CTL_STDOUT, text->data, text->length, error);
}

static int collect(void *context, enum ctl_channel channel, const char *data, size_t length,
                   struct error *error)
{
    struct collected_answer *answer = context;
    return buf_add(channel == CTL_STDOUT ? &answer->output : &answer->messages, data, length)
               ? 0
               : error_no_memory(error);
}

struct listener collecting_listener(struct collected_answer *answer)
{
    return (struct listener){collect, .context = answer};
}
