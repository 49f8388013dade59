/* The report's list of disks. It comes from sysfs alone, so that no dying disk can hold it up. */
#include <inttypes.h>

#include "hwprobe/disks/disks.h"
#include "lib/text.h"

#define SCSI "sys/bus/scsi"
#define SCSI_TYPE_DISK 0

static const char *kind(int root_fd, const struct block *block)
{
	if (text_after(block->name, "nvme"))
		return "nvme";
	/* These claim to rotate, whatever is behind them. */
	if (text_after(block->name, "vd") || text_after(block->name, "xvd"))
		return "virtual";
	int64_t rotational = sysfs_number(root_fd, "%s/queue/rotational", block->dir);
	return rotational < 0 ? NULL : rotational ? "hdd" : "ssd";
}

json_t *disk_new(void)
{
	static const char *const keys[] = { "name",
					    "kind",
					    "model",
					    "serial",
					    "wwn",
					    "size_bytes",
					    "logical_sector_bytes",
					    "physical_sector_bytes",
					    "removable",
					    "read_only",
					    "by_path",
					    "paths",
					    "blank",
					    "contents",
					    "signatures" };
	json_t *disk = json_object();
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set_new(disk, keys[i], json_null());
	json_object_set_new(disk, "smart",
			    js_pack("{sn sn sn sn sn sn sn sn sn sn}", "passed", "bad_sectors",
				    "temperature_c", "power_on_hours", "critical_warning", "media_errors",
				    "percent_used", "percent_spare", "source", "note"));
	return disk;
}

static json_t *describe(const struct probe *probe, const struct block *block, const char *devpath)
{
	int root_fd = probe->root_fd;
	json_t *disk = disk_new();
	AUTO(freep) char *model = sysfs_text(root_fd, "%s/device/model", block->dir);
	AUTO(freep) char *by_path = disk_by_path(root_fd, devpath);
	js_set_text(disk, "name", block->name);
	js_set_text(disk, "kind", kind(root_fd, block));
	js_set_text(disk, "model", model);
	js_set_text(disk, "serial", block->serial);
	js_set_text(disk, "wwn", block->wwn);
	js_set_int(disk, "size_bytes", block->size_bytes);
	json_object_set_new(
		disk, "logical_sector_bytes",
		positive_or_null(sysfs_number(root_fd, "%s/queue/logical_block_size", block->dir)));
	json_object_set_new(
		disk, "physical_sector_bytes",
		positive_or_null(sysfs_number(root_fd, "%s/queue/physical_block_size", block->dir)));
	js_set_bool(disk, "removable", sysfs_number(root_fd, "%s/removable", block->dir) > 0);
	js_set_bool(disk, "read_only", block->read_only);
	js_set_text(disk, "by_path", by_path);
	json_object_set_new(disk, "paths", js_pack("[o]", js_text(block->name)));
	/* This stands unless the "contents" section hears from the disk. */
	js_set_text(disk, "contents",
		    probe->live ? "cannot be read: it did not answer"
				: "cannot be read: this is a copy of /sys");
	return disk;
}

/*
 * What all the paths to one disk have in common, or NULL for a disk that can have only one. A serial number
 * alone proves nothing, and USB bridges and cheap SATA disks are known to share even a WWN.
 */
static char *multipath_key(const struct block *block, const char *devpath)
{
	if (!block->wwn || (devpath && (strstr(devpath, "/usb") || strstr(devpath, "/ata"))))
		return NULL;
	return xasprintf("%s %" PRId64 " %s", block->wwn, block->size_bytes,
			 block->serial ? block->serial : "");
}

/* @known has the disks listed so far, by their multipath keys. */
static void add_disk(struct probe *probe, const struct block *block, json_t *known)
{
	AUTO(freep) char *devpath = disk_devpath(probe->root_fd, block);
	AUTO(freep) char *key = multipath_key(block, devpath);
	json_t *disk = key ? json_object_get(known, key) : NULL;
	if (disk) {
		json_array_append_new(json_object_get(disk, "paths"), js_text(block->name));
		return;
	}
	disk = describe(probe, block, devpath);
	if (key)
		json_object_set(known, key, disk);
	json_array_append_new(probe_key(probe, "disks"), disk);
}

/*
 * A SCSI disk has no block device while sd_mod is missing or still busy with it. The members that some RAID
 * drivers show never get one, and are told apart by being left unbound though sd_mod is there.
 */
static int check_scsi_settled(int root_fd, struct err *err)
{
	bool have_sd = sysfs_exists(root_fd, SCSI "/drivers/sd");
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, SCSI "/devices");
	VEC_EACH(name, &names.list) {
		if (sysfs_number(root_fd, SCSI "/devices/%s/type", *name) != SCSI_TYPE_DISK ||
		    sysfs_exists(root_fd, SCSI "/devices/%s/block", *name))
			continue;
		if (!have_sd)
			return err_set(err, -ENXIO, "SCSI disk %s has no driver; load sd_mod", *name);
		if (sysfs_exists(root_fd, SCSI "/devices/%s/driver", *name))
			return err_set(err, -EAGAIN, "SCSI disk %s is not ready yet", *name);
	}
	return 0;
}

/* The driver is bound long before the controller shows its namespaces. */
static int check_nvme_settled(int root_fd, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	sysfs_list(root_fd, &names, NULL, "sys/class/nvme");
	VEC_EACH(name, &names.list) {
		AUTO(freep) char *state = sysfs_text(root_fd, "sys/class/nvme/%s/state", *name);
		if (state && !streq(state, "live"))
			return err_set(err, -EAGAIN, "NVMe controller %s is not ready: its state is '%s'",
				       *name, state);
	}
	return 0;
}

int probe_disks(struct probe *probe, struct err *err)
{
	/* Asked before the listing, so that a disk that gets ready in between is not missed by both. */
	int settled = check_scsi_settled(probe->root_fd, err);
	if (settled == 0)
		settled = check_nvme_settled(probe->root_fd, err);

	AUTO(blocks_free) struct blocks blocks = { 0 };
	int r = blocks_list(probe->root_fd, &blocks, err);
	AUTO_JSON *known = json_object();
	VEC_EACH(block, &blocks.list)
		add_disk(probe, block, known);
	return r < 0 ? r : settled;
}
