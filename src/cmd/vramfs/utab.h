/* Having umount(8) wait for the save of a volume's image. */
#pragma once

/* After mounting. Where umount cannot be made to wait, this logs why and what to use instead. */
void utab_require_helper(const char *mountpoint);
