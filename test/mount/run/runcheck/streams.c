/* The order of a copy among other work, and copies during the capture of a graph. */
#include <semaphore.h>

#include "runcheck.h"

/* NVIDIA's driver stages a copy this small without waiting for the stream. */
#define SMALL_BYTES 4096

/* Longer than the staging buffer is kept after its last use. */
#define IDLE_MICROSECONDS 800000

static void *make_stream(unsigned flags)
{
    void *stream;
    CUDA(cuStreamCreate(&stream, flags));
    return stream;
}

static void check_target_order(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file);
    void *stream = make_stream(CUDA_STREAM_NON_BLOCKING);
    uint64_t saved;
    CUDA(cuMemAlloc_v2(&saved, FILE_BYTES));
    struct counts before = take_counts();
    CUDA(cuMemsetD8Async(target, UNTOUCHED, FILE_BYTES, stream));
    CUDA(cuMemcpyDtoDAsync_v2(saved, target, FILE_BYTES, stream));
    CUDA(cuMemcpyHtoDAsync_v2(target, mapped, FILE_BYTES, stream));
    CUDA(cuMemsetD8Async(target + 5, 7, MIB, stream));
    memset(mapped, 0, FILE_BYTES); /* pageable memory may be used again once the call returns */
    memset(file.bytes + 5, 7, MIB);
    expect_untouched(saved, FILE_BYTES, HERE);
    expect_device_bytes(target, file.bytes, FILE_BYTES, HERE);
    expect_way(before, FILE_BYTES, ON_DEVICE, HERE);
}

/* The pause is shorter than the time for which a copy of FILE_BYTES waits for its stream. */
static void flip_late(void *byte)
{
    usleep(2000);
    *(char *)byte ^= 1;
}

/* CUDA promises that a synchronous copy reads its source after the earlier work. */
static void check_source_order(void)
{
    for (int shared = 0; shared < 2; shared++) {
        struct file file = make_file("f", FILE_BYTES);
        char *mapped = map(NULL, FILE_BYTES, PROT_READ | PROT_WRITE,
                           shared ? MAP_SHARED : MAP_PRIVATE, MUST_FD(open("f", O_RDWR)), 0);
        CHECK_COPY(mapped, file.bytes, FILE_BYTES, ON_DEVICE);
        EXPECT(mapped[MIB] == file.bytes[MIB]);
        struct counts before = take_counts();
        CUDA(cuLaunchHostFunc(make_stream(0), flip_late, mapped + MIB));
        CUDA(cuMemcpyHtoD_v2(target, mapped, FILE_BYTES));
        file.bytes[MIB] ^= 1;
        expect_device_bytes(target, file.bytes, FILE_BYTES, HERE);
        expect_way(before, FILE_BYTES, shared ? EITHER_WAY : FROM_HOST, HERE);
    }
}

static void await_semaphore(void *semaphore)
{
    MUST(TEMP_FAILURE_RETRY(sem_wait(semaphore)));
}

/* Three streams wait for the program: directly, through an event, and as the legacy stream. */
static void check_blocked(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    void *streams[] = {make_stream(0), make_stream(CUDA_STREAM_NON_BLOCKING), NULL}, *event;
    sem_t release;
    MUST(sem_init(&release, 0, 0));
    CUDA(cuEventCreate(&event, CUDA_EVENT_UNTIMED));
    CUDA(cuLaunchHostFunc(streams[0], await_semaphore, &release));
    CUDA(cuMemsetD8Async(target, UNTOUCHED, FILE_BYTES, streams[0]));
    CUDA(cuEventRecord(event, streams[0]));
    CUDA(cuStreamWaitEvent(streams[1], event, 0));
    struct counts before = take_counts();
    size_t done = 0;
    for (size_t i = 0; i < ARRAY_LEN(streams); i++, done += SMALL_BYTES)
        CUDA(cuMemcpyHtoDAsync_v2(target + done, mapped + done, SMALL_BYTES, streams[i]));
    MUST(sem_post(&release));
    expect_device_bytes(target, file.bytes, done, HERE);
    expect_way(before, done, FROM_HOST, HERE);
}

/* The staging buffer is made, freed and made again while another stream waits for the program. */
static void check_beside_blocked(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    void *blocked = make_stream(0);
    sem_t release;
    MUST(sem_init(&release, 0, 0));
    CUDA(cuLaunchHostFunc(blocked, await_semaphore, &release));
    struct counts before = take_counts();
    CUDA(cuMemcpyHtoDAsync_v2_ptsz(target, mapped, MIB, NULL));
    if (checks_ways())
        usleep(IDLE_MICROSECONDS);
    CUDA(cuMemcpyHtoD_v2_ptds(target + MIB, mapped + MIB, MIB));
    MUST(sem_post(&release));
    expect_device_bytes(target, file.bytes, 2 * MIB, HERE);
    expect_way(before, 2 * MIB, ON_DEVICE, HERE);
}

static void *end_capture(void *stream)
{
    void *graph, *executable;
    CUDA(cuStreamEndCapture(stream, &graph));
    CUDA(cuGraphInstantiateWithFlags(&executable, graph, 0));
    return executable;
}

/* A graph reads the source each time that it is launched, and not when it is captured. */
static void check_graph(void)
{
    struct file file = make_file("f", FILE_BYTES);
    char *mapped = map_file(file);
    void *stream = make_stream(0);
    clear_target();
    struct counts before = take_counts();
    CUDA(cuStreamBeginCapture_v2(stream, CUDA_CAPTURE_GLOBAL));
    CUDA(cuMemcpyHtoDAsync_v2(target, mapped, MIB, stream));
    void *graph = end_capture(stream);
    expect_untouched(target, MIB, HERE);
    for (size_t turn = 0; turn < 2; turn++) {
        mapped[turn] = file.bytes[turn] ^= 1;
        CUDA(cuGraphLaunch(graph, stream));
        expect_device_bytes(target, file.bytes, MIB, HERE);
    }
    expect_way(before, MIB, FROM_HOST, HERE);
}

static pthread_barrier_t barrier;

static void *capture_meanwhile(void *stream)
{
    CUDA(cuCtxSetCurrent(context));
    CUDA(cuStreamBeginCapture_v2(stream, CUDA_CAPTURE_GLOBAL));
    CUDA(cuMemsetD8Async(target + MIB, UNTOUCHED, MIB, stream));
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    CUDA(cuGraphLaunch(end_capture(stream), stream));
    return NULL;
}

/* Neither making nor freeing the staging buffer may invalidate another thread's capture. */
static void check_beside_graph(void)
{
    struct file file = make_file("f", FILE_BYTES);
    const char *mapped = map_file(file);
    void *stream = make_stream(CUDA_STREAM_NON_BLOCKING);
    EXPECT(!pthread_barrier_init(&barrier, NULL, 2));
    pthread_t thread = start_thread(capture_meanwhile, make_stream(CUDA_STREAM_NON_BLOCKING));
    pthread_barrier_wait(&barrier);
    struct counts before = take_counts();
    CUDA(cuMemcpyHtoDAsync_v2(target, mapped, MIB, stream));
    if (checks_ways())
        usleep(IDLE_MICROSECONDS);
    pthread_barrier_wait(&barrier);
    join_thread(thread);
    expect_device_bytes(target, file.bytes, MIB, HERE);
    expect_untouched(target + MIB, MIB, HERE);
    expect_way(before, MIB, ON_DEVICE, HERE);
    int mode = CUDA_CAPTURE_GLOBAL;
    CUDA(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(mode == CUDA_CAPTURE_GLOBAL);
}

const struct test_case stream_cases[] = {
    {"target-order", .run = check_target_order},
    {"source-order", .run = check_source_order},
    {"blocked", .run = check_blocked},
    {"beside-blocked", .run = check_beside_blocked},
    {"graph", .run = check_graph},
    {"beside-graph", .run = check_beside_graph},
    {0},
};
