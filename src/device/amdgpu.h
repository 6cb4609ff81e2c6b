/*
 * What Linux's amdgpu driver says of a card in sysfs. Every function returns false for a card that
 * amdgpu does not drive.
 */
#pragma once

#include "device/device.h"

/*
 * For an OpenCL driver that reports no PCI address: gives the address of the machine's AMD card,
 * provided that there is exactly one.
 */
bool amdgpu_find_only_card(char *pci_address, size_t room);

bool amdgpu_memory(const char *pci_address, uint64_t *total, uint64_t *used);
bool amdgpu_integrated(const char *pci_address);

/* Whether the card may be powered down when idle, which moves all its memory to host RAM. */
bool amdgpu_may_sleep(const char *pci_address);
