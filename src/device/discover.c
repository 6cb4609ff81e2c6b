/* Finding OpenCL devices, and choosing one. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/size.h"
#include "device/amdgpu.h"
#include "device/internal.h"

#define MAX_PLATFORMS 16
#define PCI_BUS_INFO_KHR 0x410F /* cl_khr_pci_bus_info */
#define TOPOLOGY_AMD 0x4037     /* cl_amd_device_attribute_query */
#define TOPOLOGY_PCIE 1

#define QUERY(id, name, value)                                                                     \
    (clGetDeviceInfo(id, name, sizeof(value), &(value), NULL) == CL_SUCCESS)

static void find_address(cl_device_id id, struct device_info *info)
{
    struct {
        cl_uint type;
        uint8_t unused[17], bus, slot, function;
    } amd;
    cl_uint pci[4] = {0};
    bool known = QUERY(id, PCI_BUS_INFO_KHR, pci);
    if (!known && QUERY(id, TOPOLOGY_AMD, amd) && amd.type == TOPOLOGY_PCIE) {
        memcpy(pci, (cl_uint[]){0, amd.bus, amd.slot, amd.function}, sizeof pci);
        known = true;
    }
    if (known)
        snprintf(info->pci_address, sizeof info->pci_address, "%04x:%02x:%02x.%x", pci[0] & 0xffff,
                 pci[1] & 0xff, pci[2] & 0xff, pci[3] & 0xf);
    else if (info->gpu && info->vendor == VENDOR_AMD)
        amdgpu_find_only_card(info->pci_address, sizeof info->pci_address);
}

static bool has_old_language(cl_device_id id)
{
    char version[256] = "";
    return QUERY(id, CL_DEVICE_OPENCL_C_VERSION, version) &&
           strncmp(version, "OpenCL C 1.2", strlen("OpenCL C 1.2")) < 0;
}

/* Returns false for a device that cannot be used. */
static bool describe(cl_device_id id, struct device_info *info)
{
    char name[1024] = "";
    cl_device_type type;
    cl_bool available, unified;
    cl_ulong memory, largest;
    cl_uint units, vendor;
    if (!QUERY(id, CL_DEVICE_NAME, name) || !QUERY(id, CL_DEVICE_TYPE, type) ||
        !QUERY(id, CL_DEVICE_AVAILABLE, available) || !available ||
        !QUERY(id, CL_DEVICE_GLOBAL_MEM_SIZE, memory) ||
        !QUERY(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest) ||
        !QUERY(id, CL_DEVICE_MAX_COMPUTE_UNITS, units) || !QUERY(id, CL_DEVICE_VENDOR_ID, vendor) ||
        !(type & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)))
        return false;

    *info = (struct device_info){
        .gpu = (type & CL_DEVICE_TYPE_GPU) && !(type & CL_DEVICE_TYPE_CPU),
        .old_language = has_old_language(id),
        .vendor = vendor,
        .memory = memory,
        .largest_allocation = largest,
        .compute_units = units,
    };
    snprintf(info->name, sizeof info->name, "%.127s", name + strspn(name, " "));
    find_address(id, info);
    /* Mesa reports an APU's memory as dedicated, so amdgpu is asked too. */
    info->discrete = info->gpu && !(QUERY(id, CL_DEVICE_HOST_UNIFIED_MEMORY, unified) && unified) &&
                     !amdgpu_integrated(info->pci_address);
    return true;
}

/* Adds a platform's devices, keeping GPUs before the rest and the order otherwise. */
static int add_platform(cl_platform_id platform, struct device_info *list, cl_device_id *ids,
                        int count)
{
    cl_device_id found[DEVICE_LIST_MAX];
    cl_uint found_count;
    if (clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, DEVICE_LIST_MAX, found, &found_count))
        return count;
    for (cl_uint i = 0; i < min_u64(found_count, DEVICE_LIST_MAX) && count < DEVICE_LIST_MAX; i++) {
        struct device_info info;
        if (!describe(found[i], &info))
            continue;
        int at = count++;
        for (; at > 0 && info.gpu && !list[at - 1].gpu; at--) {
            list[at] = list[at - 1];
            ids[at] = ids[at - 1];
        }
        list[at] = info;
        ids[at] = found[i];
    }
    return count;
}

int discover_devices(struct device_info *list, cl_device_id *ids, struct error *error)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) || !platform_count)
        return error_set(error, -ENODEV,
                         "no OpenCL driver found: install your GPU's (nvidia-opencl-icd, "
                         "mesa-opencl-icd or intel-opencl-icd), or pocl-opencl-icd to run on the "
                         "CPU; each puts an .icd file in /etc/OpenCL/vendors");
    int count = 0;
    for (cl_uint i = 0; i < min_u64(platform_count, MAX_PLATFORMS); i++)
        count = add_platform(platforms[i], list, ids, count);
    if (!count)
        return error_set(
            error, -ENODEV,
            "an OpenCL driver is installed but offers no device: check that the GPU's "
            "kernel module is loaded and that you may open it (group render or video)");
    return count;
}

int device_list(struct device_info list[DEVICE_LIST_MAX], uint64_t free_bytes[DEVICE_LIST_MAX],
                struct error *error)
{
    cl_device_id ids[DEVICE_LIST_MAX];
    int count = discover_devices(list, ids, error);
    for (int i = 0; i < count; i++)
        if (!free_memory(ids[i], &list[i], false, &free_bytes[i]))
            free_bytes[i] = DEVICE_FREE_UNKNOWN;
    return count;
}

static bool matches(const struct device_info *info, const char *spec)
{
    if (!spec)
        return true;
    if (!strcasecmp(spec, "gpu") || !strcasecmp(spec, "cpu"))
        return info->gpu == !strcasecmp(spec, "gpu");
    return *spec && strcasestr(info->name, spec);
}

static bool better(const struct device_info *a, const struct device_info *b)
{
    if (a->gpu != b->gpu)
        return a->gpu;
    if (a->old_language != b->old_language)
        return b->old_language;
    if (a->discrete != b->discrete)
        return a->discrete;
    return a->memory > b->memory;
}

int device_select(const struct device_info *list, int count, const char *spec, struct error *error)
{
    uint64_t index;
    /* A longer number is part of a name, as in "-d 4090". */
    if (spec && number_parse(spec, 10, DEVICE_LIST_MAX - 1, &index)) {
        if (index < (uint64_t)count)
            return (int)index;
        return error_set(error, -ENODEV,
                         "there is no device %s: the last is %d; see 'vramfs --list-devices'", spec,
                         count - 1);
    }
    int best = -1;
    for (int i = 0; i < count; i++)
        if (matches(&list[i], spec) && (best < 0 || better(&list[i], &list[best])))
            best = i;
    if (best >= 0)
        return best;
    if (spec && !strcasecmp(spec, "gpu"))
        return error_set(error, -ENODEV,
                         "no GPU is available through OpenCL: install its OpenCL driver, and check "
                         "with 'vramfs --list-devices'");
    return error_set(error, -ENODEV, "no device matches '%s'; see 'vramfs --list-devices'",
                     spec ? spec : "");
}

int device_select_all(const struct device_info *list, int count, const char *specs,
                      int chosen[DEVICE_MAX_CARDS], struct error *error)
{
    for (int n = 0; n < DEVICE_MAX_CARDS; n++) {
        char spec[sizeof list->name];
        size_t length = specs ? strcspn(specs, ",:") : 0;
        snprintf(spec, sizeof spec, "%.*s", (int)min_u64(length, sizeof spec), specs ? specs : "");
        chosen[n] = device_select(list, count, specs ? spec : NULL, error);
        if (chosen[n] < 0)
            return chosen[n];
        for (int i = 0; i < n; i++)
            if (chosen[i] == chosen[n])
                return error_set(error, -EINVAL,
                                 "device %d is named twice; give each once, by its index in "
                                 "'vramfs --list-devices'",
                                 chosen[n]);
        if (!specs || !specs[length])
            return n + 1;
        specs += length + 1;
    }
    return error_set(error, -E2BIG, "a volume can have at most %d devices", DEVICE_MAX_CARDS);
}
