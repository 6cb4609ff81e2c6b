/* The mock's devices, and their primary contexts. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "mock.h"

static struct context {
    _Atomic int references;
} contexts[DEVICE_COUNT];

static _Thread_local struct context *stack[1024];
static _Thread_local size_t depth;

/* The process that called cuInit(). CUDA does not work in its children. */
static _Atomic pid_t owner;

int cuInit(unsigned flags)
{
    if (!owner)
        owner = getpid();
    return owner == getpid() ? 0 : CUDA_NOT_INITIALIZED;
}

int cuGetErrorString(int code, const char **text)
{
    *text = "a mock's error";
    return 0;
}

int cuDeviceGet(int *device, int number)
{
    *device = number;
    return number >= 0 && number < DEVICE_COUNT ? 0 : CUDA_INVALID_VALUE;
}

int cuDeviceGetUuid(struct cuda_uuid *uuid, int device)
{
    memset(uuid, device + 1, sizeof *uuid);
    return 0;
}

int cuDeviceTotalMem_v2(size_t *bytes, int device)
{
    const char *chosen = getenv("MOCK_CUDA_MIB");
    *bytes = (chosen ? strtoul(chosen, NULL, 10) : 64) * MIB;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    *context = &contexts[device];
    contexts[device].references++;
    return 0;
}

int cuDevicePrimaryCtxRelease_v2(int device)
{
    if (--contexts[device].references < 0)
        abort();
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active)
{
    *active = contexts[device].references > 0;
    return 0;
}

int cuCtxPushCurrent_v2(void *context)
{
    if (depth == ARRAY_LEN(stack))
        abort();
    stack[depth++] = context;
    return 0;
}

int cuCtxPopCurrent_v2(void **context)
{
    if (!depth)
        return CUDA_INVALID_CONTEXT;
    depth--;
    if (context)
        *context = stack[depth];
    return 0;
}

int cuCtxSetCurrent(void *context)
{
    cuCtxPopCurrent_v2(NULL);
    return context ? cuCtxPushCurrent_v2(context) : 0;
}

int cuCtxGetCurrent(void **context)
{
    *context = depth ? stack[depth - 1] : NULL;
    return 0;
}

int mock_check_context(void)
{
    return owner != getpid() ? CUDA_NOT_INITIALIZED : depth ? 0 : CUDA_INVALID_CONTEXT;
}

int mock_current_device(void)
{
    return (int)(stack[depth - 1] - contexts);
}

int cuCtxGetDevice(int *device)
{
    int code = mock_check_context();
    if (!code)
        *device = mock_current_device();
    return code;
}
