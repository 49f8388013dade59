#include <ctype.h>
#include <linux/fs.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "bmc-agent/install/installer.h"
#include "lib/file.h"
#include "lib/units.h"

#define APPEAR_LIMIT_MS (30 * SECOND_MS)

char *disk_partition_path(const char *name, int number)
{
	return xasprintf("/dev/%s%s%d", name, isdigit((unsigned char)name[strlen(name) - 1]) ? "p" : "",
			 number);
}

/* Partition tables, and the signatures of RAID sets and volume managers, sit at one end or the other. */
static int zero_ends(int fd, const char *path, struct err *err)
{
	AUTO(freep) char *zeros = xcalloc(1, MIB);
	if (lseek(fd, 0, SEEK_SET) < 0 || fd_write_all(fd, zeros, MIB) < 0 || lseek(fd, -MIB, SEEK_END) < 0 ||
	    fd_write_all(fd, zeros, MIB) < 0 || fsync(fd) < 0)
		return err_sys(err, "cannot write to %s", path);
	return 0;
}

int disk_partition(int fd, const char *name, struct err *err)
{
	AUTO(freep) char *path = xasprintf("/dev/%s", name);
	AUTO(freep) char *root = disk_partition_path(name, PARTITION_ROOT);
	int r = zero_ends(fd, path, err);
	r = r < 0 ? r : tools_run((const char *[]){ "/install/partition", path, NULL }, err);
	if (r < 0)
		return r;
	if (fsync(fd) < 0 || ioctl(fd, BLKRRPART) < 0)
		return err_sys(err, "the kernel cannot read the new partition table of %s", path);
	for (int64_t deadline = clock_monotonic_ms() + APPEAR_LIMIT_MS; access(root, F_OK) < 0;
	     poll(NULL, 0, 50))
		if (clock_monotonic_ms() > deadline)
			return err_sys(err, "the new partition %s did not appear", root);
	return 0;
}
