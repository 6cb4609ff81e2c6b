/*
 * The record of a volume that is mounted at login: the file ~/.config/vramfs/INSTANCE.args, which
 * holds the arguments of vramfs, quoted as in a shell. INSTANCE is that of vramfs@.service. The
 * arguments are not in the unit's environment, since systemd takes only UTF-8 there.
 */
#pragma once

#include <limits.h>

#include "base/buf.h"
#include "base/log.h"

struct login_instance {
    char text[208];
};

/* What `systemd-escape --path` makes of a real path. A long result is cut, and ends in a hash. */
struct login_instance login_instance_of(const char *mount);

bool login_record_exists(const char *mount);

/* Adds the mount point of each record that can be read, to a list as in text/words.h. */
void login_records_list(struct buf *mounts);

/* `words` is a list as in text/words.h. Reading gives -ENOENT if there is no record. */
int login_record_read(const char *instance, struct buf *words, struct error *error);
int login_record_write(const char *instance, const struct buf *words, struct error *error);
int login_record_remove(const char *instance, struct error *error);
