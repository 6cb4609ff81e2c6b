/* What Linux's amdgpu driver says of a card in sysfs. Each is false for any other card. */
#pragma once

#include "device/device.h"

/* For an OpenCL driver that gives no address: that of the machine's AMD card, if it has one only.
 */
bool amdgpu_find_only_card(char *pci_address, size_t room);

bool amdgpu_memory(const char *pci_address, uint64_t *total, uint64_t *used);
bool amdgpu_integrated(const char *pci_address);

/* Whether it may be powered down when idle, which moves all its memory to host RAM. */
bool amdgpu_may_sleep(const char *pci_address);
