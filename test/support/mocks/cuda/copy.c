/* The mock's copies, which read their source when NVIDIA's driver does. */
#include <stdlib.h>
#include <string.h>

#include "mock.h"

/* A copy from pageable memory of up to this size is staged at once, without waiting for the stream.
 */
#define STAGED_BYTES (64 * KIB)

static bool fits(uint64_t address, size_t bytes, bool must_be_on_device)
{
    struct region region = mock_find_region(address);
    if (must_be_on_device && region.type != CUDA_DEVICE_MEMORY)
        return false;
    return !region.type || bytes <= region.start + region.bytes - address;
}

static int copy(uint64_t to, uint64_t from, size_t bytes, void *stream, bool synchronous)
{
    int capturing, code = mock_check_context();
    if (code || !bytes)
        return code;
    if (!fits(to, bytes, false) || !fits(from, bytes, false))
        return CUDA_INVALID_VALUE;
    struct work work = {.to = pointer_to(to), .from = pointer_to(from), .bytes = bytes};
    if (cuStreamIsCapturing(stream, &capturing) || capturing)
        return mock_submit(stream, work);
    bool pageable = !mock_find_region(from).type;
    if (synchronous || !mock_find_region(to).type || (pageable && bytes > STAGED_BYTES)) {
        code = mock_submit(stream, work);
        mock_await_stream(stream);
        return code;
    }
    if (pageable) {
        void *staged = malloc(bytes);
        if (!staged)
            abort();
        work.from = memcpy(staged, work.from, bytes);
        work.owns_source = true;
    }
    return mock_submit(stream, work);
}

static int to_device(uint64_t to, const void *from, size_t bytes, void *stream, bool synchronous)
{
    return bytes && !fits(to, bytes, true) ? CUDA_INVALID_VALUE
                                           : copy(to, (uintptr_t)from, bytes, stream, synchronous);
}

int cuMemcpy(uint64_t to, uint64_t from, size_t bytes)
{
    return copy(to, from, bytes, NULL, true);
}

int cuMemcpy_ptds(uint64_t to, uint64_t from, size_t bytes)
{
    return copy(to, from, bytes, CUDA_STREAM_PER_THREAD, true);
}

int cuMemcpyAsync(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    return copy(to, from, bytes, stream, false);
}

int cuMemcpyAsync_ptsz(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    return copy(to, from, bytes, stream ? stream : CUDA_STREAM_PER_THREAD, false);
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t bytes)
{
    return to_device(to, from, bytes, NULL, true);
}

int cuMemcpyHtoD_v2_ptds(uint64_t to, const void *from, size_t bytes)
{
    return to_device(to, from, bytes, CUDA_STREAM_PER_THREAD, true);
}

int cuMemcpyHtoDAsync_v2(uint64_t to, const void *from, size_t bytes, void *stream)
{
    return to_device(to, from, bytes, stream, false);
}

int cuMemcpyHtoDAsync_v2_ptsz(uint64_t to, const void *from, size_t bytes, void *stream)
{
    return to_device(to, from, bytes, stream ? stream : CUDA_STREAM_PER_THREAD, false);
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t bytes)
{
    return bytes && !fits(from, bytes, true) ? CUDA_INVALID_VALUE
                                             : copy((uintptr_t)to, from, bytes, NULL, true);
}

int cuMemcpyDtoDAsync_v2(uint64_t to, uint64_t from, size_t bytes, void *stream)
{
    return bytes && !fits(from, bytes, true)
               ? CUDA_INVALID_VALUE
               : to_device(to, pointer_to(from), bytes, stream, false);
}

int cuMemsetD8Async(uint64_t to, unsigned char value, size_t bytes, void *stream)
{
    struct work work = {.to = pointer_to(to), .bytes = bytes, .value = value};
    return fits(to, bytes, true) ? mock_submit(stream, work) : CUDA_INVALID_VALUE;
}
