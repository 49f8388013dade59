#include "lib/file.h"

#include <libgen.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

int fd_write_all(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = write(fd, (const char *)data + done, len - done);
		if (n < 0 && errno != EINTR)
			return negative_errno();
		done += n > 0 ? n : 0;
	}
	return 0;
}

int fd_read_exact(int fd, void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = read(fd, (char *)data + done, len - done);
		if (n == 0)
			return -ENODATA;
		if (n < 0 && errno != EINTR)
			return negative_errno();
		done += n > 0 ? n : 0;
	}
	return 0;
}

int fd_read_all(int fd, size_t max, struct buf *out)
{
	char chunk[16384];
	for (size_t total = 0;;) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (n < 0)
			return negative_errno();
		if ((total += n) > max)
			return -EFBIG;
		buf_add(out, chunk, n);
		if (n == 0)
			return 0;
	}
}

static int read_path(int dir_fd, const char *path, mode_t forbidden, size_t max, struct buf *out,
		     struct err *err)
{
	AUTO(closep) int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return err_sys(err, "cannot open %s", path);
	if (st.st_mode & forbidden)
		return err_set(err, -EPERM,
			       "%s holds a secret but others may use it (mode %04o); chmod it to 600", path,
			       st.st_mode & 07777);
	int r = fd_read_all(fd, max, out);
	if (r == -EFBIG)
		return err_set(err, r, "%s is larger than the limit of %zu bytes", path, max);
	return r < 0 ? err_set(err, r, "cannot read %s: %s", path, strerror(-r)) : 0;
}

int file_read(int dir_fd, const char *path, size_t max, struct buf *out, struct err *err)
{
	return read_path(dir_fd, path, 0, max, out, err);
}

int file_read_secret(int dir_fd, const char *path, size_t max, struct buf *out, struct err *err)
{
	return read_path(dir_fd, path, 077, max, out, err);
}

static int sync_parent(int dir_fd, const char *path)
{
	AUTO(freep) char *copy = xstrdup(path);
	AUTO(closep) int fd = openat(dir_fd, dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -1 : fsync(fd);
}

int file_replace(int dir_fd, const char *path, struct span data, mode_t mode, enum file_sync sync,
		 struct err *err)
{
	AUTO(freep) char *temp = xasprintf("%s.%d.new", path, gettid());
	unlinkat(dir_fd, temp, 0);
	AUTO(closep) int fd = openat(dir_fd, temp, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return err_sys(err, "cannot write %s", path);
	bool durable = sync == FILE_DURABLE;
	if (fd_write_all(fd, data.data, data.len) < 0 || fchmod(fd, mode) < 0 || (durable && fsync(fd) < 0) ||
	    renameat(dir_fd, temp, dir_fd, path) < 0 || (durable && sync_parent(dir_fd, path) < 0)) {
		int r = err_sys(err, "cannot write %s", path);
		unlinkat(dir_fd, temp, 0);
		return r;
	}
	return 0;
}

static int make_dir(const char *path, mode_t mode, struct err *err)
{
	if (mkdir(path, mode) < 0 ? errno != EEXIST : chmod(path, mode) < 0)
		return err_sys(err, "cannot make the folder %s", path);
	return 0;
}

int file_make_dirs(const char *path, mode_t mode, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(path);
	for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
		*slash = '\0';
		int r = make_dir(copy, 0755, err);
		if (r < 0)
			return r;
		*slash = '/';
	}
	return make_dir(path, mode, err);
}

int file_open_in_root(int root_fd, const char *path, int flags, mode_t mode)
{
	struct open_how how = {
		.flags = (unsigned)flags | O_CLOEXEC,
		.mode = flags & O_CREAT ? mode : 0,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};
	long fd;
	/* EAGAIN means that a rename or mount elsewhere on the machine raced with a ".." in the path. */
	for (int tries = 0; tries < 16; tries++)
		if ((fd = syscall(SYS_openat2, root_fd, path, &how, sizeof(how))) >= 0 || errno != EAGAIN)
			break;
	return fd < 0 ? negative_errno() : (int)fd;
}
