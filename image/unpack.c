/*
 * unpack.c - writes an image into a directory.
 *
 * Why nothing lands outside the root: every call takes a directory that is already open and one plain
 * name, and follows no symlink. The two look-ups by whole path go through file_open_in_root(). No existing
 * file is ever opened, so a hard link or a device in the target leads nowhere either.
 */
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "image/ahead.h"
#include "image/attrs.h"
#include "lib/file.h"

#define DIRECTORY_FLAGS (O_RDONLY | O_DIRECTORY | O_CLOEXEC)

enum origin {
	DIRECTORY_NEW, /* and closed to others until it is complete */
	DIRECTORY_EXISTING,
	DIRECTORY_BEHIND_SYMLINK,
};

struct directory {
	const struct image_entry *entry;
	int fd;
	enum origin origin;
};

struct unpacker {
	const struct image *image;
	struct ahead *ahead;
	int root_fd;
	VEC(struct directory) open; /* from the root down to the entry in hand */
};

static void unpacker_done(struct unpacker *u)
{
	VEC_EACH(directory, &u->open)
		close(directory->fd);
	VEC_FREE(&u->open);
	ahead_free(u->ahead);
}

static const struct directory *current(const struct unpacker *u)
{
	return &u->open.items[u->open.count - 1];
}

/* Never recursive: a directory with contents may be a mounted disk, or all of /usr. */
static int clear_name(int dir_fd, const char *name, struct err *err)
{
	if (unlinkat(dir_fd, name, 0) < 0 && (errno != EISDIR || unlinkat(dir_fd, name, AT_REMOVEDIR) < 0))
		return err_sys(err, "cannot replace what is there");
	return 0;
}

static int write_at(int fd, const char *data, size_t len, uint64_t offset, struct err *err)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(pwrite(fd, data + done, len - done, offset + done));
		if (n < 0)
			return err_sys(err, "cannot write it");
		done += n;
	}
	return 0;
}

static int write_around_holes(int fd, struct span chunk, uint64_t offset, struct err *err)
{
	size_t start = 0;
	for (size_t at = 0; at < chunk.len; at += BLOCK_BYTES) {
		size_t len = part_len(chunk.len, at, BLOCK_BYTES);
		if (!all_zero(chunk.data + at, len))
			continue;
		int r = write_at(fd, chunk.data + start, at - start, offset + start, err);
		if (r < 0)
			return r;
		start = at + len;
	}
	return write_at(fd, chunk.data + start, chunk.len - start, offset + start, err);
}

/* For the chunks that have no piece. A dense file, such as a swap file, must not come out with holes. */
static int set_size(int fd, const struct image_entry *entry, struct err *err)
{
	uint64_t size = entry->file.size;
	if (entry->file.hole_bytes > 0)
		return ftruncate(fd, size) < 0 ? err_sys(err, "cannot set its size") : 0;
	if ((uint64_t)entry->file.piece_count * CHUNK_BYTES >= size)
		return 0;
	errno = posix_fallocate(fd, 0, size);
	return errno ? err_sys(err, "cannot allocate its %ju bytes", (uintmax_t)size) : 0;
}

static int fill_file(struct unpacker *u, int fd, const struct image_entry *entry, struct err *err)
{
	int r = set_size(fd, entry, err);
	for (uint32_t i = 0; i < entry->file.piece_count && r >= 0; i++) {
		const struct piece *piece = &u->image->pieces.items[entry->file.first_piece + i];
		uint64_t offset = (uint64_t)piece->chunk * CHUNK_BYTES;
		struct span chunk;
		r = ahead_next(u->ahead, &chunk, err);
		if (r < 0)
			return r;
		r = entry->file.hole_bytes > 0 ? write_around_holes(fd, chunk, offset, err)
					       : write_at(fd, chunk.data, chunk.len, offset, err);
	}
	return r;
}

/* Returns the descriptor of a regular file, 0 for the other kinds, or -1 with errno set. */
static int try_create(const struct directory *parent, const struct image_entry *entry)
{
	const char *name = entry_name(entry);
	switch (entry->kind) {
	case ENTRY_FILE: {
		/* The final mode saves a call, but is safe only where nobody can open the file before its
		 * chown. */
		bool final = parent->origin == DIRECTORY_NEW && entry->xattrs.len == 0;
		return openat(parent->fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
			      final ? entry->mode & 0777 : 0600);
	}
	case ENTRY_DIRECTORY:
		return mkdirat(parent->fd, name, 0700);
	case ENTRY_SYMLINK:
		return symlinkat(entry->symlink, parent->fd, name);
	case ENTRY_FIFO:
		return mkfifoat(parent->fd, name, 0600);
	default:
		return mknodat(parent->fd, name,
			       (entry->kind == ENTRY_CHAR_DEVICE ? S_IFCHR : S_IFBLK) | 0600,
			       makedev(entry->device.major, entry->device.minor));
	}
}

static int create(const struct directory *parent, const struct image_entry *entry, struct err *err)
{
	int fd = try_create(parent, entry);
	if (fd < 0 && errno == EEXIST) {
		int r = clear_name(parent->fd, entry_name(entry), err);
		if (r < 0)
			return r;
		fd = try_create(parent, entry);
	}
	return fd < 0 ? err_sys(err, "cannot create it") : fd;
}

static int unpack_file(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	AUTO(closep) int fd = create(current(u), entry, err);
	if (fd < 0)
		return fd;
	int r = fill_file(u, fd, entry, err);
	if (r >= 0)
		r = attrs_apply((struct inode){ .fd = fd }, entry, err);
	if (r >= 0 && close(take_fd(&fd)) < 0)
		r = err_sys(err, "cannot write it");
	/* Half a file must not pass for a whole one. */
	if (r < 0)
		unlinkat(current(u)->fd, entry_name(entry), 0);
	return r;
}

static int unpack_special(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	int r = create(current(u), entry, err);
	return r < 0 ? r : attrs_apply((struct inode){ current(u)->fd, entry_name(entry) }, entry, err);
}

static bool same_inode(struct inode a, struct inode b)
{
	struct stat st_a, st_b;
	return fstatat(a.fd, a.name, &st_a, AT_SYMLINK_NOFOLLOW) == 0 &&
	       fstatat(b.fd, b.name, &st_b, AT_SYMLINK_NOFOLLOW) == 0 && st_a.st_dev == st_b.st_dev &&
	       st_a.st_ino == st_b.st_ino;
}

static int unpack_hard_link(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	const struct image_entry *original = &u->image->entries.items[entry->original];
	const char *folder = u->image->entries.items[original->parent].path;
	AUTO(closep) int fd = file_open_in_root(u->root_fd, folder, O_PATH | O_DIRECTORY, 0);
	if (fd < 0)
		return err_set(err, fd, "cannot find the file that it links to: %s", strerror(-fd));
	struct inode from = { fd, entry_name(original) }, to = { current(u)->fd, entry_name(entry) };
	if (linkat(from.fd, from.name, to.fd, to.name, 0) == 0)
		return 0;
	if (errno != EEXIST)
		return err_sys(err, "cannot link it");
	/* With a merged /usr, /bin/x and /usr/bin/x are one name, and clearing it would lose the file. */
	if (same_inode(from, to))
		return 0;
	int r = clear_name(to.fd, to.name, err);
	if (r < 0)
		return r;
	return linkat(from.fd, from.name, to.fd, to.name, 0) < 0 ? err_sys(err, "cannot link it") : 0;
}

static int enter(struct unpacker *u, const struct image_entry *entry, int fd, enum origin origin,
		 struct err *err)
{
	VEC_PUSH(&u->open, (struct directory){ .entry = entry, .fd = fd, .origin = origin });
	/* Or else a second unpack of one image would give its files ACLs that the first did not. */
	return origin == DIRECTORY_EXISTING ? attrs_suspend_default_acl(fd, entry, err) : 0;
}

/* Returns 1 if the target already had a directory to enter at @entry's path, and 0 if not. */
static int enter_existing(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	enum origin origin = DIRECTORY_EXISTING;
	int fd = openat(current(u)->fd, entry_name(entry), DIRECTORY_FLAGS | O_NOFOLLOW);
	if (fd < 0)
		fd = negative_errno();
	if (fd == -ENOTDIR || fd == -ELOOP) {
		origin = DIRECTORY_BEHIND_SYMLINK;
		fd = file_open_in_root(u->root_fd, entry->path, DIRECTORY_FLAGS, 0);
	}
	if (fd == -ENOENT || fd == -ENOTDIR || fd == -ELOOP)
		return 0;
	if (fd < 0)
		return err_set(err, fd, "cannot open it: %s", strerror(-fd));
	int r = enter(u, entry, fd, origin, err);
	return r < 0 ? r : 1;
}

static int unpack_directory(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	int r = current(u)->origin == DIRECTORY_NEW ? 0 : enter_existing(u, entry, err);
	if (r != 0)
		return r;
	r = create(current(u), entry, err);
	if (r < 0)
		return r;
	int fd = openat(current(u)->fd, entry_name(entry), DIRECTORY_FLAGS | O_NOFOLLOW);
	return fd < 0 ? err_sys(err, "cannot open it") : enter(u, entry, fd, DIRECTORY_NEW, err);
}

static int unpack_root(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	int fd = openat(u->root_fd, ".", DIRECTORY_FLAGS);
	return fd < 0 ? err_sys(err, "cannot open it") : enter(u, entry, fd, DIRECTORY_EXISTING, err);
}

static int unpack_entry(struct unpacker *u, const struct image_entry *entry, struct err *err)
{
	switch (entry->kind) {
	case ENTRY_DIRECTORY:
		return unpack_directory(u, entry, err);
	case ENTRY_FILE:
		return unpack_file(u, entry, err);
	case ENTRY_HARD_LINK:
		return unpack_hard_link(u, entry, err);
	default:
		return unpack_special(u, entry, err);
	}
}

static int blame(const struct image_entry *entry, int r, struct err *err)
{
	if (r < 0)
		manifest_blame(err, entry->path);
	return r;
}

/*
 * Closes directories until @parent is the current one, or all of them for NULL. Their attributes wait until
 * now, as filling a directory changes its mtime, and a default ACL would be inherited.
 */
static int leave_until(struct unpacker *u, const struct image_entry *parent, struct err *err)
{
	while (u->open.count > 0 && current(u)->entry != parent) {
		struct directory directory = u->open.items[--u->open.count];
		int r = 0;
		if (directory.origin != DIRECTORY_BEHIND_SYMLINK)
			r = attrs_apply((struct inode){ .fd = directory.fd }, directory.entry, err);
		close(directory.fd);
		if (r < 0)
			return blame(directory.entry, r, err);
	}
	return 0;
}

int image_unpack(const struct image *image, const struct image_source *source, int root_fd, struct err *err)
{
	AUTO(unpacker_done) struct unpacker u = { .image = image, .root_fd = root_fd };
	int r = ahead_start(image, source, &u.ahead, err);
	if (r < 0)
		return r;
	const struct image_entry *entries = image->entries.items;
	r = blame(entries, unpack_root(&u, entries, err), err);
	for (size_t i = 1; i < image->entries.count && r >= 0; i++) {
		r = leave_until(&u, &entries[entries[i].parent], err);
		if (r >= 0)
			r = blame(&entries[i], unpack_entry(&u, &entries[i], err), err);
	}
	return r < 0 ? r : leave_until(&u, NULL, err);
}
