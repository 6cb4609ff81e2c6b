/* What the files of this folder share. export.h says what an export is. */
#pragma once

#include "store/internal.h"

/* export.c */

/* Counts that many more bytes, or fewer, as taken by exports on the card. */
void exports_charge(struct store *store, unsigned card, int64_t bytes);

/* balance.c */

/*
 * Gives back the whole arenas that exports have made surplus, those of `card` first. The caller
 * holds store->turn.
 */
void balance_give_up(struct store *store, unsigned card);

/* How much more the arenas hold than they would if chunks could take `card_bytes`. */
uint64_t balance_surplus_beyond(const struct store *store, uint64_t card_bytes);

/* Takes the arenas that a fixed volume is missing, as far as the driver allows. */
void balance_refill(struct store *store);

/*
 * Like balance_give_up(), but brings a fixed volume to exactly the memory that it should hold, as
 * far as the driver allows. Returns false if it still holds more.
 */
bool balance_exactly(struct store *store, unsigned card);

/*
 * Adds arenas until the card has that many free chunks, whatever the volume's size. Returns false
 * if it cannot. The caller holds store->turn and store_lock_moves().
 */
bool balance_provide(struct store *store, unsigned card, uint64_t chunks);

/* move_in.c and move_out.c. The caller holds store->turn. */

/* Fills an export that has no piece yet. After a failure, part of the file may be in it. */
int export_move_in(struct store *store, struct store_export *export, struct store_file *file,
                   struct error *error);

/* Points the file's chunks in [first, end) at their copies. Fails if host memory runs out. */
bool export_switch_chunks(struct store *store, struct store_export *export, struct store_file *file,
                          uint64_t first, uint64_t end);

/*
 * Moves the chunks that are left in the export back to the arenas, and releases its pieces. Returns
 * false if it had to stop, for lack of memory or after a device error.
 */
bool export_move_out(struct store *store, struct store_export *export);
