#include "hwprobe/sysfs.h"

#include <limits.h>
#include <sys/stat.h>

#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

/* The largest file read is the SMBIOS table. */
#define MAX_FILE_BYTES (4 * MIB)

#define FORMAT_PATH(fmt)                                                                                     \
	({                                                                                                   \
		va_list ap;                                                                                  \
		va_start(ap, fmt);                                                                           \
		char *formatted = xvasprintf(fmt, ap);                                                       \
		va_end(ap);                                                                                  \
		formatted;                                                                                   \
	})

static int read_regular(int root_fd, const char *path, struct buf *out)
{
	/* Looked at first, because merely opening a device can act on it. */
	AUTO(closep) int handle = file_open_in_root(root_fd, path, O_PATH, 0);
	if (handle < 0)
		return handle;
	struct stat st;
	if (fstat(handle, &st) < 0)
		return negative_errno();
	if (!S_ISREG(st.st_mode))
		return -EINVAL;
	AUTO(closep) int fd = file_open_in_root(root_fd, path, O_RDONLY | O_NONBLOCK | O_NOCTTY, 0);
	return fd < 0 ? fd : fd_read_all(fd, MAX_FILE_BYTES, out);
}

static char *read_text(int root_fd, const char *path)
{
	AUTO(buf_free) struct buf bytes = { 0 };
	return read_regular(root_fd, path, &bytes) < 0 ? NULL : sysfs_clean(buf_str(&bytes), bytes.len);
}

char *sysfs_clean(const char *bytes, size_t len)
{
	AUTO(freep) char *copy = xmemdup(bytes, len);
	const char *text = text_trim(copy);
	return *text ? text_printable(text, strlen(text)) : NULL;
}

int sysfs_read(int root_fd, struct buf *out, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	return read_regular(root_fd, path, out);
}

char *sysfs_text(int root_fd, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	return read_text(root_fd, path);
}

int64_t sysfs_number(int root_fd, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	AUTO(freep) char *text = read_text(root_fd, path);
	int64_t value;
	return text && parse_int(text, 0, INT64_MAX, &value, NULL) >= 0 ? value : -1;
}

char *sysfs_link_name(int root_fd, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	AUTO(closep) int fd = file_open_in_root(root_fd, path, O_PATH | O_NOFOLLOW, 0);
	char target[PATH_MAX];
	ssize_t len = fd < 0 ? -1 : readlinkat(fd, "", target, sizeof(target) - 1);
	if (len < 0)
		return NULL;
	target[len] = '\0';
	const char *name = basename(target);
	return sysfs_clean(name, strlen(name));
}

bool sysfs_exists(int root_fd, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	AUTO(closep) int fd = file_open_in_root(root_fd, path, O_PATH | O_NOFOLLOW, 0);
	return fd >= 0;
}

void names_free(struct names *names)
{
	VEC_EACH(name, &names->list)
		free(*name);
	VEC_FREE(&names->list);
}

static int compare_names(const void *a, const void *b)
{
	return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int read_names(DIR *dir, struct names *out)
{
	for (;;) {
		errno = 0;
		const struct dirent *entry = readdir(dir);
		if (!entry)
			return -errno;
		if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
			VEC_PUSH(&out->list, xstrdup(entry->d_name));
	}
}

int sysfs_list(int root_fd, struct names *out, struct err *err, const char *fmt, ...)
{
	AUTO(freep) char *path = FORMAT_PATH(fmt);
	AUTO(closep) int fd = file_open_in_root(root_fd, path, O_RDONLY | O_DIRECTORY, 0);
	if (fd < 0)
		return err_set(err, fd, "cannot list /%s: %s", path, strerror(-fd));
	AUTO(closedirp) DIR *dir = fdopendir(fd);
	if (!dir)
		return err_sys(err, "cannot list /%s", path);
	take_fd(&fd);
	int r = read_names(dir, out);
	if (r < 0)
		return err_set(err, r, "cannot list /%s: %s", path, strerror(-r));
	if (out->list.count)
		qsort(out->list.items, out->list.count, sizeof(char *), compare_names);
	return 0;
}
