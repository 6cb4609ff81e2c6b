/*
 * Preloaded, it makes PoCL's device pass for a discrete GPU at one PCI address. As
 * libnvidia-ml.so.1, it says that this card has free the bytes written in the file $MOCK_FREE_FILE.
 */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PCI_BUS_INFO_KHR 0x410F
#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static int users; /* inits less shutdowns */

static cl_int answer(void *to, size_t room, const void *value, size_t size)
{
    if (room < size)
        return CL_INVALID_VALUE;
    memcpy(to, value, size);
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    const cl_device_type type = CL_DEVICE_TYPE_GPU;
    const cl_bool unified = CL_FALSE;
    const cl_uint address[] = {0, 0x3b, 0, 0};
    if (param_name == CL_DEVICE_TYPE)
        return answer(param_value, param_value_size, &type, sizeof type);
    if (param_name == CL_DEVICE_HOST_UNIFIED_MEMORY)
        return answer(param_value, param_value_size, &unified, sizeof unified);
    if (param_name == PCI_BUS_INFO_KHR)
        return answer(param_value, param_value_size, address, sizeof address);
    return REAL(clGetDeviceInfo)(device, param_name, param_value_size, param_value,
                                 param_value_size_ret);
}

int nvmlInit_v2(void)
{
    users++;
    return 0;
}

int nvmlShutdown(void)
{
    return users-- <= 0;
}

int nvmlDeviceGetHandleByPciBusId_v2(const char *address, void **card)
{
    *card = &users;
    return users <= 0 || strcmp(address, "0000:3b:00.0") != 0;
}

int nvmlDeviceGetMemoryInfo(void *card, unsigned long long total_free_used[3])
{
    const char *path = getenv("MOCK_FREE_FILE");
    FILE *file = card == &users && path ? fopen(path, "re") : NULL;
    if (!file)
        return 1;
    char text[32];
    int status = !fgets(text, sizeof text, file);
    fclose(file);
    total_free_used[0] = total_free_used[2] = 1ULL << 40;
    total_free_used[1] = status ? 0 : strtoull(text, NULL, 10);
    return status;
}
