/* Keeps the daemon on the NUMA node that its GPU is attached to. */
#pragma once

#include <sched.h>
#include <stdbool.h>

/* Parses a list as sysfs gives it, such as "0-3,8\n". */
bool numa_parse_cpus(const char *list, cpu_set_t *cpus);

/*
 * Confines this thread, and so those it starts and the memory they touch first, to the processors
 * of the device's node. Does nothing if that is unknown or would leave too few of the allowed ones.
 */
void numa_move_near(const char *pci_address);
