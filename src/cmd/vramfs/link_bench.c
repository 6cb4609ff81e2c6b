#include "cmd/vramfs/link_bench.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/size.h"
#include "device/device.h"

#define LARGEST_TRANSFER (64 * MIB)
#define COPY_BYTES (256 * MIB) /* well past any device's cache */
#define MAX_SAMPLES 501
#define MIN_SAMPLES 5
#define SAMPLING_TIME (100 * MILLISECOND)

enum direction {
    TO_DEVICE,
    FROM_DEVICE,
    WITHIN_DEVICE,
};

struct bench {
    struct device *device;
    bool failed;
};

static uint64_t time_once(struct bench *bench, enum direction direction, char *host, size_t bytes)
{
    struct device_wait wait = {0};
    uint64_t started = clock_now();
    if (direction == TO_DEVICE)
        device_upload(bench->device, 0, host, bytes, &wait);
    else if (direction == FROM_DEVICE)
        device_read(bench->device, 0, host, bytes, &wait);
    else
        device_copy(bench->device, bytes, 0, bytes);
    device_drain(bench->device);
    bench->failed |= device_wait(bench->device, &wait) != 0;
    return clock_now() - started;
}

/* The median time of one operation and the wait for it, in nanoseconds. */
static double measure(struct bench *bench, enum direction direction, char *host, size_t bytes)
{
    uint64_t times[MAX_SAMPLES], deadline = clock_now() + SAMPLING_TIME;
    size_t count = 0;
    while (count < MIN_SAMPLES || (count < MAX_SAMPLES && clock_now() < deadline))
        times[count++] = time_once(bench, direction, host, bytes);
    qsort(times, count, sizeof *times, compare_u64);
    size_t middle = count / 2;
    return (double)times[middle];
}

/* Writes, then reads into cleared memory and checks what came back. */
static void print_both_ways(struct bench *bench, char *host, size_t bytes, FILE *out)
{
    uint64_t *words = (uint64_t *)(void *)host, seed = clock_now();
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        words[i] = (i + seed) * 0x9e3779b97f4a7c15U;
    double write = measure(bench, TO_DEVICE, host, bytes);
    memset(host, 0, bytes);
    double read = measure(bench, FROM_DEVICE, host, bytes);
    for (size_t i = 0; i < bytes / sizeof *words; i++)
        bench->failed |= words[i] != (i + seed) * 0x9e3779b97f4a7c15U;
    fprintf(out, "  %7.2f %8.1f  %7.2f %8.1f", (double)bytes / read, read / 1000,
            (double)bytes / write, write / 1000);
}

static int print_table(struct bench *bench, FILE *out, struct error *error)
{
    char *pinned = device_pin(bench->device, LARGEST_TRANSFER),
         *pageable = malloc(LARGEST_TRANSFER);
    if (!pinned || !pageable) {
        free(pageable);
        return error_no_memory(error);
    }
    const struct device_info *info = device_info(bench->device);
    fprintf(out, "%s (%s); medians of waited transfers\n\n", info->name, info->gpu ? "gpu" : "cpu");
    fprintf(out, "%-5s%18s%18s%18s%18s\n%-5s", "", "pinned read", "pinned write", "pageable read",
            "pageable write", "size");
    for (int i = 0; i < 4; i++)
        fprintf(out, "  %7s %8s", "GB/s", "us");
    for (size_t bytes = 4 * KIB; bytes <= LARGEST_TRANSFER; bytes *= 4) {
        fprintf(out, "\n%-5s", size_format(bytes).text);
        print_both_ways(bench, pinned, bytes, out);
        print_both_ways(bench, pageable, bytes, out);
    }
    free(pageable);
    fprintf(out, "\n\ncopy of %s inside the device: %.1f GB/s\n", size_format(COPY_BYTES).text,
            (double)COPY_BYTES / measure(bench, WITHIN_DEVICE, NULL, COPY_BYTES));
    if (bench->failed || device_stats(bench->device).errors)
        return error_set(error, -EIO,
                         "transfers failed or gave wrong bytes: do not trust %s with "
                         "files, and check its driver",
                         info->name);
    return 0;
}

int link_bench(const char *spec, FILE *out, struct error *error)
{
    struct bench bench = {0};
    int status = device_open(spec, &bench.device, error);
    if (!status)
        status =
            device_commit(bench.device, (struct device_sizing){.bytes = 2 * COPY_BYTES}, error);
    if (!status)
        status = print_table(&bench, out, error);
    device_close(bench.device);
    return status;
}
