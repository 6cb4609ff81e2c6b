#include "cmd/vramctl/program.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "os/child.h"
#include "os/io.h"

int program_run(const char *const arguments[], struct error *said)
{
    pid_t child = 0;
    int output = memfd_create("output", MFD_CLOEXEC), wait_status = -1;
    int code = output < 0 ? errno
                          : -child_spawn_with_streams(&child, *arguments, arguments,
                                                      (int[]){-1, output, output});
    if (code) {
        error_format(said, "cannot run %s: %s", *arguments, strerror(code));
    } else {
        TEMP_FAILURE_RETRY(waitpid(child, &wait_status, 0));
        ssize_t length = pread(output, said->text, sizeof said->text - 1, 0);
        said->text[length > 0 ? length : 0] = '\0';
        said->text[strcspn(said->text, "\n")] = '\0';
    }
    close_if_open(output);
    return code ? -code : wait_status != 0;
}
