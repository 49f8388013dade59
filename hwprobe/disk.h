/* disk.h - the checks that stand between an install order and a disk. Nothing here writes to one. */
#pragma once

#include "lib/err.h"

/* A disk as hwprobe_run() reported it. NULL or 0 is "not known"; one of @wwn and @serial is required. */
struct disk_id {
	const char *wwn, *serial;
	int64_t size_bytes;
};

/*
 * Finds the one disk that matches every known field, opens it O_RDWR | O_EXCL | O_CLOEXEC, and checks its
 * identity again through the descriptor's device number. Returns the descriptor, or:
 *
 *   -EINVAL    @id has neither a WWN nor a serial number
 *   -ENODEV    no disk matches
 *   -ENOTUNIQ  several do
 *   -EROFS     it is read-only
 *   -EBUSY     it is mounted or otherwise held
 *   -ESTALE    the device that opened is not the disk that matched
 *
 * or another negative errno. On success @ret_name gets the kernel's name, like "vda"; the caller frees it.
 */
int disk_open_exclusive(const struct disk_id *id, char **ret_name, struct err *err);

/*
 * Returns 0 if the block device or regular file is blank: readable, with no signature or partition table,
 * and all zero in its first and last MiB. Otherwise -EEXIST with a sentence that names what was found, or
 * another negative errno if it cannot be read. Leaves the file offset where it was.
 */
int disk_check_blank(int fd, struct err *err);
