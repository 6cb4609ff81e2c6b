/*
 * Asks how much of a device's memory is free, which core OpenCL cannot tell. Finding out by trial
 * allocations is slow.
 */
#include <dlfcn.h>
#include <string.h>

#include "device/amdgpu.h"
#include "device/internal.h"

#define GLOBAL_FREE_MEMORY_AMD 0x4039 /* in KiB: the total, then the largest block */

/* The little of NVIDIA's management library that is needed. Its functions give 0 for success. */
struct nvml {
    int (*init)(void);
    int (*shutdown)(void);
    int (*by_address)(const char *address, void **card);
    int (*memory)(void *card, unsigned long long total_free_used[3]);
};

static bool bind_function(void *library, const char *name, void *function)
{
    void *address = dlsym(library, name);
    memcpy(function, &address, sizeof address);
    return address;
}

/* Starting NVML takes long, so with `again` it is left running for the next call. */
static bool ask_nvidia(const char *pci_address, bool again, uint64_t *bytes)
{
    void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE), *card;
    if (!library)
        return false;
    static atomic_bool left_running;
    struct nvml nvml;
    unsigned long long memory[3];
    bool known = false;
    if (bind_function(library, "nvmlInit_v2", &nvml.init) &&
        bind_function(library, "nvmlShutdown", &nvml.shutdown) &&
        bind_function(library, "nvmlDeviceGetHandleByPciBusId_v2", &nvml.by_address) &&
        bind_function(library, "nvmlDeviceGetMemoryInfo", &nvml.memory) && !nvml.init()) {
        known = !nvml.by_address(pci_address, &card) && !nvml.memory(card, memory);
        if (!again || atomic_exchange(&left_running, true))
            nvml.shutdown();
    }
    dlclose(library);
    if (known)
        *bytes = memory[1];
    return known;
}

bool free_memory(cl_device_id id, const struct device_info *info, bool again, uint64_t *bytes)
{
    size_t amd[2];
    uint64_t total, used;
    if (!info->discrete)
        return false;
    if (amdgpu_memory(info->pci_address, &total, &used)) {
        *bytes = sub_or_zero(total, used);
        return true;
    }
    if (clGetDeviceInfo(id, GLOBAL_FREE_MEMORY_AMD, sizeof amd, amd, NULL) != CL_SUCCESS)
        return ask_nvidia(info->pci_address, again, bytes);
    *bytes = amd[0] * KIB;
    return true;
}
