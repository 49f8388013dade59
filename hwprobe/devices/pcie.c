#include "hwprobe/devices/pcie.h"

#include <fnmatch.h>
#include <limits.h>
#include <linux/pci_regs.h>

#include "hwprobe/devices/devices.h"
#include "lib/file.h"
#include "lib/text.h"

#define SLOTS "sys/bus/pci/slots"
#define HEX "[[:xdigit:]]"
#define MAX_LANES 32
#define MAX_CAPABILITIES 48 /* all that fit; a longer chain is a loop */

char *pcie_address(const char *text)
{
	if (!text || fnmatch("+(" HEX "):" HEX HEX ":[01]" HEX ".[0-7]", text, FNM_EXTMATCH) != 0)
		return NULL;
	char *end;
	unsigned long domain = strtoul(text, &end, 16), bus = strtoul(end + 1, &end, 16),
		      slot = strtoul(end + 1, &end, 16);
	return xasprintf("%04lx:%02lx:%02lx%s", domain, bus, slot, end);
}

json_t *pcie_find(const json_t *list, const char *address)
{
	for (size_t i = 0; address && i < json_array_size(list); i++)
		if (streq(js_str(json_array_get(list, i), "pci_address"), address))
			return json_array_get(list, i);
	return NULL;
}

/* Where a link in sysfs points, which names each bridge on the way to the device; "" if it is no link. */
static char *route_to(int root_fd, const char *folder, const char *name)
{
	AUTO(freep) char *path = xasprintf("%s/%s", folder, name);
	AUTO(closep) int fd = file_open_in_root(root_fd, path, O_PATH | O_NOFOLLOW, 0);
	char target[PATH_MAX] = "";
	ssize_t len = fd < 0 ? 0 : readlinkat(fd, "", target, sizeof(target));
	return xmemdup(target, len > 0 ? len : 0);
}

static char *address_behind(int root_fd, const char *class, const char *name)
{
	AUTO(freep) char *parent = sysfs_link_name(root_fd, "%s/%s/device", class, name);
	if (parent && !text_after(parent, "virtio"))
		return pcie_address(parent);

	/* Virtio puts a device of its own in between, and some copies lack the link. */
	AUTO(freep) char *route = route_to(root_fd, class, name);
	for (char *slash; (slash = strrchr(route, '/')); *slash = '\0') {
		char *address = pcie_address(slash + 1);
		if (address)
			return address;
	}
	return NULL;
}

bool pcie_is_virtual_function(int root_fd, const char *address)
{
	return sysfs_exists(root_fd, PCI_DEVICES "/%s/physfn", address);
}

static json_t *read_id(int root_fd, const char *folder)
{
	AUTO(freep) char *vendor = sysfs_text(root_fd, "%s/vendor", folder);
	AUTO(freep) char *device = sysfs_text(root_fd, "%s/device", folder);
	if (!vendor || !device)
		return json_null();
	return json_sprintf("%04lx:%04lx", strtoul(vendor, NULL, 16), strtoul(device, NULL, 16));
}

void pcie_describe(const struct probe *probe, const char *class, const char *name, json_t *device)
{
	AUTO(freep) char *address = address_behind(probe->root_fd, class, name);
	bool on_bus = address && sysfs_exists(probe->root_fd, PCI_DEVICES "/%s", address);
	AUTO(freep)
	char *folder =
		on_bus ? xasprintf(PCI_DEVICES "/%s", address) : xasprintf("%s/%s/device", class, name);
	js_set_text(device, "pci_address", address);
	json_object_set_new(device, "pci_id", address ? read_id(probe->root_fd, folder) : json_null());
	js_set_bool(device, "virtual_function", sysfs_exists(probe->root_fd, "%s/physfn", folder));
	pcie_link_from_sysfs(probe, folder, device);
}

json_t *pcie_slot(int root_fd, const char *address)
{
	AUTO(freep) char *bridges = route_to(root_fd, PCI_DEVICES, address);
	AUTO(freep) char *route = xasprintf("%s/%s", bridges, address);
	AUTO(names_free) struct names slots = { 0 };
	sysfs_list(root_fd, &slots, NULL, SLOTS);
	const char *label = NULL, *nearest = route;
	VEC_EACH(slot, &slots.list) {
		AUTO(freep) char *place = sysfs_text(root_fd, SLOTS "/%s/address", *slot);
		const char *found =
			place && strlen(place) >= strlen("0000:00:00") ? strstr(route, place) : NULL;
		if (found && found > nearest && found[-1] == '/') {
			nearest = found;
			label = *slot;
		}
	}
	return js_text(label);
}

json_t *pcie_generation_speed(int64_t generation)
{
	static const double speeds[] = { 0, 2.5, 5, 8, 16, 32, 64, 128 };
	return rate_or_null(generation > 0 && generation < (int64_t)ARRAY_SIZE(speeds) ? speeds[generation]
										       : 0);
}

/* A device without a link of its own says 0, 63 or 255. */
static json_t *lanes_or_null(int64_t lanes)
{
	return positive_or_null(lanes > MAX_LANES ? 0 : lanes);
}

void pcie_link_unknown(json_t *device)
{
	set_unknown(device, (const char *const[]){ "pcie_width", "pcie_max_width", "pcie_speed_gts",
						   "pcie_max_speed_gts", NULL });
}

static unsigned config_word(struct span config, size_t at)
{
	const unsigned char *bytes = (const unsigned char *)config.data;
	return at + 2 <= config.len ? bytes[at] | bytes[at + 1] << 8 : 0;
}

/* The capability and status registers have width and speed in the same bits. */
static void set_from_register(json_t *device, const char *width_key, const char *speed_key, unsigned value)
{
	json_object_set_new(device, width_key,
			    lanes_or_null((value & PCI_EXP_LNKSTA_NLW) >> PCI_EXP_LNKSTA_NLW_SHIFT));
	json_object_set_new(device, speed_key, pcie_generation_speed(value & PCI_EXP_LNKSTA_CLS));
}

void pcie_link_from_config(struct span config, json_t *device)
{
	pcie_link_unknown(device);
	if (!(config_word(config, PCI_STATUS) & PCI_STATUS_CAP_LIST))
		return;
	size_t at = config_word(config, PCI_CAPABILITY_LIST) & 0xfc;
	for (int i = 0; at && i < MAX_CAPABILITIES; i++, at = config_word(config, at) >> 8 & 0xfc) {
		if ((config_word(config, at) & 0xff) != PCI_CAP_ID_EXP)
			continue;
		set_from_register(device, "pcie_width", "pcie_speed_gts",
				  config_word(config, at + PCI_EXP_LNKSTA));
		set_from_register(device, "pcie_max_width", "pcie_max_speed_gts",
				  config_word(config, at + PCI_EXP_LNKCAP));
		return;
	}
}

static json_t *read_speed(int root_fd, const char *folder, const char *name)
{
	AUTO(freep) char *text = sysfs_text(root_fd, "%s/%s", folder, name);
	return rate_or_null(text ? strtod(text, NULL) : 0);
}

void pcie_link_from_sysfs(const struct probe *probe, const char *folder, json_t *device)
{
	int root_fd = probe->root_fd;
	int64_t max_lanes = sysfs_number(root_fd, "%s/max_link_width", folder);
	if (max_lanes < 0) {
		/* A copy may come from a kernel older than those files. */
		AUTO(buf_free) struct buf config = { 0 };
		if (!probe->live)
			sysfs_read(root_fd, &config, "%s/config", folder);
		pcie_link_from_config(buf_span(&config), device);
		return;
	}
	json_object_set_new(device, "pcie_width",
			    lanes_or_null(sysfs_number(root_fd, "%s/current_link_width", folder)));
	json_object_set_new(device, "pcie_max_width", lanes_or_null(max_lanes));
	json_object_set_new(device, "pcie_speed_gts", read_speed(root_fd, folder, "current_link_speed"));
	json_object_set_new(device, "pcie_max_speed_gts", read_speed(root_fd, folder, "max_link_speed"));
}
