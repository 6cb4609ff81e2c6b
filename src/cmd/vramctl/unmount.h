/* What `vramctl save` and `vramctl unmount` do around their request. */
#pragma once

#include "cmd/vramctl/output.h"

/*
 * Checks where a save is going, and has mapped pages written back. The mount of a folder takes the
 * control file of the whole volume, if that is mounted within reach.
 */
int save_prepare(struct mount *mount, const struct output *output, struct error *error);

/*
 * Seals the volume, so that the save which follows misses nothing; but not for a folder of a
 * volume that stays mounted. Unless this fails, call
 * unmount_finish() with the outcome of that save, an exit status or a negative errno.
 */
int unmount_prepare(const struct mount *mount, const struct place *place, struct error *error);

/* Unmounts, or if that or the save failed, lifts the seal. Returns an outcome likewise. */
int unmount_finish(struct mount *mount, int outcome, struct error *error);
