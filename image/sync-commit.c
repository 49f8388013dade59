/* Moves what is staged into place. Removals come last, since programs may need the old files until then. */
#include <sys/xattr.h>

#include "image/sync-tree.h"
#include "lib/text.h"

/* A directory that has been given other contents since the plan simply stays. */
static int remove_path(const struct sync *sync, const char *path, struct err *err)
{
	SPOT(spot);
	int r = spot_find(sync->root_fd, path, &spot, err);
	if (r < 0)
		return r == -ENOENT || r == -EXDEV ? 0 : r;
	if (unlinkat(spot.parent_fd, spot.name, S_ISDIR(spot.st.st_mode) ? AT_REMOVEDIR : 0) < 0 &&
	    errno != ENOENT && errno != ENOTEMPTY)
		return err_sys(err, "cannot remove it");
	return 0;
}

static int remove_below(const struct sync *sync, const char *folder, struct err *err)
{
	int r = 0;
	VEC_EACH(change, &sync->changes) {
		const char *rest = change->how == IMAGE_REMOVED ? text_after(change->path, folder) : NULL;
		if (r >= 0 && rest && *rest == '/')
			r = sync_blame(change->path, remove_path(sync, change->path, err), err);
	}
	return r;
}

static int make_folders(const struct sync *sync, const char *path, struct err *err)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		AUTO(freep) char *folder = xmemdup(path, slash - path);
		SPOT(spot);
		int r = spot_find(sync->root_fd, folder, &spot, err);
		if (r < 0)
			return r;
		if (spot.st.st_mode && !S_ISDIR(spot.st.st_mode))
			return err_set(err, -ENOTDIR, "%s is not a folder on this node", folder);
		if (!spot.st.st_mode && mkdirat(spot.parent_fd, spot.name, 0755) < 0)
			return err_sys(err, "cannot make %s", folder);
	}
	return 0;
}

static int correct_directory(const struct spot *spot, const struct image_entry *entry, struct err *err)
{
	AUTO(closep) int fd = spot_open(spot, err);
	AUTO(buf_free) struct buf found = { 0 };
	int r = fd < 0 ? fd : attrs_read_xattrs((struct inode){ .fd = fd }, &found, err);
	struct xattr xattr;
	for (struct span rest = buf_span(&found); r >= 0 && xattr_next(&rest, &xattr);)
		if (!xattr_is_automatic(xattr.name) && fremovexattr(fd, xattr.name) < 0)
			r = err_sys(err, "cannot remove an extended attribute");
	return r < 0 ? r : attrs_apply((struct inode){ .fd = fd }, entry, err);
}

static int place(const struct sync *sync, int stage_fd, const struct sync_change *change, struct err *err)
{
	SPOT(spot);
	int r = change->file ? make_folders(sync, change->path, err) : 0;
	r = r < 0 ? r : spot_find(sync->root_fd, change->path, &spot, err);
	if (r < 0)
		return r;
	if (change_is_in_place(change, &spot))
		return correct_directory(&spot, change->entry, err);

	/* A rename cannot put a directory in the place of anything else, or the other way round. */
	if (S_ISDIR(spot.st.st_mode))
		r = remove_below(sync, change->path, err);
	if (r >= 0 && (S_ISDIR(spot.st.st_mode) || (change->entry && change->entry->kind == ENTRY_DIRECTORY)))
		r = remove_path(sync, change->path, err);
	if (r >= 0 && renameat(stage_fd, staged_name(sync, change->entry, change->file).s, spot.parent_fd,
			       spot.name) < 0)
		return err_sys(err, "cannot put it in place");
	return r;
}

int sync_commit(struct sync *sync, struct err *err)
{
	AUTO(closep)
	int fd = openat(sync->root_fd, &SYNC_STAGE[1], O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (fd < 0)
		return err_sys(err, "cannot open " SYNC_STAGE);
	/* One path that cannot be changed must not leave a program without its new library. */
	int first = 0;
	VEC_EACH(change, &sync->changes) {
		if (change->how == IMAGE_REMOVED)
			continue;
		struct err *why = first < 0 ? NULL : err;
		int r = sync_blame(change->path, place(sync, fd, change, why), why);
		first = first < 0 ? first : r;
	}
	first = first < 0 ? first : remove_below(sync, "", err);
	sync_discard(sync->root_fd);
	return first >= 0 && syncfs(fd) < 0 ? err_sys(err, "cannot write the changes to the disk") : first;
}
