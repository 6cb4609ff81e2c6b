/* What `vramctl run` and the library that it preloads agree on. */
#pragma once

#define RUN_LIBRARY_NAME "libvramfs-preload.so"

/*
 * If this is set and not empty, each process that has copied to a GPU prints a report when it
 * exits. A process whose ID is the value prints one in any case.
 */
#define RUN_REPORT_VARIABLE "VRAMFS_RUN_REPORT"

/* If this is set and not empty, the Python hook has tensors share their files' device memory. */
#define RUN_SHARE_VARIABLE "VRAMFS_RUN_SHARE"
