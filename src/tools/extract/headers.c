#include "tools/extract/headers.h"

#include <stdlib.h>

#include "tools/extract/kernels.h"

#define BLOCK TAR_SCAN_BLOCK
/* This many slots are read back with the count, so a round with few files needs only one wait. */
#define FIRST_SLOTS 32U
#define MOST_READ_BLOCKS 128U
#define READ_AT (sizeof(struct tar_scan) + TAR_SCAN_SLOTS * BLOCK)

_Static_assert(READ_AT + MOST_READ_BLOCKS * BLOCK <= ROUND_SPARE_BYTES, "both must fit");

static char *spare(const struct headers *headers)
{
    return (char *)headers->round->workspace->output + ROUND_SPARE_AT;
}

static int fetch(struct headers *headers, size_t first, size_t end)
{
    struct workspace *workspace = headers->round->workspace;
    device_read(workspace->device, workspace->output_at + ROUND_SPARE_AT + first,
                spare(headers) + first, end - first, &workspace->wait);
    return workspace_wait(workspace);
}

static int launch(struct headers *headers)
{
    static const uint32_t zero;
    struct workspace *workspace = headers->round->workspace;
    struct tar_scan_params params = {
        device_scratch_offset(workspace->device, headers->round->address) +
            headers->scan_first * BLOCK,
        headers->scan_end - headers->scan_first,
        device_scratch_offset(workspace->device, workspace->output_at + ROUND_SPARE_AT)};
    struct device_launch scanning = {&kernel_tar_headers,
                                     &(struct slab_set){0},
                                     &params,
                                     sizeof params,
                                     div_up(params.block_count, TAR_SCAN_GROUP_SIZE),
                                     .group_size = TAR_SCAN_GROUP_SIZE};
    device_upload(workspace->device, workspace->output_at + ROUND_SPARE_AT, &zero, sizeof zero,
                  &workspace->wait);
    workspace_launch(workspace, &scanning);
    return fetch(headers, 0, sizeof(struct tar_scan) + FIRST_SLOTS * BLOCK);
}

/*
 * Runs the kernel that copies header blocks into slots, from `block` to the round's end. Once the
 * slots have overflowed, each scan covers only as many blocks as there are slots.
 */
static int scan_from(struct headers *headers, uint32_t block)
{
    const struct tar_scan *scan = (const void *)spare(headers);
    uint32_t end = headers->round->bytes / BLOCK;
    int status;
    for (bool again = true; again; headers->dense |= again) {
        headers->scan_first = block;
        headers->scan_end = headers->dense ? (uint32_t)min_u64(end, block + TAR_SCAN_SLOTS) : end;
        status = launch(headers);
        again = !status && scan->count > TAR_SCAN_SLOTS && !headers->dense;
    }
    uint32_t count = status ? 0 : (uint32_t)min_u64(scan->count, TAR_SCAN_SLOTS);
    if (count > FIRST_SLOTS)
        status = fetch(headers, sizeof *scan + FIRST_SLOTS * BLOCK, sizeof *scan + count * BLOCK);
    for (uint32_t slot = 0; slot < count; slot++)
        headers->found[slot] = (uint64_t)(block + scan->blocks[slot]) << 32 | slot;
    qsort(headers->found, count, sizeof *headers->found, compare_u64);
    headers->found_count = count;
    headers->next = 0;
    return status;
}

/*
 * Reads blocks that the scan does not collect: sparse maps, long pax records and the end marker.
 * Consecutive reads double in size.
 */
static int read_from(struct headers *headers, uint32_t block)
{
    struct workspace *workspace = headers->round->workspace;
    uint32_t before = block == headers->read_end ? block - headers->read_first : 0;
    uint64_t count =
        min_u64(clamp_u64(2 * before, 2, MOST_READ_BLOCKS), headers->round->bytes / BLOCK - block);
    headers->read_first = block;
    headers->read_end = block + (uint32_t)count;
    device_read(workspace->device, headers->round->address + block * BLOCK,
                spare(headers) + READ_AT, count * BLOCK, &workspace->wait);
    return workspace_wait(workspace);
}

int headers_fetch(struct headers *headers, uint32_t offset, const void **data, size_t *length)
{
    uint32_t block = offset / BLOCK;
    int status = block < headers->scan_end ? 0 : scan_from(headers, block);
    while (headers->next < headers->found_count && headers->found[headers->next] >> 32 < block)
        headers->next++;
    if (headers->next < headers->found_count && headers->found[headers->next] >> 32 == block) {
        *data = spare(headers) + sizeof(struct tar_scan) +
                (uint32_t)headers->found[headers->next] * BLOCK;
        *length = BLOCK;
        return status;
    }
    if (!status && block >= headers->read_end)
        status = read_from(headers, block);
    *data = spare(headers) + READ_AT + (block - headers->read_first) * BLOCK;
    *length = (headers->read_end - block) * BLOCK;
    return status;
}
