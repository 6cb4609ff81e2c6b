#include "lib/staging.h"

#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "base/sync.h"
#include "lib/connection.h"

/* One core cannot fault in and fill new pages as fast as the link delivers them. */
#define MAX_THREADS 16
#define THREAD_BYTES (2 * MIB)

struct vramfs_memory *staging_begin(struct vramfs_memory *memory, int fd, struct error *reason)
{
    pthread_mutex_lock(&memory->staging_lock);
    /* A child of fork() has its own copy of the memory, but would share the buffer. */
    if (memory->staging_pid != getpid()) {
        vramfs_memory_free(memory->staging);
        memory->staging = NULL;
        memory->staging_pid = getpid();
    }
    if (memory->detached)
        error_format(reason, "the memory was detached");
    else if (memory->staging ||
             (connection_find_address(fd, &(struct share_address){0}, reason) &&
              !memory_alloc_like(memory, memory->staging_bytes, &memory->staging, reason)))
        return memory->staging;
    pthread_mutex_unlock(&memory->staging_lock);
    return NULL;
}

void staging_end(struct vramfs_memory *memory)
{
    pthread_mutex_unlock(&memory->staging_lock);
}

/* One thread's part of a list of copies, counted in bytes from the start of the first. */
struct share_of_moves {
    const struct memory_move *moves;
    size_t count;
    struct byte_range part;
};

static void *move_share(void *argument)
{
    const struct share_of_moves *share = argument;
    uint64_t at = 0;
    for (const struct memory_move *move = share->moves; move < share->moves + share->count;
         move++) {
        uint64_t skipped = sub_or_zero(share->part.start, at);
        uint64_t end = min_u64(move->bytes, sub_or_zero(share->part.end, at));
        if (skipped < end)
            memcpy(move->to + skipped, move->from + skipped, end - skipped);
        at += move->bytes;
    }
    return NULL;
}

/* The threads must take none of the program's signals. The caller does the work of any that fail.
 */
static void move_on_host(const struct memory_move *moves, size_t count, uint64_t bytes)
{
    size_t thread_count =
        clamp_u64(bytes / THREAD_BYTES, 1, min_u64(MAX_THREADS, sync_cpu_count()));
    uint64_t step = div_up(bytes, thread_count);
    struct share_of_moves shares[MAX_THREADS];
    pthread_t threads[MAX_THREADS];
    bool started[MAX_THREADS];
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (size_t i = 0; i < thread_count; i++) {
        shares[i] = (struct share_of_moves){moves, count, {i * step, (i + 1) * step}};
        started[i] = i && !pthread_create(&threads[i], NULL, move_share, &shares[i]);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    for (size_t i = 0; i < thread_count; i++) {
        if (started[i])
            pthread_join(threads[i], NULL);
        else
            move_share(&shares[i]);
    }
}

int staging_copy(const struct vramfs_memory *memory, const struct share_range *ranges, size_t count,
                 bool to_buffer, struct error *error)
{
    struct memory_move moves[SHARE_RANGES];
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++) {
        char *own = memory->address + ranges[i].memory_offset;
        char *buffer = memory->staging->address + bytes;
        moves[i] = (struct memory_move){to_buffer ? buffer : own, to_buffer ? own : buffer,
                                        ranges[i].length};
        bytes += ranges[i].length;
    }
    if (memory->kind == SHARE_CUDA)
        return cuda_memory_move(memory, moves, count, error);
    move_on_host(moves, count, bytes);
    return 0;
}
