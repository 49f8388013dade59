/* The report's list of disks. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "hwprobe/disks/block.h"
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

static bool is_device_of(int root_fd, const struct block *block, int fd)
{
	struct stat st;
	if (fstat(fd, &st) < 0 || !S_ISBLK(st.st_mode))
		return false;
	AUTO(freep) char *expected = sysfs_text(root_fd, "%s/dev", block->dir);
	AUTO(freep) char *opened = xasprintf("%u:%u", major(st.st_rdev), minor(st.st_rdev));
	return streq(expected, opened);
}

static int read_contents(const struct probe *probe, const struct block *block, struct err *phrase)
{
	if (!probe->live)
		return err_set(phrase, -ENODEV, "cannot be read: this is a copy of /sys");
	AUTO(freep) char *path = block_device_path(block->name);
	AUTO(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return err_sys(phrase, "cannot be read");
	if (!is_device_of(probe->root_fd, block, fd))
		return err_set(phrase, -ESTALE, "cannot be read: %s is some other file", path);
	return block_contents(fd, phrase);
}

static json_t *describe(const struct probe *probe, const struct block *block)
{
	int root_fd = probe->root_fd;
	json_t *disk = json_object();
	AUTO(freep) char *model = sysfs_text(root_fd, "%s/device/model", block->dir);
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

	struct err phrase;
	int r = read_contents(probe, block, &phrase);
	json_object_set_new(disk, "blank", r == 0 ? json_true() : r == -EEXIST ? json_false() : json_null());
	js_set_text(disk, "contents", r < 0 ? phrase.text : NULL);
	json_object_set_new(disk, "smart", js_pack("{sn sn}", "passed", "bad_sectors"));
	return disk;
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
	VEC_EACH(block, &blocks.list)
		json_array_append_new(probe_key(probe, "disks"), describe(probe, block));
	return r < 0 ? r : settled;
}
