/* Compares the tree with the image. Times and sizes prove nothing, so every file is read. */
#include <sys/sysmacros.h>

#include "image/sync-tree.h"
#include "lib/text.h"

static bool is_local(const struct sync *sync, const char *path)
{
	return sync->is_local && sync->is_local(sync->context, path);
}

static int order_changes(const void *a, const void *b)
{
	return manifest_path_order(((const struct sync_change *)b)->path,
				   ((const struct sync_change *)a)->path);
}

/* Whether the first @removals changes leave the directory empty. */
static bool will_be_empty(const struct sync *sync, size_t removals, const char *path, const struct spot *spot)
{
	int fd = spot_open(spot, NULL);
	AUTO(closedirp) DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	for (struct dirent *item; dir && (item = readdir(dir));) {
		AUTO(freep) char *child = xasprintf("%s/%s", path, item->d_name);
		if (!streq(item->d_name, ".") && !streq(item->d_name, "..") &&
		    !(removals && bsearch(&(struct sync_change){ .path = child }, sync->changes.items,
					  removals, sizeof(struct sync_change), order_changes)))
			return false;
	}
	return dir;
}

static bool is_wanted(const struct sync *sync, const char *path)
{
	return (sync->image && manifest_find(sync->image, path)) || sync_files_find(sync->files, path);
}

static int plan_removal(struct sync *sync, const struct sync_change *old, struct err *err)
{
	size_t count = sync->changes.count;
	if (count && streq(sync->changes.items[count - 1].path, old->path))
		return 0;
	SPOT(spot);
	int r = spot_find(sync->root_fd, old->path, &spot, err);
	if (r < 0 || !spot.st.st_mode)
		return r == -ENOENT || r == -EXDEV ? 0 : r;
	bool was_directory = old->entry && old->entry->kind == ENTRY_DIRECTORY;
	if (S_ISDIR(spot.st.st_mode) ? was_directory && will_be_empty(sync, count, old->path, &spot)
				     : !was_directory)
		VEC_PUSH(&sync->changes, (struct sync_change){ IMAGE_REMOVED, .path = old->path });
	return 0;
}

static int plan_removals(struct sync *sync, struct err *err)
{
	VEC(struct sync_change) gone = { 0 };
	VEC_EACH(image, &sync->earlier)
		VEC_EACH(entry, &(*image)->entries)
			if (!is_wanted(sync, entry->path) && !is_local(sync, entry->path))
				VEC_PUSH(&gone, (struct sync_change){ .path = entry->path, .entry = entry });
	VEC_EACH(path, &sync->dropped)
		if (!is_wanted(sync, *path))
			VEC_PUSH(&gone, (struct sync_change){ .path = *path });
	if (gone.items)
		qsort(gone.items, gone.count, sizeof(*gone.items), order_changes);
	int r = 0;
	VEC_EACH(old, &gone)
		r = r < 0 ? r : sync_blame(old->path, plan_removal(sync, old, err), err);
	VEC_FREE(&gone);
	return r;
}

static bool has_xattr(struct span rest, struct xattr wanted)
{
	for (struct xattr xattr; xattr_next(&rest, &xattr);)
		if (streq(xattr.name, wanted.name))
			return xattr.value.len == wanted.value.len &&
			       memcmp(xattr.value.data, wanted.value.data, xattr.value.len) == 0;
	return false;
}

static bool same_attributes(const struct spot *spot, const struct image_entry *entry)
{
	AUTO(buf_free) struct buf found = { 0 };
	if (spot->st.st_uid != entry->uid || spot->st.st_gid != entry->gid ||
	    (entry->kind != ENTRY_SYMLINK && (spot->st.st_mode & 07777) != entry->mode) ||
	    attrs_read_xattrs((struct inode){ spot->parent_fd, spot->name }, &found, NULL) < 0)
		return false;
	struct xattr xattr;
	for (struct span rest = entry->xattrs; xattr_next(&rest, &xattr);)
		if (!has_xattr(buf_span(&found), xattr))
			return false;
	for (struct span rest = buf_span(&found); xattr_next(&rest, &xattr);)
		if (!xattr_is_automatic(xattr.name) && !has_xattr(entry->xattrs, xattr))
			return false;
	return true;
}

static bool only_zeros(const struct sync *sync, int fd, uint64_t from, uint64_t to)
{
	for (off_t at = (off_t)from; (uint64_t)at < to; at += CHUNK_BYTES) {
		at = lseek(fd, at, SEEK_DATA);
		if (at < 0 || (uint64_t)at >= to)
			return at >= 0 || errno == ENXIO;
		size_t len = part_len(to, at, CHUNK_BYTES);
		if (pread(fd, sync->chunk, len, at) != (ssize_t)len || !all_zero(sync->chunk, len))
			return false;
	}
	return true;
}

/* Notes the frames that the file lacks. One that cannot be read lacks all, and so is replaced. */
static bool same_file(struct sync *sync, const struct spot *spot, const struct image_entry *entry)
{
	AUTO(closep) int fd = S_ISREG(spot->st.st_mode) ? spot_open(spot, NULL) : -1;
	bool same = fd >= 0 && (uint64_t)spot->st.st_size == entry->file.size;
	uint64_t checked = 0;
	for (uint32_t i = 0; i < entry->file.piece_count; i++) {
		const struct piece *piece = &sync->image->pieces.items[entry->file.first_piece + i];
		bool there = chunk_is_there(sync, fd, piece);
		sync->frames_wanted[piece->frame] |= !there;
		same = same && there && only_zeros(sync, fd, checked, piece->chunk * CHUNK_BYTES);
		checked = (piece->chunk + (uint64_t)1) * CHUNK_BYTES;
	}
	same = same && only_zeros(sync, fd, checked, entry->file.size);
	/* Python's compiled files count only while their source has the time that they record. */
	if (same && !sync->read_only && spot->st.st_mtim.tv_sec != entry->mtime.tv_sec)
		futimens(fd, (struct timespec[]){ { .tv_nsec = UTIME_OMIT }, entry->mtime });
	return same;
}

static bool same_content(struct sync *sync, const struct spot *spot, const struct image_entry *entry)
{
	mode_t mode = spot->st.st_mode;
	switch (entry->kind) {
	case ENTRY_FILE:
		return same_file(sync, spot, entry);
	case ENTRY_DIRECTORY:
		return S_ISDIR(mode);
	case ENTRY_FIFO:
		return S_ISFIFO(mode);
	case ENTRY_SYMLINK:
		return readlinkat(spot->parent_fd, spot->name, sync->chunk, CHUNK_BYTES) ==
			       (ssize_t)strlen(entry->symlink) &&
		       memcmp(sync->chunk, entry->symlink, strlen(entry->symlink)) == 0;
	default:
		return (entry->kind == ENTRY_CHAR_DEVICE ? S_ISCHR(mode) : S_ISBLK(mode)) &&
		       spot->st.st_rdev == makedev(entry->device.major, entry->device.minor);
	}
}

static bool is_right(struct sync *sync, const struct spot *spot, const struct image_entry *entry)
{
	const struct image_entry *original = entry_original(sync->image, entry);
	if (!entry_is_linked(sync, entry))
		return same_content(sync, spot, original) && same_attributes(spot, original);
	SPOT(other);
	return sync->entry_states[entry->original] == STATE_RIGHT && spot->st.st_mode &&
	       spot_find(sync->root_fd, original->path, &other, NULL) == 0 &&
	       other.st.st_ino == spot->st.st_ino;
}

static int plan_change(struct sync *sync, size_t removals, struct sync_change change, const struct spot *spot,
		       struct err *err)
{
	if (!sync->read_only && S_ISDIR(spot->st.st_mode) && !change_is_in_place(&change, spot) &&
	    !will_be_empty(sync, removals, change.path, spot))
		return err_set(err, -ENOTEMPTY,
			       "it is to be no folder, but has files in it that are not the image's; move "
			       "them away");
	change.how = spot->st.st_mode ? IMAGE_CHANGED : IMAGE_ADDED;
	VEC_PUSH(&sync->changes, change);
	return 0;
}

/* Returns an enum entry_state. */
static int plan_entry(struct sync *sync, size_t removals, const struct image_entry *entry, struct err *err)
{
	bool directory = entry->kind == ENTRY_DIRECTORY, local = is_local(sync, entry->path);
	if (sync->entry_states[entry->parent] == STATE_FENCED || streq(entry->path, SYNC_STAGE))
		return STATE_FENCED;
	if (!directory && (local || sync_files_find(sync->files, entry->path)))
		return STATE_LEFT;
	SPOT(spot);
	int r = spot_find(sync->root_fd, entry->path, &spot, err);
	if (r < 0 && r != -ENOENT)
		return r == -EXDEV ? STATE_FENCED : r;
	if (local && spot.st.st_mode)
		return S_ISDIR(spot.st.st_mode) ? STATE_LEFT : STATE_FENCED;
	if (is_right(sync, &spot, entry))
		return STATE_RIGHT;
	r = plan_change(sync, removals, (struct sync_change){ .path = entry->path, .entry = entry }, &spot,
			err);
	return r < 0 ? r : STATE_WRONG;
}

static int plan_file(struct sync *sync, size_t removals, const struct sync_file *file, struct err *err)
{
	SPOT(spot);
	int r = spot_find(sync->root_fd, file->path, &spot, err);
	if (r < 0 && r != -ENOENT)
		return r == -EXDEV ? 0 : r;
	AUTO(closep) int fd = S_ISREG(spot.st.st_mode) ? spot_open(&spot, NULL) : -1;
	AUTO(buf_free) struct buf found = { 0 };
	if (fd >= 0 && fd_read_all(fd, file->content.len, &found) == 0 && found.len == file->content.len &&
	    memcmp(buf_str(&found), buf_str(&file->content), found.len) == 0 &&
	    same_attributes(&spot,
			    &(struct image_entry){ .mode = file->mode, .uid = file->uid, .gid = file->gid }))
		return 0;
	return plan_change(sync, removals, (struct sync_change){ .path = file->path, .file = file }, &spot,
			   err);
}

int sync_plan(struct sync *sync, struct err *err)
{
	const struct image *image = sync->image;
	sync->chunk = xrealloc(NULL, CHUNK_BYTES);
	int r = plan_removals(sync, err);
	size_t removals = sync->changes.count;
	if (image) {
		sync->entry_states = xcalloc(image->entries.count, sizeof(*sync->entry_states));
		sync->frames_wanted = xcalloc(image->frames.count, sizeof(*sync->frames_wanted));
		for (size_t i = 0; i < image->entries.count && r >= 0; i++) {
			const struct image_entry *entry = &image->entries.items[i];
			r = sync_blame(entry->path, plan_entry(sync, removals, entry, err), err);
			sync->entry_states[i] = r;
		}
	}
	VEC_EACH(file, sync->files)
		r = r < 0 ? r : sync_blame(file->path, plan_file(sync, removals, file, err), err);
	return r < 0 ? r : 0;
}
