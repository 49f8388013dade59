/* devices.h - made-up PCI devices and saved output. */
#pragma once

#include "tests/unit/hwprobe/tree.h"

#define DEVICES "sys/bus/pci/devices"

static inline void put_ids(const char *dir, const char *class, const char *vendor, const char *device)
{
	put(dir, "class", class);
	put(dir, "vendor", vendor);
	put(dir, "device", device);
}

static inline void put_device(const char *address, const char *class, const char *vendor, const char *device,
			      const char *driver)
{
	AUTO(freep) char *dir = xasprintf(DEVICES "/%s", address);
	put_ids(dir, class, vendor, device);
	AUTO(freep) char *target = driver ? xasprintf("../../drivers/%s", driver) : NULL;
	if (target)
		put_link(dir, "driver", target);
}

static inline void put_pcie(const char *dir, const char *width, const char *speed)
{
	put(dir, "current_link_width", width);
	put(dir, "current_link_speed", speed);
	put(dir, "max_link_width", "16");
	put(dir, "max_link_speed", "16.0 GT/s PCIe");
}

/* The report from the first @len bytes of @text, or NULL. */
static inline json_t *from(const char *kind, const char *text, size_t len, struct err *err)
{
	AUTO(freep) char *copy = xmemdup(text, len);
	json_t *report = NULL;
	hwprobe_from(kind, &(struct capture){ "saved", { copy, len } }, 1, &report, err);
	return report;
}

static inline void assert_refused(const char *kind, const char *text, const char *reason)
{
	struct err err = { "" };
	assert_null(from(kind, text, strlen(text), &err));
	assert_contains(err.text, reason);
}
