/* Opens the disk that an install order names, and no other. */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "hwprobe/disks/block.h"
#include "lib/text.h"

static bool given(const char *s)
{
	return s && *s;
}

static bool matches(const struct block *block, const struct disk_id *id)
{
	return (given(id->wwn) || given(id->serial)) && (!given(id->wwn) || streq(id->wwn, block->wwn)) &&
	       (!given(id->serial) || streq(id->serial, block->serial)) &&
	       (!id->size_bytes || id->size_bytes == block->size_bytes);
}

static char *describe(const struct disk_id *id)
{
	struct buf text = { 0 };
	if (given(id->wwn))
		buf_printf(&text, "WWN %s", id->wwn);
	if (given(id->serial))
		buf_printf(&text, "%sserial number %s", text.len ? ", " : "", id->serial);
	if (id->size_bytes)
		buf_printf(&text, ", %" PRId64 " bytes", id->size_bytes);
	return buf_take(&text);
}

int disk_find(int root_fd, const struct disk_id *id, char **ret_name, struct err *err)
{
	if (!given(id->wwn) && !given(id->serial))
		return err_set(err, -EINVAL, "a disk must be named by its WWN or serial number");
	AUTO(blocks_free) struct blocks blocks = { 0 };
	int r = blocks_list(root_fd, &blocks, err);
	if (r < 0)
		return r;

	AUTO(freep) char *wanted = describe(id);
	const struct block *found = NULL;
	VEC_EACH(block, &blocks.list) {
		if (!matches(block, id))
			continue;
		if (found)
			return err_set(err, -ENOTUNIQ, "both %s and %s have %s", found->name, block->name,
				       wanted);
		found = block;
	}
	if (!found)
		return err_set(err, -ENODEV, "no disk has %s", wanted);
	if (found->read_only)
		return err_set(err, -EROFS, "%s (%s) is read-only", found->name, wanted);
	*ret_name = xstrdup(found->name);
	return 0;
}

int disk_confirm(int root_fd, const struct disk_id *id, dev_t number, int64_t size_bytes, struct err *err)
{
	AUTO(freep) char *name = xasprintf("%u:%u", major(number), minor(number));
	AUTO(freep) char *dir = xasprintf("sys/dev/block/%s", name);
	AUTO(freep) char *wanted = describe(id);
	AUTO(block_free) struct block block = { 0 };
	if (block_read(root_fd, dir, name, &block, NULL) < 0 || sysfs_exists(root_fd, "%s/partition", dir) ||
	    !matches(&block, id) || block.size_bytes != size_bytes)
		return err_set(err, -ESTALE, "device %s is not the disk with %s", name, wanted);
	if (block.read_only)
		return err_set(err, -EROFS, "device %s (%s) is read-only", name, wanted);
	return 0;
}

/* Names are reused when disks come and go, but a device number is not while the device is open. */
static int confirm_open(int root_fd, const struct disk_id *id, int fd, struct err *err)
{
	struct stat st;
	uint64_t size_bytes;
	if (fstat(fd, &st) < 0 || !S_ISBLK(st.st_mode))
		return err_set(err, -ESTALE, "not a block device");
	if (ioctl(fd, BLKGETSIZE64, &size_bytes) < 0)
		return err_sys(err, "cannot read its size");
	return disk_confirm(root_fd, id, st.st_rdev, (int64_t)size_bytes, err);
}

int disk_open_exclusive(const struct disk_id *id, char **ret_name, struct err *err)
{
	AUTO(closep) int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root_fd < 0)
		return err_sys(err, "cannot open /");
	AUTO(freep) char *name = NULL;
	int r = disk_find(root_fd, id, &name, err);
	if (r < 0)
		return r;

	AUTO(freep) char *path = block_device_path(name);
	AUTO(closep) int fd = open(path, O_RDWR | O_EXCL | O_CLOEXEC | O_NOCTTY);
	if (fd < 0 && errno == EBUSY)
		return err_set(err, -EBUSY,
			       "%s is in use: mounted, part of an array or volume, or held by a program",
			       path);
	if (fd < 0)
		return err_sys(err, "cannot open %s", path);
	r = confirm_open(root_fd, id, fd, err);
	if (r < 0)
		return err_prefix(err, r, "%s", path);
	*ret_name = TAKE(name);
	return take_fd(&fd);
}
