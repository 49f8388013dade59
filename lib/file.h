/* file.h - whole files and whole writes. A @dir_fd may be AT_FDCWD. */
#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/types.h>

#include "lib/buf.h"
#include "lib/err.h"

DEFINE_CLEANUP(DIR *, closedir)

/* These return 0 or a negative errno, and carry on after signals and short transfers. */
int fd_write_all(int fd, const void *data, size_t len);
int fd_read_exact(int fd, void *data, size_t len);    /* -ENODATA at an early end */
int fd_read_all(int fd, size_t max, struct buf *out); /* appends; -EFBIG past @max bytes */

int file_read(int dir_fd, const char *path, size_t max, struct buf *out, struct err *err);

/* Like file_read(), but refuses a file that anyone other than its owner may read. */
int file_read_secret(int dir_fd, const char *path, size_t max, struct buf *out, struct err *err);

enum file_sync {
	FILE_ATOMIC,  /* readers see the old file or the new one */
	FILE_DURABLE, /* and the new one outlasts a power cut */
};

int file_replace(int dir_fd, const char *path, struct span data, mode_t mode, enum file_sync sync,
		 struct err *err);

/* Makes @path with @mode, and its missing parents with 0755, whatever the umask. */
int file_make_dirs(const char *path, mode_t mode, struct err *err);

/* Opens @path as if @root_fd were "/": no link or ".." leads outside. Returns an fd or a negative errno. */
int file_open_in_root(int root_fd, const char *path, int flags, mode_t mode);
