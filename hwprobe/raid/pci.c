/* pci.c - RAID controllers that are on the bus, but that no tool has reported. */
#include "hwprobe/raid/raid.h"
#include "hwprobe/tool.h"

#define DEVICE "sys/bus/pci/devices/%s/%s"

static const struct family {
	const char *drivers;
	const char *vendors; /* of a card in the RAID class that has no driver */
	const char *brands;  /* subsystem vendors; NULL for any */
	const struct raid_tool *tool;
	const char *reporters; /* every tool that can list such a card */
} families[] = {
	{ "megaraid_sas", "1000:*|1028:*", "0x1028", &perccli_tool, "storcli|perccli|megacli" },
	{ "megaraid_sas", "1000:*", NULL, &storcli_tool, "storcli|perccli|megacli" },
	{ "megaraid", "101e:*", NULL, &megacli_tool, "megacli" },
	{ "3w[-_]*", "13c1:*", NULL, &tw_cli_tool, "tw_cli" },
	{ "hpsa|cciss", "103c:*|0e11:*", NULL, &ssacli_tool, "ssacli" },
	{ "smartpqi", "9005:*", "0x103c|0x1590", &ssacli_tool, "ssacli|arcconf" },
	{ "aacraid|smartpqi", "9005:*", NULL, &arcconf_tool, "ssacli|arcconf" },
};

/* Chipsets in RAID mode, Intel's VMD and HBAs may claim the RAID class, but leave the work to md. */
static bool has_raid_class(const struct probe *probe, const json_t *device)
{
	if (like(js_str(device, "driver"), "ahci|vmd|isci|nvme|ata_*|[sp]ata_*|mpt*sas|mvsas") ||
	    like(js_str(device, "pci_id"), "8086:*|1022:*|1002:*"))
		return false;
	AUTO(freep)
	char *class = sysfs_text(probe->root_fd, DEVICE, js_str_or_empty(device, "pci_address"), "class");
	return like(class, "0x0104*");
}

static const struct family *family_of(const struct probe *probe, const json_t *device)
{
	const char *driver = js_str(device, "driver"), *address = js_str_or_empty(device, "pci_address");
	for (const struct family *family = families; family < families + ARRAY_SIZE(families); family++) {
		if (driver ? !like(driver, family->drivers)
			   : !like(js_str(device, "pci_id"), family->vendors) ||
				     !has_raid_class(probe, device))
			continue;
		AUTO(freep) char *brand = sysfs_text(probe->root_fd, DEVICE, address, "subsystem_vendor");
		if (!family->brands || like(brand, family->brands))
			return family;
	}
	return NULL;
}

bool raid_megaraid_covered(const struct probe *probe)
{
	const json_t *listed = probe_key(probe, "raid");
	size_t i;
	json_t *device;
	json_array_foreach(probe_key(probe, "storage_controllers"), i, device)
		if (like(js_str(device, "driver"), "megaraid*") &&
		    !raid_find(listed, "pci_address", js_str(device, "pci_address")))
			return false;
	return raid_find(listed, "tool", storcli_tool.name) || raid_find(listed, "tool", perccli_tool.name);
}

/* Not every tool gives addresses. Each controller without one accounts for one card of its family. */
static bool claim(json_t *unplaced, const struct family *family)
{
	for (size_t i = 0; family && i < json_array_size(unplaced); i++) {
		const json_t *controller = json_array_get(unplaced, i);
		if (!js_str(controller, "pci_address") && like(js_str(controller, "tool"), family->reporters))
			return json_array_remove(unplaced, i) == 0;
	}
	return false;
}

static void add_unmonitored(struct probe *probe, const char *address, const struct raid_tool *tool)
{
	struct reading reading = { tool ? tool->name : NULL, .controllers = probe_key(probe, "raid") };
	json_t *controller = raid_controller(&reading, address);
	js_set_text(controller, "pci_address", address);
	js_set_bool(controller, "monitored", false);
	AUTO(freep) char *program = tool && probe->live ? tool_find(tool->programs) : NULL;
	js_set_text(controller, "missing_tool", program ? NULL : reading.tool);
}

int raid_add_unmonitored(struct probe *probe, UNUSED struct err *err)
{
	AUTO_JSON *unplaced = json_copy(probe_key(probe, "raid"));
	size_t i;
	json_t *device;
	json_array_foreach(probe_key(probe, "storage_controllers"), i, device) {
		const char *address = js_str_or_empty(device, "pci_address");
		const struct family *family = family_of(probe, device);
		if ((family || has_raid_class(probe, device)) &&
		    !raid_find(probe_key(probe, "raid"), "pci_address", address) && !claim(unplaced, family))
			add_unmonitored(probe, address, family ? family->tool : NULL);
	}
	return 0;
}
