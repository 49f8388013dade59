/*
 * sysfs.h - reads from a machine's /sys and /proc, or from a copy of them.
 *
 * Each function takes the machine's root folder and a path as a printf format. No link leads outside that
 * folder, and no device or pipe is opened.
 */
#pragma once

#include "lib/buf.h"
#include "lib/err.h"

/* Appends the file's bytes. Returns 0 or a negative errno. */
int sysfs_read(int root_fd, struct buf *out, const char *fmt, ...) PRINTF(3, 4);

/* The file as sysfs_clean() leaves it; NULL if it cannot be read. */
char *sysfs_text(int root_fd, const char *fmt, ...) PRINTF(2, 3);

/* The file as a decimal number, or -1. */
int64_t sysfs_number(int root_fd, const char *fmt, ...) PRINTF(2, 3);

/* The last part of a link's target, which need not exist; NULL if there is no link. The caller frees it. */
char *sysfs_link_name(int root_fd, const char *fmt, ...) PRINTF(2, 3);

bool sysfs_exists(int root_fd, const char *fmt, ...) PRINTF(2, 3);

/* Zero it to start. */
struct names {
	VEC(char *) list;
};

void names_free(struct names *names);

/* Lists a folder, with sda2 before sda10. Returns 0 or a negative errno. */
int sysfs_list(int root_fd, struct names *out, struct err *err, const char *fmt, ...) PRINTF(4, 5);

/* Firmware's bytes, up to a NUL, as trimmed and printable text; NULL if none is left. The caller frees it. */
char *sysfs_clean(const char *bytes, size_t len);
