/* The compressed formats that a search looks into. */
#pragma once

#include "cmd/extract/decoder.h"
#include "format/magic.h"

/*
 * Returns the decoder for the frame, member or stream that starts with these bytes, or NULL. After
 * DECODER_FRAME_END it is ready for another. It fails with -EFBIG past the limit on its window.
 */
const struct decoder *formats_find(const char *bytes, size_t length);

/* Whether a compressed file can start with this byte. */
bool formats_may_start_with(char byte);

/* Whether the daemon decodes this file, on the device. */
bool is_split_stream(int fd);

/* Many files are decoded at once, so each gets no more than `zstd -d` allows by default. */
#define FORMATS_WINDOW_LOG 27
