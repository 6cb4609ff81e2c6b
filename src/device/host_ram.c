/* The ways in which a device's memory may be host RAM after all. */
#include "base/size.h"
#include "device/amdgpu.h"
#include "device/internal.h"

/* A smaller arena may come from memory that the driver has cached, and so not show as new use. */
#define LEAST_WATCHED_BYTES (32 * MIB)

static bool find_host_ram_reason(const struct card *card, struct error *reason)
{
    const struct device_info *info = &card->info;
    uint64_t unused;
    if (!info->gpu)
        return error_set(reason, true,
                         "%s is not a GPU: the files are in host RAM; see 'vramfs --list-devices'",
                         info->name);
    if (!info->discrete)
        return error_set(reason, true,
                         "%s is an integrated GPU: the files are in host RAM; see 'vramfs "
                         "--list-devices'",
                         info->name);
    if (amdgpu_may_sleep(info->pci_address))
        return error_set(reason, true,
                         "%s may be powered down when idle, which moves the files to host RAM: run "
                         "'echo on >/sys/bus/pci/devices/%s/power/control' as root",
                         info->name, info->pci_address);
    if (may_overcommit(info) && !free_memory(card->id, info, false, &unused))
        return error_set(reason, true,
                         "the driver of %s does not say how much memory is free, and may keep what "
                         "does not fit in host RAM: leave room for the desktop and other programs",
                         info->name);
    return false;
}

void device_warn_of_host_ram(const struct device *device, device_fault *report, void *context)
{
    struct error reason;
    for (unsigned i = 0; i < device->count; i++)
        if (find_host_ram_reason(device->cards[i], &reason))
            report(context, &reason);
}

/* amdgpu lets an allocation fall back to host RAM, so a fill proves nothing there. */
cl_int host_ram_watch_arena(struct card *card, uint64_t bytes)
{
    uint64_t total, before, after;
    bool watched = bytes >= LEAST_WATCHED_BYTES && card->info.discrete &&
                   amdgpu_memory(card->info.pci_address, &total, &before);
    cl_int status = memory_add_arena(card, bytes);
    if (status == CL_SUCCESS && watched && amdgpu_memory(card->info.pci_address, &total, &after) &&
        after < before + bytes / 8 * 7)
        log_warning_rarely(&card->next_host_ram_warning,
                           "%s gave %s, but its memory in use grew by %s, so some files may be in "
                           "host RAM: close what else uses it, or give a smaller size",
                           card->info.name, size_format(bytes).text,
                           size_format(sub_or_zero(after, before)).text);
    return status;
}
