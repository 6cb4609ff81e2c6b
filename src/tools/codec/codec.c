#include "tools/codec/codec.h"

#include <errno.h>

#include "base/trace.h"

/* Rounds are smaller for a sink that streams, since each passes through host memory. */
#define STREAMED_ROUND_BYTES (4 * MIB)

/*
 * A round writes straight into the file only if the extent there is LONG_EXTENT_BYTES long, or
 * holds the whole round. For a round of at most SMALL_ROUND_BYTES no space is preallocated.
 */
#define LONG_EXTENT_BYTES (4 * MIB)
#define SMALL_ROUND_BYTES (256 * KIB)

/* Positions in the input are counted in bits, which must not overflow. */
#define LARGEST_INPUT (UINT64_MAX / 16)

int coding_fill(struct coding *coding, struct workspace *workspace, uint64_t chunk, uint64_t bytes)
{
    coding->window.entry = 0;
    coding->window.chunk = chunk;
    int status = window_fill(&coding->window, workspace, round_up(bytes, CHUNK_BYTES), 0);
    if (!status)
        workspace_send_tiles(workspace, 0, coding->window.tile_count);
    return status;
}

struct job_params coding_params(const struct coding *coding, uint64_t bytes)
{
    struct job_params params =
        workspace_params(coding->window.workspace, coding->window.tile_count, bytes);
    params.output = coding->output;
    return params;
}

/* How many bytes the next round should produce. */
static uint64_t wanted_bytes(const struct coding *coding)
{
    uint64_t launch_bytes = workspaces_launch_bytes(coding->job->workspaces, coding->coder->kernel);
    uint64_t rest = sub_or_zero(coding->most_bytes, coding->sink.size);
    return round_up(min_u64(min_u64(launch_bytes, CODEC_ROUND_BYTES), rest), CHUNK_BYTES);
}

static int preallocate(struct coding *coding, uint64_t wanted)
{
    return wanted > SMALL_ROUND_BYTES ? sink_preallocate(&coding->sink, wanted) : 0;
}

int coding_deliver(struct coding *coding, uint64_t bytes)
{
    struct job *job = coding->job;
    struct workspace *workspace = coding->window.workspace;
    workspace->input_job = 0;
    device_flush(job->device);
    workspace_allow_moves(job, workspace);
    int status = 0;
    if (coding->direct)
        coding->sink.size += bytes;
    else if (bytes)
        status = sink_copy(&coding->sink, workspace->input_at, bytes);
    if (!status)
        status = preallocate(coding, wanted_bytes(coding));
    int outcome = workspace_wait(workspace);
    if (outcome)
        return outcome;
    window_find_damage(&coding->window);
    if (window_parts(&coding->window)->error)
        return error_set(&job->failure, -EIO, "%.400s: %s", coding->input->name,
                         request_path_error(-EIO));
    return status;
}

/*
 * Chooses where the round writes, and returns how much it may write. If not into the file, then
 * into the workspace's input area, which is its largest part and which these jobs do not otherwise
 * use.
 */
static uint64_t choose_output(struct coding *coding, const struct workspace *workspace,
                              uint64_t wanted)
{
    struct device_range range = sink_extent(&coding->sink, wanted);
    coding->direct = range.bytes >= min_u64(wanted, LONG_EXTENT_BYTES) &&
                     !device_card_of(range.address) &&
                     range.address % coding->coder->alignment == 0;
    if (!coding->direct)
        range = (struct device_range){workspace->input_at, coding->job->output_path
                                                               ? WORKSPACE_INPUT_BYTES
                                                               : STREAMED_ROUND_BYTES};
    coding->window.initial_slabs.count = 0;
    device_locate(workspace->device, &coding->window.initial_slabs, range.address, &coding->output);
    return round_down(min_u64(range.bytes, wanted), CHUNK_BYTES);
}

static int take_turn(struct coding *coding)
{
    struct job *job = coding->job;
    uint64_t wanted = wanted_bytes(coding);
    struct workspace *workspace;
    int status = preallocate(coding, wanted);
    if (status || (status = workspace_acquire(job, &workspace)))
        return status;
    uint64_t room = choose_output(coding, workspace, wanted), started = clock_now();
    status = coding->coder->round(coding, workspace, room);
    workspace_release(job, workspace);
    if (status)
        return status;
    trace_timed(TRACE_JOB_LAUNCH, coding->window.bytes, started);
    /* Report `room` for a full round, or one that was held up would leave all later ones short. */
    workspaces_record_round(job->workspaces, coding->coder->kernel,
                            coding->finished ? coding->window.bytes : room, clock_now() - started);
    job->done_bytes = min_u64(coding->window.chunk * CHUNK_BYTES, coding->input->file.size);
    return sink_flush(&coding->sink);
}

static int convert(struct coding *coding)
{
    coding->most_bytes = coding->coder->most_bytes(coding);
    int status = sink_open(&coding->sink, coding->job, 0666);
    if (!status && !coding->finished)
        status = workspace_await_kernel(coding->job, coding->coder->kernel);
    while (!status && !coding->finished)
        status = take_turn(coding);
    return status ? status : sink_commit(&coding->sink);
}

int coding_run(struct job *job, const struct coder *coder)
{
    if (job->view->count != 1)
        return -EBADMSG;
    const struct request *request = &job->request;
    const struct view_entry *input = job->view->entries;
    if (request->json) {
        document_string(&job->document, "codec", codec_name(codec_options(request)->codec));
        document_string(&job->document, "input", input->name);
        document_string(&job->document, "output", request->output);
    }
    if (input->error) {
        job_file_error(job, input->name, input->error);
        return 0;
    }
    if (input->file.size > LARGEST_INPUT)
        return error_set(&job->failure, -EFBIG,
                         "%.400s: File too large; it must have under 2^60 bytes", input->name);
    struct coding coding = {
        .job = job,
        .coder = coder,
        .input = input,
        .bits = codec_options(request)->codec == CODEC_HEX ? HEX_BITS : BASE64_BITS,
        .window = window_begin(job),
        .finished = !input->file.size,
    };
    int status = convert(&coding);
    if (!status)
        job->done_bytes = input->file.size;
    if (!status && request->json) {
        document_number(&job->document, "input_bytes", input->file.size);
        document_number(&job->document, "output_bytes", coding.sink.size);
    }
    sink_close(&coding.sink);
    window_free(&coding.window);
    return status;
}
