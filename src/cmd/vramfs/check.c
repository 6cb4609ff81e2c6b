#include "cmd/vramfs/check.h"

#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/vramfs/round_trip.h"
#include "device/drivers.h"
#include "fuse/daemon.h"
#include "tools/table.h"

enum verdict {
    VERDICT_OK,
    VERDICT_WARNING,
    VERDICT_FAILED,
};

struct check {
    FILE *out;
    unsigned counts[VERDICT_FAILED + 1];
};

static PRINTF_LIKE(4, 5) void print_finding(struct check *check, enum verdict verdict,
                                            const char *subject, const char *format, ...)
{
    static const char *const words[] = {
        [VERDICT_OK] = "ok", [VERDICT_WARNING] = "warning", [VERDICT_FAILED] = "FAILED"};
    check->counts[verdict]++;
    fprintf(check->out, "%-8s %s: ", words[verdict], subject);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(check->out, format, arguments);
    va_end(arguments);
    fputc('\n', check->out);
    fflush(check->out); /* a broken driver may crash the next step */
}

/* Where libfuse looks: in its own place, and then along PATH. */
static bool find_fusermount(char path[PATH_MAX], struct stat *st)
{
    const char *search = getenv("PATH");
    struct buf folders = {0};
    buf_printf(&folders, "/usr/bin:/bin:%s", search ? search : "");
    bool found = false;
    for (char *rest = folders.data, *folder; !found && (folder = strsep(&rest, ":"));) {
        snprintf(path, PATH_MAX, "%s/fusermount3", folder);
        found = stat(path, st) == 0;
    }
    buf_free(&folders);
    return found;
}

/* Root needs no fusermount3, and the round trip shows whether a user can do without. */
static bool check_fuse(struct check *check)
{
    struct error error;
    char path[PATH_MAX];
    struct stat st;
    bool opens = !session_probe(&error);
    print_finding(check, opens ? VERDICT_OK : VERDICT_FAILED, "FUSE", "%s",
                  opens ? "/dev/fuse opens" : error.text);
    if (!find_fusermount(path, &st))
        print_finding(check, VERDICT_WARNING, "FUSE",
                      "no fusermount3, so only root can mount: install fuse3");
    else if (!(st.st_mode & S_ISUID))
        print_finding(check, VERDICT_WARNING, "FUSE",
                      "%s is not setuid, so only root can mount: reinstall fuse3", path);
    return opens;
}

static void note_driver_fault(void *check, bool certain, const struct error *fault)
{
    print_finding(check, certain ? VERDICT_FAILED : VERDICT_WARNING, "driver", "%s", fault->text);
}

static void describe_device(struct check *check, int index, const struct device_info *info,
                            uint64_t free_bytes)
{
    char subject[24], unused[48] = "";
    snprintf(subject, sizeof subject, "device %d", index);
    if (free_bytes != DEVICE_FREE_UNKNOWN)
        snprintf(unused, sizeof unused, ", %s free", size_format(free_bytes).text);
    print_finding(check, VERDICT_OK, subject, "%s (%s, %s%s)", info->name,
                  info->gpu ? "gpu" : "cpu", size_format(info->memory).text, unused);
}

/* Returns whether the options name devices that exist. */
static bool check_devices(struct check *check, const struct options *options, bool *any_gpu)
{
    struct device_info list[DEVICE_LIST_MAX];
    uint64_t free_bytes[DEVICE_LIST_MAX];
    struct error error;
    int chosen[DEVICE_MAX_CARDS], count = device_list(list, free_bytes, &error);
    print_finding(check, count < 0 ? VERDICT_FAILED : VERDICT_OK, "driver", "%s",
                  count < 0 ? error.text : "OpenCL answers");
    drivers_examine(note_driver_fault, check);
    if (count < 0)
        return false;
    for (int i = 0; i < count; i++)
        describe_device(check, i, &list[i], free_bytes[i]);
    count = device_select_all(list, count, options_device(options), chosen, &error);
    if (count < 0)
        print_finding(check, VERDICT_FAILED, "devices", "%s", error.text);
    else if (!list->gpu)
        print_finding(
            check, VERDICT_WARNING, "devices",
            "there is no GPU, so files would be in host RAM: install your GPU's OpenCL driver "
            "(nvidia-opencl-icd, mesa-opencl-icd or intel-opencl-icd); Mesa's also needs "
            "RUSTICL_ENABLE=radeonsi or iris");
    *any_gpu = list->gpu;
    return count > 0;
}

struct warning_context {
    struct check *check;
    const char *subject;
};

static void note_warning(void *context, const struct error *fault)
{
    struct warning_context *to = context;
    print_finding(to->check, VERDICT_WARNING, to->subject, "%s", fault->text);
}

static void check_chosen(struct check *check, const struct options *options, bool any_gpu)
{
    struct device *device;
    struct error error;
    if (device_open(options_device(options), &device, &error)) {
        print_finding(check, VERDICT_FAILED, "devices", "%s", error.text);
        return;
    }
    if (any_gpu) /* otherwise check_devices() has warned already */
        device_warn_of_host_ram(device, note_warning, &(struct warning_context){check, "memory"});
    unsigned warnings = check->counts[VERDICT_WARNING];
    tools_add_kernels(device);
    device_test_kernels(device, note_warning, &(struct warning_context){check, "kernels"});
    if (warnings == check->counts[VERDICT_WARNING])
        print_finding(check, VERDICT_OK, "kernels", "all %zu give the known answers",
                      device_kernel_count(device));
    device_close(device);
}

bool check_setup(const struct options *options, FILE *out)
{
    struct check check = {.out = out};
    struct error outcome;
    bool fuse = check_fuse(&check);
    /* round_trip() forks, so it must run before this process loads an OpenCL driver. */
    int status = fuse ? round_trip(options, &outcome) : 0;
    bool any_gpu = false, chosen = check_devices(&check, options, &any_gpu);
    if (chosen && status != -ETIME)
        check_chosen(&check, options, any_gpu);
    if (chosen && fuse)
        print_finding(&check, status ? VERDICT_FAILED : VERDICT_OK, "round trip", "%s",
                      outcome.text);
    fprintf(out, "%u failed, %u warned\n", check.counts[VERDICT_FAILED],
            check.counts[VERDICT_WARNING]);
    return !check.counts[VERDICT_FAILED];
}

int check_list_devices(FILE *out, struct error *error)
{
    struct device_info list[DEVICE_LIST_MAX];
    uint64_t free_bytes[DEVICE_LIST_MAX];
    int count = device_list(list, free_bytes, error);
    if (count < 0)
        return count;
    size_t width = strlen("NAME");
    for (int i = 0; i < count; i++)
        width = max_u64(width, strlen(list[i].name));
    fprintf(out, "INDEX  TYPE  MEMORY  %-*s  FREE\n", (int)width, "NAME");
    for (int i = 0; i < count; i++)
        fprintf(out, "%-5d  %-4s  %-6s  %-*s  %s\n", i, list[i].gpu ? "gpu" : "cpu",
                size_format(list[i].memory).text, (int)width, list[i].name,
                free_bytes[i] == DEVICE_FREE_UNKNOWN ? "-" : size_format(free_bytes[i]).text);
    return 0;
}
