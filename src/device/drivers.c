#include "device/drivers.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NVIDIA_LIBRARY "libnvidia-opencl.so.1"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct survey {
    driver_fault *report;
    void *context;
    bool nvidia_named;
};

/*
 * Whether the library can be loaded. It then stays loaded, as drivers do not expect to be unloaded.
 */
static bool loads(const char *library)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_LOCAL | RTLD_NODELETE);
    if (handle)
        dlclose(handle);
    return handle;
}

static bool names_nvidia(const char *text)
{
    return text && strstr(text, "libnvidia-opencl");
}

static int read_library_name(const char *path, char *name, int room, struct error *error)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return error_set(error, -EACCES, "cannot read %.300s: %s; it should have mode 644", path,
                         strerror(errno));
    if (!fgets(name, room, file))
        *name = '\0';
    fclose(file);
    name[strcspn(name, "\n")] = '\0';
    if (strchr(name, '\r') || !strncmp(name, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
        return error_set(error, -EINVAL,
                         "%.300s has a CRLF line end or a byte order mark, which the loader takes "
                         "for part of the library's name: save it without",
                         path);
    return *name
               ? 0
               : error_set(error, -EINVAL, "%.300s is empty: put the driver's library in it", path);
}

static void examine_file(struct survey *survey, const char *path)
{
    char library[PATH_MAX] = "";
    struct error fault;
    int status = read_library_name(path, library, sizeof library, &fault);
    if (!status && !loads(library))
        status = error_set(&fault, -ENOENT,
                           "%.200s names a library that does not load (%.300s): install that "
                           "driver again, or remove the file",
                           path, dlerror());
    if (status)
        survey->report(survey->context, status != -ENOENT, &fault);
    survey->nvidia_named |= names_nvidia(library);
}

/* Returns false if `folder` cannot be opened as a directory. */
static bool examine_folder(struct survey *survey, const char *folder)
{
    DIR *listing = opendir(folder);
    if (!listing)
        return false;
    for (const struct dirent *entry; (entry = readdir(listing));) {
        char path[PATH_MAX];
        snprintf(path, sizeof path, "%s/%s", folder, entry->d_name);
        if (!fnmatch("*.icd", entry->d_name, 0))
            examine_file(survey, path);
    }
    closedir(listing);
    return true;
}

static const char *setting(const char *name, const char *otherwise)
{
    const char *value = getenv(name);
    return value && *value ? value : otherwise;
}

void drivers_examine(driver_fault *report, void *context)
{
    const char *usual = setting("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors"),
               *vendors = setting("OCL_ICD_VENDORS", usual);
    struct survey survey = {report, context, names_nvidia(getenv("OCL_ICD_FILENAMES"))};
    /* OCL_ICD_VENDORS may also name one file, or a library: then the choice is the user's. */
    if (!examine_folder(&survey, vendors) && vendors != usual)
        return;
    if (survey.nvidia_named || !loads(NVIDIA_LIBRARY))
        return;
    struct error fault;
    error_format(&fault,
                 "NVIDIA's library is installed, but no .icd file names it, so its GPUs are not "
                 "seen: as root, run 'mkdir -p %.200s && echo " NVIDIA_LIBRARY
                 " >%.200s/nvidia.icd'; or put that file in a folder of yours, and name the folder "
                 "in OCL_ICD_VENDORS",
                 vendors, vendors);
    report(context, true, &fault);
}
