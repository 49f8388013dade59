/* The health of ATA disks, from libatasmart. */
#include <stddef.h> /* which atasmart.h forgets */

#include <atasmart.h>

#include "hwprobe/block.h"
#include "hwprobe/probe.h"

/* In SCSI's "ATA information" page: the low byte of word 85 of the disk's IDENTIFY data. */
#define AT_ENABLED_FEATURES (60 + 2 * 85)
#define FEATURE_SMART 0x01

DEFINE_CLEANUP(SkDisk *, sk_disk_free)

/* libatasmart would switch SMART on, and a probe changes no setting. */
static bool is_ata_with_smart_on(int root_fd, const char *name)
{
	AUTO(buf_free) struct buf page = { 0 };
	return sysfs_read(root_fd, &page, "sys/block/%s/device/vpd_pg89", name) == 0 &&
	       page.len > AT_ENABLED_FEATURES && page.data[AT_ENABLED_FEATURES] & FEATURE_SMART;
}

static int read_smart(const char *name, json_t *smart, struct err *err)
{
	AUTO(freep) char *path = block_device_path(name);
	AUTO(sk_disk_freep) SkDisk *disk = NULL;
	SkBool passed;
	if (sk_disk_open(path, &disk) < 0 || sk_disk_smart_status(disk, &passed) < 0)
		return err_sys(err, "cannot read the SMART status of %s", name);
	js_set_bool(smart, "passed", passed);

	if (sk_disk_smart_read_data(disk) < 0)
		return err_sys(err, "cannot read the SMART attributes of %s", name);
	/* Not every disk counts them. */
	uint64_t bad_sectors;
	if (sk_disk_smart_get_bad(disk, &bad_sectors) == 0)
		js_set_int(smart, "bad_sectors", (int64_t)bad_sectors);
	return 0;
}

int probe_smart(struct probe *probe, struct err *err)
{
	int result = 0;
	size_t i;
	json_t *disk;
	json_array_foreach(probe_key(probe, "disks"), i, disk) {
		const char *name = js_str_or_empty(disk, "name");
		if (!is_ata_with_smart_on(probe->root_fd, name))
			continue;
		int r = read_smart(name, json_object_get(disk, "smart"), err);
		if (r < 0)
			result = r;
	}
	return result;
}
