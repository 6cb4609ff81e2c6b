/* The help of vramfs. The shell completions and the tests of the manuals depend on its layout. */
#include <string.h>

#include "config/table.h"

#define HELP_COLUMN 26 /* where an option's description starts */
#define HELP_WIDTH 88  /* where the list of standard options wraps */

/* Ends a line that has `column` characters so far. Each line of `help` starts at HELP_COLUMN. */
static void print_description(int column, const char *help, FILE *out)
{
    for (; *help; column = 0) {
        int length = (int)strcspn(help, "\n");
        fprintf(out, "%*s  %.*s\n", (int)sub_or_zero(HELP_COLUMN - 2, (uint64_t)column), "", length,
                help);
        help += length + (help[length] == '\n');
    }
}

static void print_long_form(const struct option_row *row, FILE *out)
{
    int column = row->letter ? fprintf(out, "  -%c", row->letter) : fprintf(out, "    ");
    if (row->long_name)
        column += fprintf(out, "%c --%s", row->letter ? ',' : ' ', row->long_name);
    if (row->value)
        column += fprintf(out, " %s", row->value);
    print_description(column, row->help, out);
}

static void print_mount_form(const struct option_row *row, FILE *out)
{
    int column = fprintf(out, "      %s", row->name);
    if (row->value)
        column += fprintf(out, "=%s", row->value);
    char reference[64];
    const char *help = row->help;
    if (row->long_name) {
        snprintf(reference, sizeof reference, "as --%s", row->long_name);
        help = row->mount_help ? row->mount_help : reference;
    }
    print_description(column, help, out);
}

static void print_standard_names(FILE *out)
{
    int column = 0;
    for (const struct option_row *row = option_rows; row < option_rows_end; row++) {
        if (!row->standard)
            continue;
        if (column && column + (int)(strlen(", ,") + strlen(row->name)) > HELP_WIDTH) {
            fputs(",\n", out);
            column = 0;
        }
        column += fprintf(out, "%s%s", column ? ", " : "      ", row->name);
    }
    fputs(" and their opposites, as in mount(8) and fuse(8)\n", out);
}

void options_print_help(FILE *out)
{
    fputs(
        "Usage: vramfs MOUNTPOINT SIZE [options]\n"
        "       vramfs MOUNTPOINT --image FILE [options]    with the size that FILE records\n"
        "       vramfs --list-devices | --help | --version\n"
        "       vramfs --check [-d DEVICE]    test the set-up, and say how to mend it\n"
        "       vramfs --bench [-d DEVICE]    measure the link to the device\n"
        "       vramfs --bench-packing FILE   measure the LZ4 kernels on the start of FILE\n"
        "\n"
        "Mounts a filesystem that keeps its files in a graphics card's memory, and returns once\n"
        "it works. 'umount' or 'fusermount3 -u' ends it. The files are then gone, unless it has\n"
        "--image or --backing.\n"
        "\n"
        "SIZE is bytes; a number with K, M, G, T or KiB ... (powers of 1024) or KB ... (powers of\n"
        "1000), such as 1.5G; or a share of the device, such as 50%.\n"
        "\n",
        out);
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        if (row->help && (row->long_name || row->letter))
            print_long_form(row, out);
    fputs("  -o OPTION[,OPTION...]\n", out);
    for (const struct option_row *row = option_rows; row < option_rows_end; row++)
        if (row->help && row->name)
            print_mount_form(row, out);
    print_standard_names(out);
}
