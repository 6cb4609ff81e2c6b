/* A device that loses its memory: the clocks of a suspend, and the thread that carries out orders.
 */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "device/internal.h"
#include "panel.h"

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
WRAPPED(clock_gettime);
WRAPPED(nanosleep);
WRAPPED(device_open);
WRAPPED(device_close);
WRAPPED(pthread_create);
WRAPPED(clEnqueueFillBuffer);
WRAPPED(clFinish);

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = __real_clock_gettime(clock, time);
    if (clock == CLOCK_BOOTTIME)
        time->tv_sec += panel->slept;
    return status;
}

/* The daemon sleeps between its tries of a dead device. A sweep meets thousands, so cut that short.
 */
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

static pthread_t order_thread;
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
    serving = !status && panel_is_shared();
    if (serving && __real_pthread_create(&order_thread, NULL, serve, *out))
        abort();
    return status;
}

void __wrap_device_close(struct device *device)
{
    if (atomic_exchange(&serving, false))
        pthread_join(order_thread, NULL);
    __real_device_close(device);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
