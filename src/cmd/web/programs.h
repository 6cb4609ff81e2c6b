/* Runs other programs. They get none of the server's descriptors, and never the secret. */
#pragma once

#include <sys/types.h>

#include "cmd/web/exchange.h"

/*
 * Starts a program in the folder `directory`, or in / if that is -1. vramfs and vramctl are those
 * beside this program, and any other is found in PATH. Returns its PID or a negative errno.
 */
pid_t program_start(const char *const *arguments, int directory, int output, int errors);

struct program_result {
    int exit_status;
    struct buf output, errors;
};

/* Runs a program to its end. Fails only if that is impossible. Free the result either way. */
int program_capture(const char *const *arguments, int directory, struct program_result *result,
                    struct error *error);
void program_result_free(struct program_result *result);

/*
 * Answers with the program's `exit_status`, `output` and `errors`. If it `must_succeed` and does
 * not, the request fails with its messages.
 */
int program_answer(struct exchange *exchange, const char *const *arguments, int directory,
                   bool must_succeed);
