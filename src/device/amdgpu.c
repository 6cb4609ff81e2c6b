#include "device/amdgpu.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "base/size.h"

#define CARDS "/sys/bus/pci/drivers/amdgpu/"
#define LINE_BYTES 32

static bool read_line(const char *pci_address, const char *name, char line[LINE_BYTES])
{
    char path[128];
    snprintf(path, sizeof path, CARDS "%s/%s", pci_address, name);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool read = fgets(line, LINE_BYTES, file);
    fclose(file);
    if (read)
        line[strcspn(line, "\n")] = '\0';
    return read;
}

static bool read_number(const char *pci_address, const char *name, uint64_t *number)
{
    char line[LINE_BYTES];
    return read_line(pci_address, name, line) && number_parse(line, 10, UINT64_MAX, number);
}

bool amdgpu_find_only_card(char *pci_address, size_t room)
{
    glob_t found = {0};
    bool only = !glob(CARDS "*:*:*.*", 0, NULL, &found) && found.gl_pathc == 1;
    if (only)
        snprintf(pci_address, room, "%s", found.gl_pathv[0] + strlen(CARDS));
    globfree(&found);
    return only;
}

bool amdgpu_memory(const char *pci_address, uint64_t *total, uint64_t *used)
{
    return read_number(pci_address, "mem_info_vram_total", total) &&
           read_number(pci_address, "mem_info_vram_used", used);
}

/* Only an APU has a sensor for the northbridge's voltage. */
bool amdgpu_integrated(const char *pci_address)
{
    char pattern[128];
    snprintf(pattern, sizeof pattern, CARDS "%s/hwmon/hwmon*/in1_label", pci_address);
    glob_t found = {0};
    bool integrated = !glob(pattern, 0, NULL, &found);
    globfree(&found);
    return integrated;
}

bool amdgpu_may_sleep(const char *pci_address)
{
    char line[LINE_BYTES];
    return read_line(pci_address, "power/control", line) && !strcmp(line, "auto");
}
