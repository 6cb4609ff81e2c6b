/* Recounts what exports keep track of. */
#include <inttypes.h>

#include "store/check.h"

/* Returns NULL if the address is in no piece of any export. */
static const struct store_export *export_at(const struct store *store, uint64_t address)
{
    unsigned number = device_export_number(address);
    const struct store_export *export =
        number < DEVICE_EXPORTS ? store->exports.list[number] : NULL;
    return export && address - export->memory.address < export->memory.held_bytes ? export : NULL;
}

void check_exported_chunk(struct store_check *check, uint64_t name, uint64_t index, uint32_t handle)
{
    uint64_t address = placement_of(check->store, handle)->address;
    const struct store_export *export = export_at(check->store, address);
    if (!export || export->request.name != name ||
        address != export->memory.address + export->request.shift + index * CHUNK_BYTES)
        check_problem(check,
                      "inode %" PRIu64 ": chunk %" PRIu64
                      " is not in its place in an export of this file",
                      name, index);
}

uint64_t check_exports(struct store_check *check)
{
    struct store *store = check->store;
    uint32_t placements[DEVICE_EXPORTS] = {0};
    for (uint32_t handle = 1; handle < store->handle_count; handle++) {
        const struct placement *placement = placement_of(store, handle);
        if (placement->kind == STORE_EXPORTED && export_at(store, placement->address))
            placements[device_export_number(placement->address)]++;
    }
    uint64_t bytes = 0, holders = 0;
    pthread_mutex_lock(&store->lock); /* holders come and go without store->turn */
    for (unsigned i = 0; i < DEVICE_EXPORTS; i++) {
        const struct store_export *export = store->exports.list[i];
        if (!export)
            continue;
        if (placements[i] != export->placements)
            check_problem(check, "export %u: has %u chunks but counts %u", i, placements[i],
                          export->placements);
        bytes += export->memory.held_bytes;
        holders += export->holders;
    }
    if (bytes != store->exports.usage.bytes || holders != store->exports.usage.holders ||
        store->exports.promised_bytes)
        check_problem(check, "the exports are not what is counted");
    pthread_mutex_unlock(&store->lock);
    return bytes;
}
