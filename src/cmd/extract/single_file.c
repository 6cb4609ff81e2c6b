/* A compressed file that is no tar: it is decompressed, as by gunzip -k. */
#include <errno.h>
#include <string.h>
#include <strings.h>

#include "cmd/extract/internal.h"

static size_t without(const char *name, size_t length, const char *ending)
{
    size_t bytes = strlen(ending);
    return length > bytes && !strncasecmp(name + length - bytes, ending, bytes) ? length - bytes
                                                                                : length;
}

/*
 * Points `*name` at the input's base name, and returns its length without the compressor's ending,
 * or 0 if it has no such ending.
 */
static size_t find_name(const struct input *input, const char **name)
{
    static const char *const endings[] = {".gz",  ".zst",  ".zstd", ".xz", ".lz4",
                                          ".bz2", ".lzma", ".lz",   ".Z"};
    const char *slash = strrchr(input->name, '/');
    *name = slash ? slash + 1 : input->name;
    for (size_t i = 0, length = strlen(*name); i < ARRAY_LEN(endings); i++)
        if (without(*name, length, endings[i]) < length)
            return length - strlen(endings[i]);
    return 0;
}

bool single_file_is_named_so(const struct input *input)
{
    const char *name;
    size_t length = find_name(input, &name);
    return length && without(name, length, ".tar") == length;
}

static int write_body(struct input *input, struct output *output, struct member *member, void *file)
{
    const void *data;
    ssize_t got;
    for (; (got = input_read(input, &data)) > 0; member->size += (uint64_t)got) {
        int status = host_write(file, member->size, data, (size_t)got);
        if (status)
            return tree_fail(&output->tree, member, status);
    }
    return (int)got;
}

/* Even a listing needs the data, since nothing else tells the size. */
static int take(struct input *input, struct output *output, struct member *member)
{
    void *file;
    int status = selection_choose(&output->selection, member);
    output->notes_later = true;
    if (status <= 0 || (status = output_create(output, member, &file)))
        return status;
    if (file || !selection_makes_files(output->selection.rules))
        status = output_finish(output, member, file, write_body(input, output, member, file));
    return status ? status : selection_note(&output->selection, member);
}

int single_file_extract(struct input *input, struct output *output)
{
    struct stat st;
    int status =
        fstat(input->fd, &st) ? input_failed(input, errno) : input_keep_inner_layers(input);
    if (status)
        return status;
    struct member member = {.mode = S_IFREG | (st.st_mode & ACCESSPERMS),
                            .has_mode = true,
                            .atime.tv_nsec = UTIME_OMIT,
                            .mtime = st.st_mtim};
    const char *name;
    size_t length = find_name(input, &name);
    status = buf_add(&member.name, name, length) ? take(input, output, &member)
                                                 : error_no_memory(input->error);
    member_free(&member);
    return status;
}
