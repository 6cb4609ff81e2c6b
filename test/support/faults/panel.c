/* The panel itself, the clocks, and the thread that carries out orders. */
#include "panel.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "device/internal.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAPPED(clock_gettime);
WRAPPED(nanosleep);
WRAPPED(device_open);
WRAPPED(device_close);
WRAPPED(pthread_create);
WRAPPED(clEnqueueFillBuffer);
WRAPPED(clFinish);

static struct panel unused; /* the daemon's helpers get no environment */
struct panel *panel = &unused;

__attribute__((constructor)) static void map_panel(void)
{
    const char *path = getenv("VRAMFS_FAULT_PANEL");
    if (!path)
        return;
    int fd = open(path, O_RDWR | O_CLOEXEC);
    struct panel *mapped = mmap(NULL, sizeof *panel, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (mapped == MAP_FAILED)
        abort();
    panel = mapped;
    close(fd);
}

bool fault_strikes(enum fault_layer layer)
{
    if (panel->layer != layer)
        return false;
    int64_t left = --panel->countdown;
    bool strikes = !left || (left < 0 && panel->lasting);
    panel->fired += strikes;
    return strikes;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = __real_clock_gettime(clock, time);
    if (clock == CLOCK_BOOTTIME)
        time->tv_sec += panel->slept;
    return status;
}

/* The daemon is patient with a device that does not answer, and a sweep meets thousands. */
int __wrap_nanosleep(const struct timespec *span, struct timespec *left)
{
    bool dead = panel->layer == FAULT_OPENCL && panel->lasting && panel->fired;
    return __real_nanosleep(dead ? &(struct timespec){0, 1000} : span, left);
}

static void wipe(struct card *card, cl_mem buffer)
{
    size_t size;
    if (buffer &&
        (clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof size, &size, NULL) ||
         __real_clEnqueueFillBuffer(card->commands, buffer, "", 1, 0, size, 0, NULL, NULL) ||
         __real_clFinish(card->commands)))
        abort();
}

static void carry_out(struct card *card, int64_t order, bool last)
{
    if (order == ORDER_REVIVE) {
        queue_wait(card, card->queue.appended);
        pthread_mutex_lock(&card->guards.lock);
        card->poison.everything = false;
        pthread_mutex_unlock(&card->guards.lock);
    } else if (panel->slab < 0) {
        wipe(card, card->scratch);
        for (size_t i = 0; i < card->slab_limit; i++)
            wipe(card, card->slabs[i]);
    } else if (last) {
        wipe(card, card->slabs[panel->slab]);
    }
}

static pthread_t servant;
static atomic_bool serving;

static void *serve(void *argument)
{
    struct device *device = argument;
    while (serving) {
        int64_t order = panel->order;
        for (unsigned i = 0; order && i < device->count; i++)
            carry_out(device->cards[i], order, i + 1 == device->count);
        if (order)
            panel->order = ORDER_NONE;
        usleep(1000);
    }
    return NULL;
}

int __wrap_device_open(const char *spec, struct device **out, struct error *error)
{
    int status = __real_device_open(spec, out, error);
    serving = !status;
    if (serving && __real_pthread_create(&servant, NULL, serve, *out))
        abort();
    return status;
}

void __wrap_device_close(struct device *device)
{
    if (atomic_exchange(&serving, false))
        pthread_join(servant, NULL);
    __real_device_close(device);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
