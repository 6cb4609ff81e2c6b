#include "os/numa.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

#define FEWEST_CPUS 4

bool numa_parse_cpus(const char *list, cpu_set_t *cpus)
{
    CPU_ZERO(cpus);
    for (char *end; isdigit((unsigned char)*list); list = end + 1) {
        unsigned long first = strtoul(list, &end, 10), last = first;
        if (end[0] == '-' && isdigit((unsigned char)end[1]))
            last = strtoul(end + 1, &end, 10);
        if (first > last || last >= CPU_SETSIZE)
            return false;
        for (; first <= last; first++)
            CPU_SET(first, cpus);
        if (*end != ',')
            return *end == '\0' || *end == '\n';
    }
    return false;
}

void numa_move_near(const char *pci_address)
{
    char path[96], list[1024];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/local_cpulist", pci_address);
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    cpu_set_t near, allowed;
    bool known = fgets(list, sizeof list, file) && numa_parse_cpus(list, &near);
    fclose(file);
    if (!known || sched_getaffinity(0, sizeof allowed, &allowed))
        return;
    CPU_AND(&near, &near, &allowed);
    if (CPU_COUNT(&near) >= FEWEST_CPUS)
        sched_setaffinity(0, sizeof near, &near);
}
