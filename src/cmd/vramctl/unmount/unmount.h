/* What `vramctl save` and `vramctl unmount` do around their request. */
#pragma once

#include "cmd/vramctl/output.h"

/*
 * Checks the destination of a save, and has the kernel write back mapped pages. If `mount` shows
 * only a folder, it takes the control file of a mount of the whole volume, where we can reach one.
 */
int save_prepare(struct mount *mount, const struct output *output, struct error *error);

/* Asks the user first if files would be lost. Returns 0 to go on, or a negative errno. */
int unmount_confirm(const struct mount *mount, const struct place *place,
                    const struct request *request, struct error *error);

/*
 * Seals the volume (see CTL_SEAL), so that the save which follows misses nothing. It does not when
 * `mount` is only a folder of a volume that stays mounted. With `wait` it first waits until no
 * process uses the mount. Unless this fails, call unmount_finish() with the outcome of the save: an
 * exit status or a negative errno.
 */
int unmount_prepare(struct mount *mount, bool wait, struct error *error);

/*
 * Unmounts if the save succeeded. If the save or the unmount failed, it lifts the seal. Returns an
 * exit status or a negative errno, which is -EBUSY if the mount is in use after all.
 */
int unmount_finish(struct mount *mount, int outcome, struct error *error);

/* Prints `error`, of a step that gave -EBUSY, and the processes at fault. Returns an exit status.
 */
int unmount_report_busy(const struct mount *mount, const struct error *error);

/*
 * For a path that could not be located: removes the mount there if its daemon has died. Returns 0,
 * a negative errno, or 1 if that is not the case.
 */
int unmount_dead(const struct request *request, const struct place *place, struct error *error);
