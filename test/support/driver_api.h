/* The part of CUDA's driver API that the tests call, and that the mock in mocks/cuda/ defines. */
#pragma once

#include "os/cuda.h"

/* Errors. */
#define CUDA_INVALID_VALUE 1
#define CUDA_NOT_INITIALIZED 3
#define CUDA_INVALID_CONTEXT 201
#define CUDA_NOT_FOUND 500
#define CUDA_CAPTURE_UNSUPPORTED 900
#define CUDA_CAPTURE_INVALIDATED 901

#define CUDA_HOST_MEMORY 1 /* a value of CUDA_POINTER_TYPE */
#define CUDA_ATTACH_GLOBAL 1
#define CUDA_CAPTURE_GLOBAL 0
#define CUDA_STREAM_NON_BLOCKING 1
#define CUDA_STREAM_LEGACY ((void *)1) /* NOLINT(performance-no-int-to-ptr) */

/* Flags of cuGetProcAddress. With neither, it gives the legacy stream's functions. */
#define CUDA_LOOKUP_LEGACY 1
#define CUDA_LOOKUP_PER_THREAD 2

#define DECLARE(field, symbol, parameters) int symbol parameters;
CUDA_CALLS(DECLARE)
#undef DECLARE

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active);
int cuCtxSetCurrent(void *context);
int cuCtxGetCurrent(void **context);
int cuGetProcAddress(const char *name, void **function, int version, uint64_t flags);
int cuGetProcAddress_v2(const char *name, void **function, int version, uint64_t flags, int *found);

int cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes);
int cuMemAlloc_v2(uint64_t *address, size_t bytes);
int cuMemAllocPitch_v2(uint64_t *address, size_t *pitch, size_t width, size_t height,
                       unsigned unit);
int cuMemAllocManaged(uint64_t *address, size_t bytes, unsigned flags);
int cuMemAllocAsync(uint64_t *address, size_t bytes, void *stream);
int cuMemAllocFromPoolAsync(uint64_t *address, size_t bytes, void *pool, void *stream);
int cuDeviceGetDefaultMemPool(void **pool, int device);
int cuMemFree_v2(uint64_t address);
int cuMemHostRegister_v2(void *address, size_t bytes, unsigned flags);
int cuMemHostUnregister(void *address);

int cuMemcpy(uint64_t to, uint64_t from, size_t bytes);
int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, void *stream);
int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream);
int cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, void *stream);

/* To these, a NULL stream is the calling thread's own and not the legacy stream. */
__typeof__(cuMemAllocAsync) cuMemAllocAsync_ptsz;
__typeof__(cuMemAllocFromPoolAsync) cuMemAllocFromPoolAsync_ptsz;
__typeof__(cuMemcpy) cuMemcpy_ptds;
__typeof__(cuMemcpyAsync) cuMemcpyAsync_ptsz;
__typeof__(cuMemcpyHtoD_v2) cuMemcpyHtoD_v2_ptds;
__typeof__(cuMemcpyHtoDAsync_v2) cuMemcpyHtoDAsync_v2_ptsz;

int cuStreamCreate(void **stream, unsigned flags);
int cuStreamWaitEvent(void *stream, void *event, unsigned flags);
int cuLaunchHostFunc(void *stream, void (*function)(void *), void *argument);
int cuStreamBeginCapture_v2(void *stream, int mode);
int cuStreamEndCapture(void *stream, void **graph);
int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags);
int cuGraphLaunch(void *executable, void *stream);

/* From this version on, the mock's cuGetProcAddress gives a cuMemcpyHtoDAsync of another type. */
#define MOCK_FUTURE_VERSION 99000
typedef int future_copy_function(void *stream, size_t bytes, const void *from, uint64_t to);
