/* A frame is one screenful of `vramctl top`, as text. */
#pragma once

#include "base/buf.h"
#include "cmd/vramctl/top/watch.h"

/*
 * In a frame, a byte with one of these values sets the style until the next such byte or the end of
 * the line.
 */
enum style {
    STYLE_PLAIN = 1,
    STYLE_HEADING,
    STYLE_FAINT,
    STYLE_ALARM,
    STYLE_BAR,
    STYLE_RAW,
    STYLE_SMALL,
    STYLE_COMPRESSED,
    STYLE_END,
};

struct frame_shape {
    size_t columns, rows;
    bool blocks;      /* has colours and Unicode's block characters; otherwise maps use letters */
    uint64_t silence; /* how many seconds we have waited for an answer */
};

/*
 * Adds lines in the locale's encoding, with no control characters but styles. What cannot be made
 * to fit the shape is for the caller to cut off.
 */
void frame_draw(const struct watch *watch, struct frame_shape shape, struct buf *out);

/* The same figures as one JSON document. */
void frame_json(const struct watch *watch, struct buf *out);
