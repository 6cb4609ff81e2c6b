#include "tools/compress/contents.h"

#include <errno.h>
#include <lz4.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "format/magic.h"
#include "kernels/builtin.h"
#include "tools/extract/pieces.h"

#define CACHED_PIECES 16U
#define FEWEST_LAUNCHED 4U /* a core decompresses fewer pieces sooner than a launch ends */
#define MOST_LAUNCHED 512U
#define TASKS_BYTES (MOST_LAUNCHED * sizeof(struct decompress_task))

struct compressed_file {
    struct store_generator generator; /* first, so that its address is the file's */
    struct contents *contents;
    struct compressed_file *next;
    struct view_entry *entry;
    struct extraction extraction; /* for reading `file` */
    struct store_file file;
    struct piece_index index;
    enum piece_container container;
    uint64_t *offsets; /* of each piece */
};

/* Lines are fetched one by one, and many lie in the same piece. */
struct cached_piece {
    pthread_mutex_t lock;
    const struct compressed_file *file;
    uint64_t piece;
    char bytes[PIECE_BYTES], compressed[PIECE_MAX_COMPRESSED];
};

struct contents {
    struct job *job;
    struct compressed_file *files;
    struct cached_piece cache[CACHED_PIECES];
};

static uint32_t size_of(const struct compressed_file *file, uint64_t piece)
{
    return piece_size(&file->index, piece) & ~PIECE_STORED;
}

/* On the host */

static int inflate_piece(struct cached_piece *cached, uint32_t size, uint32_t length)
{
    z_stream stream = {(Bytef *)cached->compressed, size, .next_out = (Bytef *)cached->bytes,
                       .avail_out = length};
    if (inflateInit2(&stream, -MAX_WBITS))
        return -ENOMEM;
    int status = inflate(&stream, Z_SYNC_FLUSH);
    inflateEnd(&stream);
    return status == Z_MEM_ERROR ? -ENOMEM : status || stream.avail_out ? -EBADMSG : 0;
}

static int load_piece(struct compressed_file *file, uint64_t piece, struct cached_piece *cached)
{
    uint32_t size = size_of(file, piece), length = piece_length(&file->index, piece);
    bool stored = piece_size(&file->index, piece) & PIECE_STORED;
    int status = extract_read(&file->extraction, file->offsets[piece],
                              stored ? cached->bytes : cached->compressed, stored ? length : size);
    if (status || stored)
        return status;
    if (file->container == PIECES_IN_GZIP)
        return inflate_piece(cached, size, length);
    size_t made = file->container == PIECES_IN_ZSTD
                      ? ZSTD_decompress(cached->bytes, length, cached->compressed, size)
                      : (size_t)LZ4_decompress_safe(cached->compressed, cached->bytes, (int)size,
                                                    (int)length);
    return made == length ? 0 : -EBADMSG;
}

static int read_contents(struct store_generator *generator, uint64_t offset, void *data,
                         size_t length)
{
    struct compressed_file *file = (struct compressed_file *)generator;
    int status = 0;
    for (size_t done = 0, part; !status && done < length; done += part, offset += part) {
        uint64_t piece = offset / PIECE_BYTES, within = offset % PIECE_BYTES;
        struct cached_piece *cached = &file->contents->cache[piece % CACHED_PIECES];
        part = min_u64(length - done, PIECE_BYTES - within);
        pthread_mutex_lock(&cached->lock);
        if (cached->file != file || cached->piece != piece)
            status = load_piece(file, piece, cached);
        cached->file = status ? NULL : file;
        cached->piece = piece;
        if (!status)
            memcpy((char *)data + done, cached->bytes + within, part);
        pthread_mutex_unlock(&cached->lock);
    }
    if (status == -EBADMSG)
        generator->damaged = true;
    return status;
}

/* On the device */

static const struct kernel *kernel_of(enum piece_container container)
{
    return container == PIECES_IN_ZSTD  ? &kernel_zstd_decompress
           : container == PIECES_IN_LZ4 ? &kernel_lz4_decompress
                                        : &kernel_deflate_decompress;
}

/* Decompresses the pieces [first, end) to `to`. `room` has WORKSPACE_GENERATOR_BYTES. */
static bool launch_pieces(struct compressed_file *file, uint64_t first, uint64_t end, uint64_t to,
                          uint64_t room)
{
    struct job *job = file->contents->job;
    struct decompress_task tasks[MOST_LAUNCHED];
    struct decompress_params params = {device_scratch_offset(job->device, room), 0};
    struct slab_set slabs = {.card = device_card_of(room)};
    struct device_wait wait = {0};
    store_read_to(job->store, &file->file, file->offsets[first],
                  (struct store_target){.address = room + TASKS_BYTES},
                  file->offsets[end - 1] + size_of(file, end - 1) - file->offsets[first], &wait);
    for (uint64_t piece = first; piece < end; piece++, to += PIECE_BYTES) {
        uint64_t from = room + TASKS_BYTES + file->offsets[piece] - file->offsets[first];
        struct decompress_task task = {.head_bytes = size_of(file, piece),
                                       .length = piece_length(&file->index, piece),
                                       .failed = 1};
        device_locate(job->device, &slabs, from, &task.head);
        device_locate(job->device, &slabs, to, &task.to);
        if (piece_size(&file->index, piece) & PIECE_STORED)
            device_copy_tracked(job->device, to, from, task.length, &wait);
        else
            tasks[params.task_count++] = task;
    }
    struct device_launch launch = {
        kernel_of(file->container),   &slabs, &params, sizeof params, params.task_count,
        .group_size = ZSTD_GROUP_SIZE};
    if (params.task_count) {
        device_upload(job->device, room, tasks, params.task_count * sizeof *tasks, &wait);
        device_launch(job->device, &launch, &wait);
        device_read(job->device, room, tasks, params.task_count * sizeof *tasks, &wait);
    }
    bool failed = device_wait(job->device, &wait) != 0;
    for (uint32_t i = 0; i < params.task_count; i++)
        failed = failed || tasks[i].failed;
    return !failed;
}

/* If this fails, the host tries, and so has the last word on whether a piece is damaged. */
static bool stage_contents(struct store_generator *generator, struct workspace *workspace,
                           struct byte_range range, uint64_t address)
{
    struct compressed_file *file = (struct compressed_file *)generator;
    uint64_t first = range.start / PIECE_BYTES, last = (range.end - 1) / PIECE_BYTES;
    uint64_t room = device_address_on(workspace->input_at + WORKSPACE_KEPT_INPUT_BYTES,
                                      device_card_of(address));
    bool staged = last - first + 1 >= FEWEST_LAUNCHED;
    while (staged && first <= last) {
        uint64_t end = first + 1;
        while (end <= last && end - first < MOST_LAUNCHED &&
               file->offsets[end] + size_of(file, end) - file->offsets[first] <=
                   WORKSPACE_GENERATOR_BYTES - TASKS_BYTES)
            end++;
        staged = launch_pieces(file, first, end, address, room);
        address += (end - first) * PIECE_BYTES;
        first = end;
    }
    return staged;
}

/* Opening */

/* A zstd frame is checked as it is decompressed. The others' checksums take a pass of their own. */
static int verify(struct compressed_file *file)
{
    struct piece_reader *reader = malloc(sizeof *reader);
    int status =
        reader ? pieces_open(reader, &file->extraction, &file->index, file->container) : -ENOMEM;
    if (!status && file->container != PIECES_IN_ZSTD)
        status = pieces_read_rest(reader, NULL, NULL);
    free(reader);
    if (status != -ENODATA && status != -EBADMSG)
        return status;
    file->contents->job->failure = (struct error){0};
    return -EBADMSG;
}

/* Every file's index is kept until the job ends, so it is charged with the job's file list. */
static int read_index(struct compressed_file *file)
{
    int status = piece_index_find(&file->index, &file->container, file->file.size, extract_read,
                                  &file->extraction);
    if (status || !piece_index_is_regular(&file->index))
        return status ? status : -ENODATA;
    size_t count = piece_count(&file->index);
    struct job *job = file->contents->job;
    uint64_t bytes = file->index.sizes.capacity + (count + 1) * sizeof *file->offsets;
    if ((status = claim_set(&job->lists, job->lists.amount + bytes, &job->failure)))
        return status;
    if (!(file->offsets = malloc((count + 1) * sizeof *file->offsets)))
        return -ENOMEM;
    file->offsets[0] = piece_first_offset(file->container);
    for (size_t i = 0; i < count; i++)
        file->offsets[i + 1] = file->offsets[i] + piece_stride(file->container, size_of(file, i));
    return verify(file);
}

static int open_entry(struct contents *contents, struct view_entry *entry)
{
    struct job *job = contents->job;
    char start[MAGIC_BYTES];
    size_t length = min_u64(entry->file.size, sizeof start);
    int status = extract_read(&(struct extraction){job, .archive = &entry->file}, 0, start, length);
    /* A file whose start cannot be read may be compressed, and so must not be searched as it is. */
    if (status ? status != -EIO : !magic_compressor(start, length))
        return status;
    struct compressed_file *file = malloc(sizeof *file);
    if (!file)
        return -ENOMEM;
    *file = (struct compressed_file){{read_contents, .stage = stage_contents},
                                     contents,
                                     contents->files,
                                     entry,
                                     {job, .archive = &file->file},
                                     .file = entry->file};
    contents->files = file;
    if (!status)
        status = read_index(file);
    if (status)
        piece_index_free(&file->index);
    entry->file = (struct store_file){.size = status ? 0 : file->index.plain_bytes,
                                      .generator = &file->generator};
    job->total_bytes += entry->file.size - file->file.size;
    return status;
}

int contents_open(struct job *job, size_t input_bytes, struct contents **out)
{
    struct contents *contents = *out = calloc(1, sizeof *contents);
    if (!contents)
        return -ENOMEM;
    contents->job = job;
    for (size_t i = 0; i < CACHED_PIECES; i++)
        pthread_mutex_init(&contents->cache[i].lock, NULL);
    for (size_t i = 0; i < job->view->count; i++) {
        struct view_entry *entry = &job->view->entries[i];
        int status = entry->file.size ? open_entry(contents, entry) : 0;
        if (status && entry->file.generator &&
            (status == -ENODATA || status == -EBADMSG || status == -EIO))
            entry->error = status;
        else if (status)
            return status;
    }
    job->lends_input = contents->files && input_bytes <= WORKSPACE_KEPT_INPUT_BYTES;
    return 0;
}

void contents_close(struct contents *contents)
{
    if (!contents)
        return;
    for (struct compressed_file *file; (file = contents->files); free(file)) {
        contents->files = file->next;
        file->entry->file = file->file;
        piece_index_free(&file->index);
        free(file->offsets);
    }
    for (size_t i = 0; i < CACHED_PIECES; i++)
        pthread_mutex_destroy(&contents->cache[i].lock);
    free(contents);
}
