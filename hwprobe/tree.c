/*
 * hwloc and libpci open files by path and follow links wherever they lead. A copied tree is therefore
 * checked before either sees it.
 */
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "hwprobe/probe.h"
#include "lib/file.h"

static bool stays_inside(int root_fd, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_BENEATH };
	/* EAGAIN means that a rename or mount elsewhere on the machine raced with a ".." in the path. */
	for (int tries = 0; tries < 16; tries++) {
		AUTO(closep) int fd = (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN)
			return fd >= 0 || errno == ENOENT || errno == ENOTDIR;
	}
	return false;
}

/* Adds what a folder holds to @pending. */
static int check_entry(int root_fd, const char *path, struct names *pending, struct err *err)
{
	struct stat st;
	if (fstatat(root_fd, path, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return err_sys(err, "cannot check %s", path);
	if (S_ISREG(st.st_mode))
		return 0;
	if (S_ISLNK(st.st_mode))
		return stays_inside(root_fd, path)
			       ? 0
			       : err_set(err, -EXDEV, "the link %s leads out of the copy", path);
	if (!S_ISDIR(st.st_mode))
		return err_set(err, -EINVAL, "%s is not a file, folder or link", path);

	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(root_fd, &names, err, "%s", path);
	VEC_EACH(name, &names.list)
		VEC_PUSH(&pending->list, xasprintf("%s/%s", path, *name));
	return r;
}

int tree_check(int root_fd, struct err *err)
{
	AUTO(names_free) struct names pending = { 0 };
	VEC_PUSH(&pending.list, xstrdup("."));
	while (pending.list.count) {
		AUTO(freep) char *path = pending.list.items[--pending.list.count];
		int r = check_entry(root_fd, path, &pending, err);
		if (r < 0)
			return r;
	}
	return 0;
}
