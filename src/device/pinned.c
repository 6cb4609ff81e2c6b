/* Host memory that the device reaches at full speed. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "device/internal.h"

#define PAGE_BYTES (4 * KIB)

#define MEM_LOCATION_HOST_NV 1
#define MEM_PINNED_NV 2

void pinned_unmap(struct card *card, cl_mem buffer, void *mapped)
{
    if (mapped) {
        cl_event done;
        cl_int status =
            clEnqueueUnmapMemObject(side_queue_lock(card), buffer, mapped, 0, NULL, &done);
        if (status == CL_SUCCESS)
            status = commands_await(card, done);
        cl_check(card, side_queue_unlock(card, status), "clEnqueueUnmapMemObject");
    }
    cl_check(card, clReleaseMemObject(buffer), "clReleaseMemObject");
}

static void release(struct card *card, struct pinned pinned)
{
    if (pinned.buffer)
        pinned_unmap(card, pinned.buffer, pinned.memory);
    else if (pinned.memory)
        munmap(pinned.memory, pinned.bytes);
}

/*
 * NVIDIA's driver gives an ordinary pinned buffer as much memory on the card too. Its extension
 * cl_nv_create_buffer makes one that lies on the host alone.
 */
static cl_mem create_on_host(struct card *card, size_t bytes, cl_int *status)
{
    cl_mem (*create)(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *) = NULL;
    cl_platform_id platform;
    if (card->info.vendor == VENDOR_NVIDIA &&
        !clGetDeviceInfo(card->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL)) {
        void *address = clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
        memcpy(&create, &address, sizeof address);
    }
    if (create)
        return create(card->context, CL_MEM_READ_WRITE, MEM_LOCATION_HOST_NV | MEM_PINNED_NV, bytes,
                      NULL, status);
    return clCreateBuffer(card->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes, NULL,
                          status);
}

static struct pinned map_buffer(struct card *card, size_t bytes)
{
    cl_int status;
    struct pinned pinned = {create_on_host(card, bytes, &status), NULL, bytes};
    if (status != CL_SUCCESS)
        return pinned;
    pinned.memory =
        clEnqueueMapBuffer(side_queue_lock(card), pinned.buffer, CL_TRUE,
                           CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &status);
    side_queue_unlock(card, status);
    return pinned;
}

/*
 * FUSE pins the pages that it copies to. Linux cannot do that for a mapping of a DRM object, which
 * is what Intel's integrated GPUs and older Mesa give. vmsplice() pins pages in the same way, so it
 * serves as a test. Returns 0 if the memory is usable.
 */
static int try_pinning(void *memory)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return -errno;
    bool refused = vmsplice(ends[1], &(struct iovec){memory, 1}, 1, 0) < 0 && errno == EFAULT;
    close(ends[0]);
    close(ends[1]);
    return refused ? -EFAULT : 0;
}

void *pinned_create(struct card *card, size_t bytes)
{
    struct pinned pinned = map_buffer(card, bytes + PAGE_BYTES);
    if (pinned.memory && try_pinning(pinned.memory)) {
        release(card, pinned);
        void *pages =
            mmap(NULL, pinned.bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        pinned = (struct pinned){NULL, pages == MAP_FAILED ? NULL : pages, pinned.bytes};
    }
    pthread_mutex_lock(&card->side_lock);
    bool listed = pinned.memory && BUF_PUSH(&card->pinned, pinned);
    pthread_mutex_unlock(&card->side_lock);
    if (!listed) {
        release(card, pinned);
        return NULL;
    }
    return (char *)pinned.memory + (-(uintptr_t)pinned.memory % PAGE_BYTES);
}

void *device_pin(struct device *device, size_t bytes)
{
    return pinned_create(device->cards[0], bytes);
}

void pinned_release(struct card *card)
{
    for (size_t i = 0; i < BUF_COUNT(&card->pinned, struct pinned); i++)
        release(card, BUF_ITEMS(&card->pinned, struct pinned)[i]);
    buf_free(&card->pinned);
}
