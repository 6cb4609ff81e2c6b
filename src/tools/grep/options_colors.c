#include "tools/grep/options_colors.h"

#include <string.h>

#define SGR_CHARACTERS "0123456789;"

static struct grep_color color_of(const char *text)
{
    return (struct grep_color){text, strlen(text)};
}

/* `name` has two letters. A capability with no value has NULL for its text. */
static void set_capability(struct grep_colors *colors, const char *name, struct grep_color value)
{
    const struct {
        const char *name;
        struct grep_color *color;
    } places[] = {
        {"mt", &colors->selected_match}, {"ms", &colors->selected_match},
        {"mc", &colors->context_match},  {"sl", &colors->selected_line},
        {"cx", &colors->context_line},   {"fn", &colors->name},
        {"ln", &colors->line_number},    {"bn", &colors->byte_offset},
        {"se", &colors->separator},
    };
    for (size_t i = 0; value.text && i < ARRAY_LEN(places); i++)
        if (!strncmp(name, places[i].name, 2))
            *places[i].color = value;
    if (!strncmp(name, "mt", 2))
        colors->context_match = colors->selected_match;
    colors->reverse |= !strncmp(name, "rv", 2);
    colors->no_erase |= !strncmp(name, "ne", 2);
}

/* Unknown names are passed over, and the first malformed item ends the list. */
static void read_palette(struct grep_colors *colors, const char *item)
{
    for (;;) {
        size_t name_length = strcspn(item, ":=");
        const char *end = item + name_length;
        struct grep_color value = {0};
        if (*end == '=' && name_length) {
            value = (struct grep_color){end + 1, strspn(end + 1, SGR_CHARACTERS)};
            end = value.text + value.length;
        }
        if (*end && *end != ':')
            return;
        if (name_length == 2)
            set_capability(colors, item, value);
        if (!*end)
            return;
        item = end + 1;
    }
}

struct grep_colors grep_colors_parse(const char *palette, const char *match_color)
{
    bool usable = match_color && *match_color && !match_color[strspn(match_color, SGR_CHARACTERS)];
    struct grep_color match = color_of(usable ? match_color : "01;31");
    struct grep_colors colors = {
        .selected_match = match,
        .context_match = match,
        .name = color_of("35"),
        .line_number = color_of("32"),
        .byte_offset = color_of("32"),
        .separator = color_of("36"),
    };
    if (palette)
        read_palette(&colors, palette);
    if (colors.selected_match.text == match_color || colors.context_match.text == match_color)
        colors.deprecated = match_color;
    return colors;
}
