/*
 * The GPU memory through which copies pass. The daemon can write only into memory that was made for
 * export, which a program's own is not. So it fills this buffer, and CUDA copies from there.
 *
 * A program must not run out of memory because of it. The buffer is therefore freed soon after its
 * last use, and at once if an allocation of the program's fails.
 */
#pragma once

#include <sys/types.h>

#include "lib/memory.h"
#include "preload/source.h"

struct staging_buffer {
    struct vramfs_memory *memory;

    /* What it holds from its start on, left by an earlier copy. `range` is empty at first. */
    struct file_contents contents;
    struct byte_range range;
};

/*
 * Gives this thread the sole use of that CUDA device's buffer, for reading from that volume. If it
 * returns ON_DEVICE, staging_release() is owed.
 */
enum outcome staging_acquire(int device, dev_t volume, struct staging_buffer **buffer);

/* With `refused`, the volume cannot reach the buffer, which is then not tried again for a while. */
void staging_release(int device, dev_t volume, bool refused);

/*
 * Frees all buffers, after any copies that use them, and lets none be made until staging_resume().
 * Returns false, and then no such call is owed, if no buffer can have been in the program's way.
 */
bool staging_suspend(void);
void staging_resume(void);

/* Whether a buffer has ever been asked for. If not, CUDA need not be asked for its device. */
bool staging_was_used(void);

/* The size of that device's buffer, or 0. */
uint64_t staging_bytes(int device);
