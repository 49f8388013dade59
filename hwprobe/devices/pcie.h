/* pcie.h - where a PCI device sits, and how wide and fast its link is. A @device is an object of the report.
 */
#pragma once

#include "hwprobe/probe.h"

#define PCI_DEVICES "sys/bus/pci/devices"
#define PCI_CONFIG_BYTES 256

/* The kernel's spelling of an address such as "00000000:0C:00.0", or NULL if it is none. The caller frees it.
 */
char *pcie_address(const char *text);

/* The item of @list at @address, or NULL. */
json_t *pcie_find(const json_t *list, const char *address);

/* Sets pci_address, pci_id, virtual_function and the link of @device from /@class/@name. */
void pcie_describe(const struct probe *probe, const char *class, const char *name, json_t *device);

bool pcie_is_virtual_function(int root_fd, const char *address);

/* The firmware's label for the slot that holds the device or the card that it is part of, or null. */
json_t *pcie_slot(int root_fd, const char *address);

/* In gigatransfers per second, or null. */
json_t *pcie_generation_speed(int64_t generation);

/* These set pcie_width, pcie_max_width, pcie_speed_gts and pcie_max_speed_gts. */
void pcie_link_unknown(json_t *device);
void pcie_link_from_sysfs(const struct probe *probe, const char *folder, json_t *device);
void pcie_link_from_config(struct span config, json_t *device);
