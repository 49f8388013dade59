/*
 * shelf.h - the head node's folder of objects. Commands write it themselves, so its loop never waits for a
 * disk.
 *
 * A new image is made in a work folder. Its objects move onto the shelf only once it is known to be good,
 * under a shared lock that lasts until the head node has stored the version. Pruning needs the lock for
 * itself. A work folder is locked while its command lives, and is anyone's to remove after that.
 */
#pragma once

#include <sys/file.h>

#include "cli/admin/admin.h"
#include "image/image.h"

struct shelf {
	char *folder;
	char *work, *staged; /* the work folder, and the new objects' within it */
	int fd, work_fd;
};

#define SHELF_CLOSED                                                                                         \
	{                                                                                                    \
		.fd = -1, .work_fd = -1                                                                      \
	}

int shelf_open(struct shelf *shelf, struct err *err);
void shelf_close(struct shelf *shelf); /* removes its work folder */
int shelf_lock(const struct shelf *shelf, int operation, struct err *err);

/* Opens the shelf with a work folder, unless @name is one that no image can have. */
int shelf_begin(struct shelf *shelf, const char *name, struct err *err);
/* Needs the exclusive lock. */
void shelf_remove_abandoned(const struct shelf *shelf);

/* Opens the version that @reference names. Needs a lock. @ret_row may be NULL. */
int shelf_fetch(const struct shelf *shelf, const char *reference, json_t **ret_row, struct image **ret_image,
		struct err *err);

struct addition {
	const char *name, *source; /* the second is for errors */
	const char *note;          /* unless the invocation has one */
	const struct image *unless_like;
	int64_t replaces;
	char id[HASH_HEX_SIZE];
};

/* Makes the staged image a version, and prints that. Returns the exit status. */
int shelf_add(const struct shelf *shelf, const struct addition *addition, const struct invocation *in,
	      struct err *err);

/* How many paths differ. */
size_t count_changes(const struct image *from, const struct image *to);
/* Appends the rows that "image.list" gives for @query, which it takes over. */
int versions_fetch(json_t *query, json_t *rows, struct err *err);
