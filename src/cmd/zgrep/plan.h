/* The command lines with which the daemons and the system's grep search the files of one task. */
#pragma once

#include "cmd/zgrep/sieve.h"
#include "proto/protocol.h"

struct plan {
    /* Lists of words, without the paths and the options that choose files. */
    struct buf device_words, host_words;
    struct buf attachments; /* of struct attachment: the files of patterns, in order */
    struct buf grep_path;
    struct sieve sieve;
};

/*
 * `request` was parsed from `message`, and both must outlive the plan. This changes the
 * environment, so call it before starting threads. Call plan_free() either way.
 */
int plan_make(struct plan *plan, const struct ctl_message *message, const struct request *request,
              struct error *error);

void plan_free(struct plan *plan);
