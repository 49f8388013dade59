#include "hwprobe/disks/block.h"

#include <ctype.h>

#include "hwprobe/disks/disks.h"
#include "lib/text.h"

/* sysfs counts in these, whatever the disk's own sector size. */
#define SECTOR_BYTES 512

void block_free(struct block *block)
{
	free(block->name);
	free(block->dir);
	free(block->wwn);
	free(block->serial);
	*block = (struct block){ 0 };
}

void blocks_free(struct blocks *blocks)
{
	VEC_EACH(block, &blocks->list)
		block_free(block);
	VEC_FREE(&blocks->list);
}

/* SCSI's "unit serial number" page: a header of four bytes that ends with the length, then the text. */
static char *vpd_serial(int root_fd, const char *dir)
{
	AUTO(buf_free) struct buf page = { 0 };
	if (sysfs_read(root_fd, &page, "%s/device/vpd_pg80", dir) < 0 || page.len < 4)
		return NULL;
	uint32_t header = get_u32(page.data);
	size_t len = header & 0xffff;
	return (header >> 16 & 0xff) == 0x80 && len <= page.len - 4 ? sysfs_clean(page.data + 4, len) : NULL;
}

static char *read_serial(int root_fd, const char *dir)
{
	AUTO(freep) char *serial = sysfs_text(root_fd, "%s/serial", dir); /* virtio */
	if (!serial)
		serial = sysfs_text(root_fd, "%s/device/serial", dir); /* NVMe, MMC */
	if (!serial)
		serial = vpd_serial(root_fd, dir);
	return serial && !id_is_placeholder(serial) ? TAKE(serial) : NULL;
}

static char *read_wwn(int root_fd, const char *dir)
{
	AUTO(freep) char *wwid = sysfs_text(root_fd, "%s/wwid", dir); /* NVMe */
	if (!wwid)
		wwid = sysfs_text(root_fd, "%s/device/wwid", dir); /* SCSI, from VPD page 0x83 */

	/* The other forms, "t10." and "nvme.", only repeat the model and the serial number. */
	static const char *const world_wide[] = { "naa.", "eui.", "uuid." };
	for (size_t i = 0; wwid && i < ARRAY_SIZE(world_wide); i++) {
		const char *digits = text_after(wwid, world_wide[i]);
		if (digits && !id_is_placeholder(digits))
			return TAKE(wwid);
	}
	return NULL;
}

int block_read(int root_fd, const char *dir, const char *name, struct block *ret, struct err *err)
{
	*ret = (struct block){ .name = xstrdup(name), .dir = xstrdup(dir) };
	int64_t sectors = sysfs_number(root_fd, "%s/size", dir);
	if (sectors < 0 || sectors > INT64_MAX / SECTOR_BYTES)
		return err_set(err, -EIO, "cannot read the size of %s from /%s/size", name, dir);
	ret->size_bytes = sectors * SECTOR_BYTES;
	ret->read_only = sysfs_number(root_fd, "%s/ro", dir) > 0;
	ret->serial = read_serial(root_fd, dir);
	ret->wwn = read_wwn(root_fd, dir);
	return 0;
}

/* Names what to leave out, so that a kind of disk that we have never heard of still counts. */
static bool is_disk(int root_fd, const char *dir, const char *name)
{
	static const char *const others[] = { "loop", "ram", "zram", "dm-", "md", "sr", "fd" };
	for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
		const char *rest = text_after(name, others[i]);
		if (rest && (isdigit((unsigned char)*rest) || *rest == '_'))
			return false;
	}
	/* A hidden device is one path to an NVMe namespace, which is listed under its own name too. */
	return !sysfs_exists(root_fd, "%s/partition", dir) && sysfs_number(root_fd, "%s/hidden", dir) <= 0;
}

int blocks_list(int root_fd, struct blocks *out, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	/* A running kernel has both folders, a copy often only one. */
	const char *top = sysfs_exists(root_fd, "sys/class/block") ? "sys/class/block" : "sys/block";
	int result = sysfs_list(root_fd, &names, err, "%s", top);
	VEC_EACH(name, &names.list) {
		AUTO(freep) char *dir = xasprintf("%s/%s", top, *name);
		if (!is_disk(root_fd, dir, *name))
			continue;
		struct block block;
		int r = block_read(root_fd, dir, *name, &block, err);
		if (r < 0)
			result = r;
		if (r < 0 || block.size_bytes == 0)
			block_free(&block);
		else
			VEC_PUSH(&out->list, block);
	}
	return result;
}

char *block_device_path(const char *name)
{
	char *path = xasprintf("/dev/%s", name);
	/* sysfs writes cciss/c0d0 as cciss!c0d0. */
	for (char *mark = path; (mark = strchr(mark, '!'));)
		*mark = '/';
	return path;
}
