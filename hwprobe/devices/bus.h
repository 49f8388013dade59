/* bus.h - libpci, with errors that return instead of ending the program. */
#pragma once

#include <pci/pci.h>

#include "lib/err.h"

/* Zero it to start. */
struct bus {
	struct pci_access *access;
	VEC(struct pci_dev *) devices; /* by address, with class and ids filled in; vendor 0 if unreadable */
};

/* After a failure, the devices that could be listed are still there. */
int bus_scan_sysfs(struct bus *bus, const char *folder, struct err *err);
int bus_scan_dump(struct bus *bus, const char *path, struct err *err);
void bus_free(struct bus *bus);

/* NULL without a pci.ids file, which the first call loads. The caller frees it. */
char *bus_model_name(struct pci_dev *dev);
