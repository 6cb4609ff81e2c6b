#include "cmd/extract/writer.h"

#include <errno.h>
#include <pthread.h>
#include <stdalign.h>
#include <string.h>
#include <unistd.h>

#include "os/io.h"

#define BLOCK_BYTES MIB /* the most that FUSE takes in one request */
#define BLOCKS 8
#define PAGE_BYTES 4096

struct block {
    int fd;
    uint64_t offset;
    size_t length;
};

/* A ring. The blocks from `written` to `sent` are the thread's, and the next one is being filled.
 */
static struct block blocks[BLOCKS];
static alignas(PAGE_BYTES) char contents[BLOCKS][BLOCK_BYTES];
static bool started;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static uint64_t sent, written; /* changed under `lock`; `sent` only by the main thread */
static int failure;            /* under `lock` */

int writer_write_now(int fd, uint64_t offset, const void *data, size_t length)
{
    ssize_t count = io_transfer_at(fd, true, (void *)data, length, offset);
    return count < 0 ? (int)count : (size_t)count < length ? -ENOSPC : 0;
}

static void *write_blocks(void *unused)
{
    pthread_mutex_lock(&lock);
    for (;;) {
        while (written == sent)
            pthread_cond_wait(&changed, &lock);
        size_t slot = written % BLOCKS;
        struct block *block = &blocks[slot];
        int status = failure;
        pthread_mutex_unlock(&lock);
        if (!status)
            status = writer_write_now(block->fd, block->offset, contents[slot], block->length);
        block->length = 0;
        pthread_mutex_lock(&lock);
        failure = status;
        written++;
        pthread_cond_signal(&changed);
    }
    return unused;
}

/* Hands over the block that is being filled, and waits until at most `pending` are unwritten. */
static int send_block(uint64_t pending)
{
    pthread_mutex_lock(&lock);
    sent += blocks[sent % BLOCKS].length > 0;
    pthread_cond_signal(&changed);
    while (sent - written > pending)
        pthread_cond_wait(&changed, &lock);
    int status = failure;
    if (!pending)
        failure = 0;
    pthread_mutex_unlock(&lock);
    return status;
}

static bool start(void)
{
    pthread_t thread;
    if (!started && (started = !pthread_create(&thread, NULL, write_blocks, NULL)))
        pthread_detach(thread);
    return started;
}

/* Blocks end at multiples of their size in the file, so that they fill whole chunks of a volume. */
int writer_add(int fd, uint64_t offset, const void *data, size_t length)
{
    if (!start())
        return writer_write_now(fd, offset, data, length);
    int status = 0;
    for (size_t done = 0; !status && done < length;) {
        struct block *block = &blocks[sent % BLOCKS];
        uint64_t at = offset + done;
        if (!block->length)
            *block = (struct block){fd, at, 0};
        bool follows = block->offset + block->length == at;
        size_t part = follows ? min_u64(length - done, BLOCK_BYTES - at % BLOCK_BYTES) : 0;
        memcpy(contents[sent % BLOCKS] + block->length, (const char *)data + done, part);
        block->length += part;
        done += part;
        if (!follows || (at + part) % BLOCK_BYTES == 0)
            status = send_block(BLOCKS - 1);
    }
    return status;
}

int writer_drain(void)
{
    return send_block(0);
}
