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
static int extract_others(struct input *input, struct output *output)
{
    bool direct = input->size && !input->compressed, zip = direct && zip_is_certain(input);
    int status = zip ? -ENODATA : library_extract(input, output);
    return status == -ENODATA && direct ? zip_extract(input, output) : status;
}

static int extract_pipe(struct input *input, struct output *output)
{
    const void *data;
    ssize_t got = input_peek(input, &data);
    if (got > 0 && tar_is_zeros(data, (size_t)got))
        return read_empty_tar(input);
    int status = (own_tar_is_ours(input) ? own_tar_extract : library_extract)(input, output);
    return status ? status : input_verify(input);
}

/* Whether the failure may be due to the held files, which also keep old ones from being freed. */
static bool is_lack_of_room(int status)
{
    return status == OUTPUT_FULL || status == -ENOSPC || status == -EDQUOT || status == -EMFILE ||
           status == -ENFILE;
}

/*
 * A compressed stream's checksum comes at its end, so the members are held until then. If they
 * cannot all be, the rest of the stream is only verified, and is then read again for the other
 * members.
 */
static int extract_compressed_tar(struct input *input, struct output *output)
{
    output->holds = true;
    int status = own_tar_extract(input, output);
    bool has_held = output->held.length > 0, resumes = has_held && is_lack_of_room(status);
    if (!has_held && is_lack_of_room(status))
        return output_release(output, status);
    if (resumes || status == -ENOTSUP)
        input->passes = 2;
    struct error reason = *input->error;
    int released = output_release(output, input_verify(input));
    if (released)
        return released;
    *input->error = reason;
    input->pass = input->passes - 1;
    if (!resumes)
        return status;
    output_resume(output);
    status = input_open(input);
    return status ? status : own_tar_extract(input, output);
}

static int extract_file(struct input *input, struct output *output)
{
    if (input->compressed && single_file_is_named_so(input) && !starts_as_tar(input))
        return single_file_extract(input, output);
    int status = (input->compressed ? extract_compressed_tar : own_tar_extract)(input, output);
    if (status != -ENOTSUP)
        return status;
    output_start_over(output);
    if ((status = input_open(input)) || (status = extract_others(input, output)) != -ENODATA)
        return status;
    status = input_open(input);
    return status ? status : read_empty_tar(input);
}

int extract_input(struct input *input, struct output *output)
{
    int status = input_open(input);
    if (!status)
        status = (input->size ? extract_file : extract_pipe)(input, output);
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
