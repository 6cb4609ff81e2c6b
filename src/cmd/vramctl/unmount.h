/* What `vramctl save` and `vramctl unmount` do around their request. */
#pragma once

#include "cmd/vramctl/output.h"

/*
 * Checks the destination of a save, and has the kernel write back mapped pages. If `mount` shows
 * only a folder, it takes the control file of a mount of the whole volume, where we can reach one.
 */
int save_prepare(struct mount *mount, const struct output *output, struct error *error);

/*
 * Seals the volume (see CTL_SEAL), so that the save which follows misses nothing. It does not when
 * `mount` is only a folder of a volume that stays mounted. Unless this fails, call unmount_finish()
 * with the outcome of the save: an exit status or a negative errno.
 */
int unmount_prepare(const struct mount *mount, const struct place *place, struct error *error);

/*
 * Unmounts if the save succeeded. If the save or the unmount failed, it lifts the seal. Returns an
 * exit status or a negative errno.
 */
int unmount_finish(struct mount *mount, int outcome, struct error *error);
