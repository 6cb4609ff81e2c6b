/*
 * What libarchive gets wrong in a zip. It does not tell where one was made, and checks no symlink's
 * CRC. It composes accents and turns backslashes, so that two names may become one.
 */
#pragma once

#include "extractor/extractor.h"
#include "unpack/zip_directory.h"

/* All zeros is that of any other file. */
struct zip_survey {
    bool empty;
    bool from_dos; /* no member was made on Unix */

    /* Private. */
    bool in_step; /* the directory has libarchive's order, which is that of the file */
    struct zip_directory directory;
    struct member stored;
};

/* zip_survey_free() is owed either way. */
int zip_survey_take(struct zip_survey *survey, struct input *input);
void zip_survey_free(struct zip_survey *survey);

/* Call it for each member in turn. One made on Unix gets its name, target and mode as stored. */
int zip_survey_correct(struct zip_survey *survey, struct input *input, struct member *member);
