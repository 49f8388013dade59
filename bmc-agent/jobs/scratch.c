#include "bmc-agent/jobs/scratch.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "lib/file.h"
#include "lib/text.h"

/* The job's user may have other processes here, which could refill the tree for ever through descriptors. */
#define PASSES_MAX 100000
#define DEPTH_MAX 32
/* What getdents64() takes for a name of up to four letters. */
#define DOT_ENTRY_BYTES ((ssize_t)24)
#define FLAGS_OF_NEW_FOLDER (FS_EXTENT_FL | FS_INLINE_DATA_FL)

struct removal {
	int top_fd;
	unsigned long lifted;
	bool progressed;
};

static int open_folder(int parent_fd, const char *name)
{
	return openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

int scratch_make(int parent_fd, const char *name, uid_t uid, gid_t gid, struct err *err)
{
	/* A head node that was set up afresh gives out the same ids again. */
	int r = scratch_remove(parent_fd, name, err);
	if (r < 0)
		return r;
	if (mkdirat(parent_fd, name, 0700) < 0 ||
	    fchownat(parent_fd, name, uid, gid, AT_SYMLINK_NOFOLLOW) < 0)
		return err_sys(err, "cannot make the job's temporary folder");
	return 0;
}

/* Its owner may set ACLs, attributes and flags, and the next job's files would inherit some of them. */
static bool is_marked(int fd)
{
	char names[256];
	ssize_t len = flistxattr(fd, names, sizeof(names));
	if (len < 0 && errno != ENOTSUP)
		return true;
	for (ssize_t at = 0; at < len; at += strlen(names + at) + 1)
		if (!text_after(names + at, "security."))
			return true;
	int flags = 0;
	return ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && flags & ~FLAGS_OF_NEW_FOLDER;
}

bool scratch_move_if_unused(int parent_fd, const char *from, const char *to, uid_t uid, gid_t gid)
{
	AUTO(closep) int fd = open_folder(parent_fd, from);
	struct stat st;
	/* One that has held many files stays large. */
	if (fd < 0 || fstat(fd, &st) < 0 || st.st_mode != (S_IFDIR | 0700) || st.st_uid != uid ||
	    st.st_gid != gid || st.st_size > st.st_blksize || is_marked(fd))
		return false;
	struct dirent64 entries[2];
	ssize_t len = getdents64(fd, entries, sizeof(entries));
	/* Any entry but "." and ".." would have fitted too. */
	return len == 2 * DOT_ENTRY_BYTES && renameat2(parent_fd, from, parent_fd, to, RENAME_NOREPLACE) == 0;
}

/* A mount point fails with EBUSY rather than ENOTEMPTY, so it is never entered. */
static int remove_entry(int parent_fd, const char *name)
{
	if (unlinkat(parent_fd, name, 0) == 0 ||
	    (errno == EISDIR && unlinkat(parent_fd, name, AT_REMOVEDIR) == 0))
		return 0;
	return errno == EEXIST ? -ENOTEMPTY : negative_errno();
}

/* Moving what lies too deep up to the top bounds the descriptors and the stack. */
static bool lift(struct removal *removal, int parent_fd, const char *name)
{
	for (;;) {
		char fresh[32];
		snprintf(fresh, sizeof(fresh), "deep%lu", removal->lifted++);
		if (renameat(parent_fd, name, removal->top_fd, fresh) == 0)
			return true;
		if (errno != ENOTEMPTY && errno != EEXIST && errno != ENOTDIR)
			return false;
	}
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void clear(struct removal *removal, int parent_fd, const char *name, int depth)
{
	int fd = open_folder(parent_fd, name);
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		if (streq(entry->d_name, ".") || streq(entry->d_name, ".."))
			continue;
		int r = remove_entry(fd, entry->d_name);
		if (r == -ENOTEMPTY && depth == DEPTH_MAX) {
			removal->progressed |= lift(removal, fd, entry->d_name);
		} else if (r == -ENOTEMPTY) {
			clear(removal, fd, entry->d_name, depth + 1);
			r = remove_entry(fd, entry->d_name);
		}
		removal->progressed |= r == 0;
	}
}

int scratch_remove(int parent_fd, const char *name, struct err *err)
{
	int r = remove_entry(parent_fd, name);
	AUTO(closep) int top_fd = r == -ENOTEMPTY ? open_folder(parent_fd, name) : -1;
	/* Shuts the user out first. */
	struct removal removal = { top_fd, .progressed = top_fd >= 0 && fchown(top_fd, geteuid(), -1) == 0 &&
							 fchmod(top_fd, 0700) == 0 };
	for (int pass = 0; r == -ENOTEMPTY && removal.progressed && pass < PASSES_MAX; pass++) {
		removal.progressed = false;
		clear(&removal, top_fd, ".", 0);
		r = remove_entry(parent_fd, name);
	}
	return r == 0 || r == -ENOENT
		       ? 0
		       : err_set(err, r, "cannot remove the temporary folder %s: %s", name, strerror(-r));
}
