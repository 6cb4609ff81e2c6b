/*
 * A line that the printer holds back for bad UTF-8 does not count as printed. Trailing context then
 * starts after the last line that was printed, and stops at a line that is held back. That is what
 * GNU grep does.
 */
#include "tools/grep/context.h"

#define WHOLE_LINE_BYTES (64 * KIB) /* the printer reads a longer line piece by piece */

void context_free(struct context *context)
{
    buf_free(&context->spans);
}

static void print(struct context *context, const struct line *line, bool selected)
{
    if (!grep_print_line(context->printer, line, selected))
        return;
    context->place.printed = true;
    context->place.next = line->end + 1;
    context->place.lines = line->number;
}

/* Returns where the next line starts. */
static uint64_t print_context_line(struct context *context, uint64_t start, uint64_t number)
{
    struct printer *printer = context->printer;
    struct line line = {
        .file = &printer->entry->file, .start = start, .end = start, .number = number};
    int status = reader_find_end(printer->reader, line.file, &line.end);
    if (!status && line.end - start <= WHOLE_LINE_BYTES)
        status = reader_get(printer->reader, line.file, start, line.end - start, &line.text);
    if (!status && context->matcher)
        status = line_examine(&line, context->matcher, printer->reader, &context->spans);
    if (status < 0)
        printer->status = status;
    else
        print(context, &line, false);
    return line.end + 1;
}

static void print_trailing(struct context *context, uint64_t limit)
{
    struct context_place *place = &context->place;
    place->printed = place->printed || place->pending;
    while (place->pending && place->next < limit && !context->printer->status) {
        uint64_t after = print_context_line(context, place->next, place->lines + 1);
        place->pending = place->next == after ? place->pending - 1 : 0;
    }
}

static void print_leading(struct context *context, const struct line *line)
{
    struct printer *printer = context->printer;
    const struct context_place *place = &context->place;
    uint64_t start = line->start, count = 0;
    for (; count < printer->options->before && start > place->next && !printer->status; count++)
        printer->status = reader_step_back(printer->reader, line->file, &start);
    if (context->used && !(place->printed && start == place->next))
        grep_print_separator(printer);
    for (; count && !printer->status; count--)
        start = print_context_line(context, start, line->number - count);
}

void context_select(struct context *context, const struct line *line)
{
    const struct grep_options *options = context->printer->options;
    struct context_place *place = &context->place;

    /* With -v, adjacent selected lines form one group, except for a last line with no line end. */
    bool unended = line->end == line->file->size;
    if (!options->invert || !line->start || line->start != place->selected_end || unended) {
        print_trailing(context, line->start);
        print_leading(context, line);
    }
    print(context, line, true);
    place->selected_end = line->end + 1;
    place->pending = unended ? 0 : options->after;
    context->used = true;
}

void context_end_file(struct context *context)
{
    print_trailing(context, context->printer->entry->file.size);
    context->place = (struct context_place){0};
}
