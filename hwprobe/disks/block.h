/*
 * block.h - which disks there are and who they are, from sysfs.
 *
 * The report and the installer's checks both go through here, so they cannot disagree about a disk.
 */
#pragma once

#include <sys/types.h>

#include "hwprobe/disk.h"
#include "hwprobe/sysfs.h"
#include "lib/json.h"

struct block {
	char *name;         /* "sda" */
	char *dir;          /* "sys/class/block/sda" */
	char *wwn, *serial; /* NULL if it has none */
	int64_t size_bytes;
	bool read_only;
};

/* Zero it to start. */
struct blocks {
	VEC(struct block) list;
};

void block_free(struct block *block);
void blocks_free(struct blocks *blocks);

/* Reads the device whose sysfs folder is @dir. @ret needs block_free() even after a failure. */
int block_read(int root_fd, const char *dir, const char *name, struct block *ret, struct err *err);

/* Lists whole disks that are not empty drives. After a failure @out has those that could be read. */
int blocks_list(int root_fd, struct blocks *out, struct err *err);

/* The path of a disk's device file. The caller frees it. */
NONNULL_RESULT char *block_device_path(const char *name);

/*
 * disk_check_blank(), with a phrase in @err and not a sentence: "an ext4 signature", "cannot be read: ...".
 * @signatures, an empty array, gets libblkid's name for each one.
 */
int block_contents(int fd, json_t *signatures, struct err *err);

/* The steps of disk_open_exclusive() before and after the open, with its error codes. */
int disk_find(int root_fd, const struct disk_id *id, char **ret_name, struct err *err);
int disk_confirm(int root_fd, const struct disk_id *id, dev_t number, int64_t size_bytes, struct err *err);
