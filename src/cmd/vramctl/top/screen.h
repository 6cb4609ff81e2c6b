/* Draws the frames of `vramctl top` on the terminal. ncurses handles resizing and Ctrl-Z. */
#pragma once

#include "cmd/vramctl/top/frame.h"

/* Whether standard output is a terminal that can be drawn on. */
bool screen_possible(void);

int screen_open(struct error *error);

/* Restores the terminal. If a signal asked to quit, it then ends the process. */
void screen_close(void);

struct frame_shape screen_shape(void);
void screen_show(const struct buf *frame);

/* Waits that many nanoseconds, or less after a key or a signal. Returns false if asked to quit. */
bool screen_wait(uint64_t duration);
