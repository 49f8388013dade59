/*
 * gpus.h - a node's GPUs as jobs see them.
 *
 * A set of GPUs is a mask of places in the inventory.
 */
#pragma once

#include <sys/types.h>

#include "lib/json.h"

#define GPUS_MAX 64

typedef VEC(dev_t) device_list;

/*
 * The inventory's "gpus" as [{"vendor", "pci_address", "numa_node", "device_files"}, ...]. The NVIDIA
 * driver's files under @root_fd fill in device files that the probe could not name.
 */
json_t *gpus_survey(const json_t *inventory, int root_fd);

/* The set that a list of places in an order names. */
uint64_t gpus_in(const json_t *places);

/* Appends the numbers of the device files of the GPUs that are not in @own, whether or not they exist yet. */
void gpus_other_devices(const json_t *survey, uint64_t own, device_list *out);

/*
 * Sets the variables that make a GPU library use just the set @used. Libraries number only the GPUs that they
 * can open, which are the set @openable. With none to use, those that could be opened are hidden.
 */
void gpus_set_variables(const json_t *survey, uint64_t used, uint64_t openable, json_t *variables);

/* The set of the GPUs that have @path for a device file. */
uint64_t gpus_with_file(const json_t *survey, const char *path);
