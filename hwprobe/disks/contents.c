/* What is on each disk. "blank" stays null unless a read proves it one way or the other. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "hwprobe/disks/disks.h"
#include "lib/text.h"
#include "lib/units.h"

/* Long enough for a disk to spin up. */
#define LIMIT_MS (40 * SECOND_MS)

/* The name may have passed to another disk since the listing, so the open device is asked who it is. */
static bool is_same_disk(int root_fd, const json_t *disk, const char *name, int fd)
{
	struct stat st;
	if (fstat(fd, &st) < 0 || !S_ISBLK(st.st_mode))
		return false;
	AUTO(freep) char *dir = xasprintf("sys/class/block/%s", name);
	AUTO(freep) char *expected = sysfs_text(root_fd, "%s/dev", dir);
	AUTO(freep) char *opened = xasprintf("%u:%u", major(st.st_rdev), minor(st.st_rdev));
	AUTO(block_free) struct block block = { 0 };
	return streq(expected, opened) && block_read(root_fd, dir, name, &block, NULL) == 0 &&
	       block.size_bytes == js_int(disk, "size_bytes") && streq(block.wwn, js_str(disk, "wwn")) &&
	       streq(block.serial, js_str(disk, "serial"));
}

int disk_open_listed(int root_fd, const json_t *disk, const char *name, struct err *phrase)
{
	AUTO(freep) char *path = block_device_path(name);
	AUTO(closep) int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC | O_NOCTTY);
	if (fd < 0)
		return err_sys(phrase, "cannot be read");
	if (!is_same_disk(root_fd, disk, name, fd))
		return err_set(phrase, -ESTALE, "cannot be read: %s is some other file", path);
	return take_fd(&fd);
}

static int read_path(int root_fd, json_t *disk, const char *name, struct err *phrase)
{
	AUTO(closep) int fd = disk_open_listed(root_fd, disk, name, phrase);
	if (fd < 0)
		return fd;
	AUTO_JSON *signatures = json_array();
	int r = block_contents(fd, signatures, phrase);
	if (r == 0 || r == -EEXIST)
		json_object_set(disk, "signatures", signatures);
	return r;
}

/* Every path must show a blank disk, in case they lead to two disks that claim one identity. */
static int read_contents(const struct probe *probe, json_t *disk, UNUSED struct err *err)
{
	struct err phrase = { "cannot be read: it has no device" };
	int r = -ENODEV, failure = 0;
	size_t i;
	const json_t *path;
	json_array_foreach(json_object_get(disk, "paths"), i, path) {
		struct err finding;
		r = read_path(probe->root_fd, disk, json_string_value(path), &finding);
		if (r < 0) {
			failure = r;
			phrase = finding;
		}
		if (r == -EEXIST)
			break;
	}
	bool blank = r == 0 && failure == 0;
	json_object_set_new(disk, "blank", blank || r == -EEXIST ? json_boolean(blank) : json_null());
	js_set_text(disk, "contents", blank ? NULL : phrase.text);
	return 0;
}

int probe_contents(struct probe *probe, struct err *err)
{
	return disks_ask_each(probe, read_contents, LIMIT_MS, err);
}
