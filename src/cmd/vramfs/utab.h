/* Makes umount(8) run our helper, which waits for the save of a volume's image. */
#pragma once

/*
 * Call it after mounting. Where umount cannot be made to wait, this logs why and what to use
 * instead.
 */
void utab_require_helper(const char *mountpoint);
