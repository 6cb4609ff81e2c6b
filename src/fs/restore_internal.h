/* What the files behind restore.h share. */
#pragma once

#include "fs/internal.h"
#include "fs/restore.h"

/* So many chunks are kept free, for trimming and for cells_pad(). */
#define ELBOW_CHUNKS 32

/* A chunk of a file. Those whose numbers do not fit are never shared from. */
struct chunk_name {
    uint32_t ino; /* 0 for none */
    uint32_t index;
};

struct known_chunk {
    uint32_t fingerprint;
    struct chunk_name name;
};

/* A short chunk. They are sorted by the first three fields. */
struct stub {
    uint32_t head; /* fingerprint of as many bytes as the largest power of two within `length` */
    uint32_t length;
    uint32_t whole;
    uint32_t host_length; /* of the chunk whose room it uses: its own at first */
    struct chunk_name name;
};

struct restore {
    struct fs *fs;
    uint64_t limit, metadata_limit; /* to go back to */
    uint64_t wins_seen;
    uint64_t seed; /* so that no contents can be made to collide */

    struct known_chunk *known; /* one of each different content; open addressing */
    size_t slots, known_count;

    struct buf stubs; /* of struct stub */
    char bytes[CHUNK_BYTES], other_bytes[CHUNK_BYTES];
};

/* Holes are known only to a block, so a chunk's last block may end in zeros that it never stored.
 */
uint32_t restore_unpadded(const char *data, uint32_t length);

/* False for a hole. The store must be pinned. */
bool restore_locate(struct fs *fs, const struct store_file *file, uint64_t index,
                    struct store_chunk *chunk);

/* Reads the start of a chunk. */
int restore_read(struct fs *fs, const struct inode *inode, uint64_t index, char *bytes,
                 uint32_t length);

/* Writes the start of a chunk of a file that is no inode's. */
int restore_write(struct fs *fs, struct store_file *file, uint64_t index, const char *bytes,
                  size_t length);

/* Has a chunk share the first `length` bytes of another. Sizes and times stay. */
int restore_share(struct fs *fs, struct inode *to, uint64_t to_index, const struct store_file *from,
                  uint64_t from_index, uint32_t length);

/* Remembers a chunk that is short, or would be without its padding. */
void stubs_add(struct restore *restore, struct chunk_name name, const char *data, uint32_t stored);

/* Has short chunks share any longer ones that they are the start of. Returns how many now do. */
int stubs_graft(struct restore *restore);

/* A stub that is raw, and shares no whole chunk. */
struct use {
    uint64_t address;
    uint32_t capacity, stored;
    struct chunk_name name;
};

/* The uses of one address, the longest first. */
struct cell {
    const struct use *first, *end;
};

/* Adds all uses, by address. cell_next() steps through them, from a `cell` of all zeros. */
int cells_list(struct restore *restore, struct buf *uses);
bool cell_next(const struct buf *uses, struct cell *cell);

/* Has all its uses share that chunk instead. */
int cell_share(struct fs *fs, struct cell cell, const struct store_file *from, uint64_t index);

/* Has cells packed that would not pack as they are. Returns how many. */
int cells_pad(struct restore *restore);
