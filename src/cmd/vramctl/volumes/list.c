#include "cmd/vramctl/volumes/list.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"
#include "cmd/vramctl/listeners.h"
#include "cmd/vramctl/login/record.h"
#include "cmd/vramctl/volumes/volumes.h"
#include "stats/age.h"
#include "text/document.h"
#include "text/quote.h"

static int finish(struct request *request, struct error *error)
{
    request->needs_no_path = true;
    return request->path_count ? error_set(error, -EINVAL, "it takes no path") : 0;
}

const struct operation operation_list = {
    .name = "list",
    .synopsis = "[OPTION]...",
    .summary = "list the volumes, with their device, size, use, state and last save",
    .options = (const struct option_spec[]){COMMON_OPTIONS},
    .failure_status = 1,
    .finish = finish,
};

static bool at_login(const struct volume *volume)
{
    return !volume->foreign && login_record_exists(volume->mount);
}

static void add_if_set(struct document *document, const char *key, const char *text)
{
    if (*text)
        document_string(document, key, text);
}

static void print_json(const struct volume *volumes, size_t count, struct buf *out)
{
    struct document document = {.out = out};
    document_open_object(&document, NULL);
    document_string(&document, "operation", operation_list.name);
    document_open_array(&document, "volumes");
    for (const struct volume *volume = volumes; count--; volume++) {
        document_open_object(&document, NULL);
        document_string(&document, "mount", volume->mount);
        document_string(&document, "state", volume->state);
        if (volume->pid) {
            document_number(&document, "pid", volume->pid);
            document_string(&document, "device", volume->device);
            document_number(&document, "total_bytes", volume->total_bytes);
            document_number(&document, "used_bytes", volume->used_bytes);
        }
        add_if_set(&document, "image", volume->image);
        if (volume->image_saved_at)
            document_number(&document, "image_saved_at", volume->image_saved_at);
        add_if_set(&document, "image_error", volume->image_error);
        add_if_set(&document, "backing", volume->backing);
        document_bool(&document, "at_login", at_login(volume));
        document_close(&document);
    }
    document_close(&document);
    document_number(&document, "exit_status", 0);
    document_close(&document);
}

/* Another user may have chosen the text, so control characters become "?". */
static void add_plain(struct buf *out, const char *text)
{
    for (; *text; text++)
        buf_add_char(out, quote_hide_control(*text));
}

/* In characters, so that a name in UTF-8 keeps its column. */
static size_t mount_width(const struct volume *volume)
{
    size_t width = 0;
    for (const char *at = volume->mount; *at; at++)
        width += (*at & 0xc0) != 0x80;
    return width;
}

#define COLUMNS "%*s  %-12s  %7s  %7s  %-9s  %-8s  "

static void print_row(const struct volume *volume, size_t width, struct buf *out)
{
    struct age_text saved = age_format(volume->image_saved_at);
    struct size_text total = size_format(volume->total_bytes);
    struct size_text used = size_format(volume->used_bytes);
    add_plain(out, volume->mount);
    buf_printf(out, COLUMNS, (int)(width - mount_width(volume)), "", volume->state,
               volume->pid ? total.text : "-", volume->pid ? used.text : "-",
               *volume->image     ? saved.text
               : *volume->backing ? "in folder"
                                  : "-",
               at_login(volume) ? "yes" : "no");
    add_plain(out, volume->pid ? volume->device : "-");
    buf_add_char(out, '\n');
}

static void print_note(const struct volume *volume, struct buf *out)
{
    struct buf room = {0};
    const char *name = quote_name(volume->mount, &room);
    size_t before = out->length;
    if (!strcmp(volume->state, VOLUME_SAVING))
        buf_printf(out, "\n%s is unmounted, and pid %" PRIu64 " is still %s", name, volume->pid,
                   *volume->image_error ? "trying to save it: " : "saving it");
    else if (!strcmp(volume->state, VOLUME_DEAD))
        buf_printf(out, "\n%s has lost its daemon: remove it with 'vramctl unmount'", name);
    else if (!strcmp(volume->state, VOLUME_STOPPED))
        buf_printf(out, "\n%s is not mounted now: 'vramctl enable' mounts it, or says why not",
                   name);
    else if (*volume->image_error)
        buf_printf(out, "\n%s could not be saved: ", name);
    add_plain(out, volume->image_error);
    if (out->length > before)
        buf_add_char(out, '\n');
    buf_free(&room);
}

static void print_table(const struct volume *volumes, size_t count, struct buf *out)
{
    size_t width = strlen("MOUNT");
    for (size_t i = 0; i < count; i++)
        width = max_u64(width, mount_width(&volumes[i]));
    buf_printf(out, "MOUNT" COLUMNS "DEVICE\n", (int)(width - strlen("MOUNT")), "", "STATE", "SIZE",
               "USED", "SAVED", "AT LOGIN");
    for (size_t i = 0; i < count; i++)
        print_row(&volumes[i], width, out);
    for (size_t i = 0; i < count; i++)
        print_note(&volumes[i], out);
}

static int print(const struct buf *found, bool json, struct error *error)
{
    const struct volume *volumes = BUF_ITEMS(found, struct volume);
    size_t count = BUF_COUNT(found, struct volume);
    struct buf out = {0};
    if (json)
        print_json(volumes, count, &out);
    else if (count)
        print_table(volumes, count, &out);
    else
        fputs("No volume is mounted.\n", stderr);
    int status = print_answer(&out, error);
    buf_free(&out);
    return status;
}

/* A volume that failed at login must not simply be missing. */
static int add_stopped(struct buf *volumes, struct error *error)
{
    struct buf mounts = {0};
    login_records_list(&mounts);
    for (size_t at = 0; at < mounts.length; at += strlen(mounts.data + at) + 1) {
        bool listed = false;
        for (size_t i = 0; i < BUF_COUNT(volumes, struct volume); i++)
            listed =
                listed || !strcmp(BUF_ITEMS(volumes, struct volume)[i].mount, mounts.data + at);
        struct volume *volume = listed ? NULL : buf_extend(volumes, sizeof *volume);
        if (!volume)
            continue;
        *volume = (struct volume){.state = VOLUME_STOPPED};
        snprintf(volume->mount, sizeof volume->mount, "%s", mounts.data + at);
    }
    int status = mounts.failed || volumes->failed ? error_no_memory(error) : 0;
    buf_free(&mounts);
    return status;
}

int list_command(const struct request *request, struct error *error)
{
    struct buf volumes = {0};
    int status = volumes_find_mounted(&volumes, error);
    if (!status)
        status = volumes_find_saving(&volumes, error);
    if (!status)
        status = add_stopped(&volumes, error);
    if (!status)
        status = print(&volumes, request->json, error);
    buf_free(&volumes);
    return status;
}
