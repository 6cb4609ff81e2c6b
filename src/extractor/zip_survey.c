#include "extractor/zip_survey.h"

#include <errno.h>
#include <limits.h>
#include <zlib.h>

static int read_target(struct input *input, const struct zip_entry *entry, struct member *member)
{
    uint8_t header[ZIP_LOCAL_BYTES], target[PATH_MAX];
    if (!entry->from_unix || !S_ISLNK(member->mode) || entry->method != ZIP_STORED ||
        entry->encrypted || member->size > sizeof target ||
        input_read_at(input, entry->offset, header, sizeof header))
        return 0;
    uint64_t start = entry->offset + zip_local_bytes(header, entry);
    if (input_read_at(input, start, target, member->size) ||
        crc32(0, target, (uInt)member->size) != entry->crc)
        return input_damaged(input, "wrong checksum of a symlink");
    return buf_add(&member->link, target, member->size) ? 0 : error_no_memory(input->error);
}

static bool open_directory(struct zip_survey *survey, struct input *input)
{
    zip_directory_free(&survey->directory);
    survey->directory = (struct zip_directory){input_read_at, input, .file_bytes = input->size};
    return input_has_magic(input, 0, "PK") && !zip_directory_open(&survey->directory);
}

int zip_survey_take(struct zip_survey *survey, struct input *input)
{
    if (!open_directory(survey, input))
        return 0;
    survey->empty = !survey->directory.left && !survey->directory.start;
    survey->from_dos = true;
    bool rising = true;
    for (uint64_t least = 0; survey->directory.left;) {
        struct zip_entry entry;
        if (zip_directory_next(&survey->directory, &entry, &survey->stored))
            return 0;
        survey->from_dos &= !entry.from_unix;
        rising &= entry.offset >= least;
        least = entry.offset + 1;
        int status = read_target(input, &entry, &survey->stored);
        if (status || (status = report_progress(input, 0)))
            return status;
    }
    survey->in_step = rising && open_directory(survey, input);
    return 0;
}

static void swap(struct buf *a, struct buf *b)
{
    struct buf kept = *a;
    *a = *b;
    *b = kept;
}

int zip_survey_correct(struct zip_survey *survey, struct input *input, struct member *member)
{
    struct member *stored = &survey->stored;
    struct zip_entry entry;
    if (!survey->in_step)
        return 0;
    if (!survey->directory.left || zip_directory_next(&survey->directory, &entry, stored))
        return input_damaged(input, "the zip's directory does not match its members");
    int status = read_target(input, &entry, stored);
    if (status || !entry.from_unix)
        return status;
    swap(&member->name, &stored->name);
    if (stored->link.length)
        swap(&member->link, &stored->link);
    if (!((member->mode ^ stored->mode) & S_IFMT)) {
        member->mode = stored->mode;
        member->has_mode = true;
    }
    return 0;
}

void zip_survey_free(struct zip_survey *survey)
{
    zip_directory_free(&survey->directory);
    member_free(&survey->stored);
}
