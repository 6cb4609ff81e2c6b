/* The mock's streams, events and graphs. It can capture one graph at a time, in the global mode. */
#include <stdlib.h>

#include "queue.h"

struct graph {
    const struct stream *stream;
    _Atomic bool invalidated;
    size_t count;
    struct work nodes[16];
};

static struct graph *_Atomic capture; /* the graph that is being captured, or NULL */
static _Thread_local int capture_mode = CUDA_CAPTURE_GLOBAL;

static void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        abort();
    return memory;
}

static const struct stream *stream_of(void *handle)
{
    static const struct stream legacy = {.legacy = true};
    static _Thread_local struct stream own = {.blocking = true};
    if (handle == CUDA_STREAM_PER_THREAD)
        return &own;
    return !handle || handle == CUDA_STREAM_LEGACY ? &legacy : handle;
}

int cuStreamCreate(void **stream, unsigned flags)
{
    struct stream *made = *stream = allocate(sizeof *made);
    made->blocking = !(flags & CUDA_STREAM_NON_BLOCKING);
    return mock_check_context();
}

int mock_check_unsafe_call(void)
{
    struct graph *graph = capture;
    if (!graph || capture_mode != CUDA_CAPTURE_GLOBAL)
        return 0;
    graph->invalidated = true;
    return CUDA_CAPTURE_UNSUPPORTED;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int previous = capture_mode;
    capture_mode = *mode;
    *mode = previous;
    return 0;
}

int cuStreamIsCapturing(void *stream, int *status)
{
    struct graph *graph = capture;
    *status = graph && graph->stream == stream_of(stream);
    if (graph && graph->stream->blocking && stream_of(stream)->legacy)
        return CUDA_CAPTURE_IMPLICIT;
    return mock_check_context();
}

/* For what the mock cannot put into a graph. */
static int check_not_capturing(void *stream)
{
    int capturing, code = cuStreamIsCapturing(stream, &capturing);
    if (capturing || code == CUDA_CAPTURE_IMPLICIT)
        capture->invalidated = true;
    return capturing ? CUDA_CAPTURE_UNSUPPORTED : code;
}

int mock_submit(void *stream, struct work work)
{
    int capturing, code = cuStreamIsCapturing(stream, &capturing);
    if (!code && capturing && capture->count < ARRAY_LEN(capture->nodes))
        capture->nodes[capture->count++] = work;
    else if (!(code = check_not_capturing(stream)))
        queue_add(stream_of(stream), work, 0);
    return code;
}

int cuLaunchHostFunc(void *stream, void (*function)(void *), void *argument)
{
    return mock_submit(stream, (struct work){function, .to = argument});
}

void mock_await_stream(void *stream)
{
    queue_await(queue_add(stream_of(stream), (struct work){0}, 0));
}

int cuStreamSynchronize(void *stream)
{
    int code = check_not_capturing(stream);
    if (!code && !(code = mock_check_unsafe_call()))
        mock_await_stream(stream);
    return code;
}

int cuCtxSynchronize(void)
{
    int code = mock_check_context();
    if (!code && !(code = mock_check_unsafe_call()))
        queue_await_all();
    return code;
}

/* An event holds the ticket of its latest record. */

int cuEventCreate(void **event, unsigned flags)
{
    int code = mock_check_context();
    *event = code ? NULL : allocate(sizeof(uint64_t));
    return code;
}

int cuEventDestroy_v2(void *event)
{
    free(event);
    return 0;
}

int cuEventRecord(void *event, void *stream)
{
    int code = check_not_capturing(stream);
    if (!code)
        *(uint64_t *)event = queue_add(stream_of(stream), (struct work){0}, 0);
    return code;
}

int cuEventQuery(void *event)
{
    int code = mock_check_unsafe_call();
    return code || queue_is_done(*(uint64_t *)event) ? code : CUDA_NOT_READY;
}

int cuEventSynchronize(void *event)
{
    int code = mock_check_unsafe_call();
    if (!code)
        queue_await(*(uint64_t *)event);
    return code;
}

int cuStreamWaitEvent(void *stream, void *event, unsigned flags)
{
    int code = check_not_capturing(stream);
    if (!code)
        queue_add(stream_of(stream), (struct work){0}, *(uint64_t *)event);
    return code;
}

/* Graphs are never freed, and a graph is its own executable. */

int cuStreamBeginCapture_v2(void *stream, int mode)
{
    if (capture || mode != CUDA_CAPTURE_GLOBAL || stream_of(stream)->legacy)
        return CUDA_CAPTURE_UNSUPPORTED;
    struct graph *graph = allocate(sizeof *graph);
    graph->stream = stream_of(stream);
    capture = graph;
    return 0;
}

int cuStreamEndCapture(void *stream, void **graph)
{
    struct graph *ended = *graph = capture;
    if (!ended || ended->stream != stream_of(stream))
        return CUDA_INVALID_VALUE;
    capture = NULL;
    return ended->invalidated ? CUDA_CAPTURE_INVALIDATED : 0;
}

int cuGraphInstantiateWithFlags(void **executable, void *graph, uint64_t flags)
{
    *executable = graph;
    return 0;
}

int cuGraphLaunch(void *executable, void *stream)
{
    const struct graph *graph = executable;
    int code = 0;
    for (size_t i = 0; !code && i < graph->count; i++)
        code = mock_submit(stream, graph->nodes[i]);
    return code;
}
