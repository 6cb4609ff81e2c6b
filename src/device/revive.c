/* Giving scratch back to the driver, and starting again on a card that has lost its memory. */
#include <errno.h>

#include "device/guard.h"

int device_hold_scratch(struct device *device, bool whole)
{
    for (unsigned i = 0; i < device->count; i++) {
        struct card *card = device->cards[i];
        uint64_t bytes = whole ? card->scratch_bytes : LEAST_SCRATCH_BYTES;
        if (card->scratch_held == bytes)
            continue;
        queue_pause(card);
        cl_int status = memory_replace_scratch(card, bytes);
        queue_resume(card);
        if (status != CL_SUCCESS)
            return -ENOSPC;
    }
    return 0;
}

uint64_t device_missing_scratch(const struct device *device)
{
    uint64_t bytes = 0;
    for (unsigned i = 0; i < device->count; i++)
        bytes = max_u64(bytes, device->cards[i]->scratch_bytes - device->cards[i]->scratch_held);
    return bytes;
}

void device_set_expendable(struct device *device, bool expendable)
{
    for (unsigned i = 0; i < device->count; i++)
        device->cards[i]->poison.expendable = expendable;
}

bool device_revive(struct device *device)
{
    bool revived = true;
    for (unsigned i = 0; revived && i < device->count; i++) {
        struct card *card = device->cards[i];
        queue_pause(card);
        revived = guards_intact(card) ||
                  (commands_renew(card) &&
                   memory_replace_scratch(card, LEAST_SCRATCH_BYTES) == CL_SUCCESS);
        if (revived)
            poison_clear(&card->poison);
        queue_resume(card);
    }
    return revived;
}
