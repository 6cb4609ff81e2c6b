/* Tells what the input is, and hands it to its reader. */
#include <errno.h>
#include <string.h>

#include "cmd/extract/internal.h"
#include "format/tar_reader.h"

static bool starts_as_tar(struct input *input)
{
    const void *data;
    return input_peek(input, &data) >= TAR_BLOCK_BYTES && tar_is_header(data);
}

/*
 * Succeeds if the input is an empty tar, which means zeros and nothing else. Many other files
 * merely start with zeros, such as disk images.
 */
static int read_empty_tar(struct input *input)
{
    const void *data;
    uint64_t total = 0;
    ssize_t got;
    for (; (got = input_read(input, &data)) > 0; total += (uint64_t)got)
        if (!tar_is_zeros(data, (size_t)got))
            return -ENODATA;
    return got ? (int)got : total < TAR_BLOCK_BYTES ? -ENODATA : 0;
}

/*
 * Another kind of archive may end in a zip that it stores, so zip is tried last unless it is
 * certain.
 */
static int extract_others(struct input *input, struct tree *tree)
{
    bool direct = input->size && !input->compressed, zip = direct && zip_is_certain(input);
    int status = zip ? -ENODATA : library_extract(input, tree);
    return status == -ENODATA && direct ? zip_extract(input, tree) : status;
}

static int extract_pipe(struct input *input, struct tree *tree)
{
    const void *data;
    ssize_t got = input_peek(input, &data);
    if (got > 0 && tar_is_zeros(data, (size_t)got))
        return read_empty_tar(input);
    int status = (own_tar_is_ours(input) ? own_tar_extract : library_extract)(input, tree);
    return status ? status : input_verify(input);
}

/*
 * A compressed stream's checksum comes at its end, so a file is first read once just to verify it.
 * That cannot be done with a pipe.
 */
static int extract_file(struct input *input, struct tree *tree)
{
    int status = 0;
    if (input->compressed && single_file_is_named_so(input) && !starts_as_tar(input))
        return single_file_extract(input, tree);
    if (input->compressed) {
        input->passes = 2;
        status = input_verify(input);
        input->pass = 1;
        status = status ? status : input_open(input);
    }
    if (status || (status = own_tar_extract(input, tree)) != -ENOTSUP)
        return status;
    tree_start_over(tree);
    if ((status = input_open(input)) || (status = extract_others(input, tree)) != -ENODATA)
        return status;
    status = input_open(input);
    return status ? status : read_empty_tar(input);
}

int extract_input(struct input *input, struct tree *tree)
{
    int status = input_open(input);
    if (!status)
        status = (input->size ? extract_file : extract_pipe)(input, tree);
    if (status != -ENODATA)
        return status;
    const char *hint = input->compressed
                           ? "; to be decompressed as it is, a file needs a name like "
                             "NAME.gz, with no .tar"
                       : input->size ? ""
                                     : "; a zip must be a file, not a pipe";
    return error_set(input->error, -EBADMSG,
                     "%.400s: not an archive of a known format, or one whose start is damaged%s",
                     input->name, hint);
}
