/*
 * probe.h - what the files of this folder share.
 *
 * A new kind of hardware is a file, a function here, and a row in hwprobe.c.
 */
#pragma once

#include "hwprobe/sysfs.h"
#include "lib/json.h"

struct probe {
	const char *root; /* "/" when live */
	int root_fd;
	bool live;         /* devices may be opened and the kernel asked */
	struct err unsafe; /* if not empty, why no library that follows links may be given @root */
	json_t *report;
};

/*
 * The sections. Each fills in its keys of probe->report, which start out null or empty, and returns 0 or a
 * negative errno. What it learned before failing stays in the report.
 */
int probe_system(struct probe *probe, struct err *err);
int probe_cpu(struct probe *probe, struct err *err);
int probe_memory(struct probe *probe, struct err *err);
int probe_dimms(struct probe *probe, struct err *err);
int probe_pci(struct probe *probe, struct err *err);
int probe_nics(struct probe *probe, struct err *err);
int probe_disks(struct probe *probe, struct err *err);
int probe_smart(struct probe *probe, struct err *err); /* after probe_disks() */
int probe_bmc(struct probe *probe, struct err *err);

/* Fails if a link under @root_fd leads outside it, or if it holds a device or a pipe. */
int tree_check(int root_fd, struct err *err);

/* Whether a serial number or UUID is one that makers leave in many machines. */
bool id_is_placeholder(const char *id);

/* A count or size, for which anything below 1 means that it is not known. */
static inline json_t *positive_or_null(int64_t value)
{
	return value > 0 ? json_integer(value) : json_null();
}

#define MAC_BYTES 6

/* The caller frees it. */
static inline char *format_mac(const unsigned char mac[MAC_BYTES])
{
	return xasprintf("%02x:%02x:%02x:%02x:%02x:%02x", mac[0], mac[1], mac[2], mac[3], mac[4], mac[5]);
}

static inline json_t *probe_key(const struct probe *probe, const char *key)
{
	return json_object_get(probe->report, key);
}
