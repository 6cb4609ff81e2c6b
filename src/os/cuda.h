/* The few calls of CUDA's driver API that are used. libcuda is loaded at run time, and once. */
#pragma once

#include "base/log.h"

#define CUDA_LIBRARY "libcuda.so.1"

#define CUDA_OUT_OF_MEMORY 2
#define CUDA_NOT_READY 600
#define CUDA_CAPTURE_IMPLICIT 906 /* the legacy stream would join another stream's capture */
#define CUDA_PINNED 1             /* a type of allocation */
#define CUDA_POSIX_FD 1           /* a type of handle */
#define CUDA_ON_DEVICE 1          /* a type of location */
#define CUDA_READ_ONLY 1          /* access */
#define CUDA_READ_WRITE 3         /* access */
#define CUDA_DEVICE_MEMORY 2      /* a value of CUDA_POINTER_TYPE */
#define CUDA_CAPTURE_RELAXED 2    /* a thread's mode, in which its calls disturb no graph capture */
#define CUDA_EVENT_UNTIMED 2
#define CUDA_STREAM_PER_THREAD ((void *)2) /* NOLINT(performance-no-int-to-ptr) */

/* Attributes of a pointer. */
#define CUDA_POINTER_TYPE 2
#define CUDA_POINTER_MANAGED 8
#define CUDA_POINTER_DEVICE 9
#define CUDA_POINTER_RANGE_START 11
#define CUDA_POINTER_RANGE_SIZE 12

struct cuda_location {
    int type, id;
};

struct cuda_properties {
    int type, handle_types;
    struct cuda_location location;
    void *windows_only;
    uint8_t flags[8];
};

struct cuda_access {
    struct cuda_location location;
    int flags;
};

struct cuda_uuid {
    uint8_t bytes[16];
};

/*
 * Each row gives the field of struct cuda, the symbol in libcuda, and the parameters. Every call
 * returns 0 or a CUDA error code.
 */
#define CUDA_CALLS(X)                                                                              \
    X(init, cuInit, (unsigned flags))                                                              \
    X(error_text, cuGetErrorString, (int code, const char **text))                                 \
    X(device, cuDeviceGet, (int *device, int number))                                              \
    X(device_uuid, cuDeviceGetUuid, (struct cuda_uuid * uuid, int device))                         \
    X(device_memory, cuDeviceTotalMem_v2, (size_t * bytes, int device))                            \
    X(retain_context, cuDevicePrimaryCtxRetain, (void **context, int device))                      \
    X(release_context, cuDevicePrimaryCtxRelease_v2, (int device))                                 \
    X(push_context, cuCtxPushCurrent_v2, (void *context))                                          \
    X(pop_context, cuCtxPopCurrent_v2, (void **context))                                           \
    X(synchronize, cuCtxSynchronize, (void))                                                       \
    X(to_device, cuMemcpyHtoD_v2, (uint64_t to, const void *from, size_t bytes))                   \
    X(to_host, cuMemcpyDtoH_v2, (void *to, uint64_t from, size_t bytes))                           \
    X(on_device, cuMemcpyDtoDAsync_v2, (uint64_t to, uint64_t from, size_t bytes, void *stream))   \
    X(current_device, cuCtxGetDevice, (int *device))                                               \
    X(pointer_attributes, cuPointerGetAttributes,                                                  \
      (unsigned count, int *attributes, void **values, uint64_t address))                          \
    X(is_capturing, cuStreamIsCapturing, (void *stream, int *status))                              \
    X(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (int *mode))                       \
    X(await_stream, cuStreamSynchronize, (void *stream))                                           \
    X(create_event, cuEventCreate, (void **event, unsigned flags))                                 \
    X(record_event, cuEventRecord, (void *event, void *stream))                                    \
    X(query_event, cuEventQuery, (void *event))                                                    \
    X(await_event, cuEventSynchronize, (void *event))                                              \
    X(destroy_event, cuEventDestroy_v2, (void *event))                                             \
    X(granularity, cuMemGetAllocationGranularity,                                                  \
      (size_t * bytes, const struct cuda_properties *properties, int option))                      \
    X(create, cuMemCreate,                                                                         \
      (uint64_t * handle, size_t bytes, const struct cuda_properties *properties, uint64_t flags)) \
    X(release, cuMemRelease, (uint64_t handle))                                                    \
    X(reserve, cuMemAddressReserve,                                                                \
      (uint64_t * address, size_t bytes, size_t alignment, uint64_t wish, uint64_t flags))         \
    X(unreserve, cuMemAddressFree, (uint64_t address, size_t bytes))                               \
    X(map, cuMemMap,                                                                               \
      (uint64_t address, size_t bytes, size_t offset, uint64_t handle, uint64_t flags))            \
    X(unmap, cuMemUnmap, (uint64_t address, size_t bytes))                                         \
    X(set_access, cuMemSetAccess,                                                                  \
      (uint64_t address, size_t bytes, const struct cuda_access *access, size_t count))            \
    X(export_handle, cuMemExportToShareableHandle,                                                 \
      (void *fd, uint64_t handle, int type, uint64_t flags))                                       \
    X(import_handle, cuMemImportFromShareableHandle, (uint64_t * handle, intptr_t fd, int type))   \
    X(properties, cuMemGetAllocationPropertiesFromHandle,                                          \
      (struct cuda_properties * properties, uint64_t handle))

/* NOLINTNEXTLINE(bugprone-macro-parentheses): they are parts of a declarator */
#define CUDA_FIELD(field, symbol, parameters) int(*field) parameters;
struct cuda {
    CUDA_CALLS(CUDA_FIELD)
};
#undef CUDA_FIELD

/* Loads and initialises CUDA on the first call. Returns NULL, with the reason, if that failed. */
const struct cuda *cuda_load(struct error *error);

/*
 * Turns a call's result into 0, -ENOMEM or -EIO. On failure `error` becomes "cannot DOING: " and
 * CUDA's description of the code.
 */
int cuda_check(int code, const char *doing, struct error *error);
