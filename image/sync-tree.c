/* Finding paths: in the tree, where no link is followed, and in the image, whose links can be trusted. */
#include "image/sync-tree.h"

#include <linux/openat2.h>
#include <sys/syscall.h>

#include "lib/text.h"

#define LINKS_MAX 40

void sync_files_free(sync_files *files)
{
	VEC_EACH(file, files) {
		free(file->path);
		buf_free(&file->content);
	}
	VEC_FREE(files);
}

struct sync_file *sync_files_find(const sync_files *files, const char *path)
{
	VEC_EACH(file, files)
		if (streq(file->path, path))
			return file;
	return NULL;
}

void sync_free(struct sync *sync)
{
	VEC_FREE(&sync->earlier);
	VEC_FREE(&sync->dropped);
	VEC_FREE(&sync->changes);
	free(sync->entry_states);
	free(sync->frames_wanted);
	free(sync->chunk);
}

/* The kernel refuses a mount point without asking its file system, so a dead file server stalls nothing. */
static int open_below(int dir_fd, const char *path, int flags)
{
	struct open_how how = { .flags = (unsigned)flags | O_CLOEXEC | O_NOFOLLOW,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV };
	long fd = syscall(SYS_openat2, dir_fd, path, &how, sizeof(how));
	return fd >= 0 ? (int)fd : errno == ELOOP || errno == ENOTDIR ? -ENOENT : negative_errno();
}

int spot_find(int root_fd, const char *path, struct spot *ret, struct err *err)
{
	const char *slash = strrchr(path, '/');
	AUTO(freep) char *folder = xasprintf(".%.*s", (int)(slash - path), path);
	*ret = (struct spot){ open_below(root_fd, folder, O_PATH | O_DIRECTORY),
			      .name = slash[1] ? slash + 1 : "." };
	AUTO(closep)
	int fd = ret->parent_fd < 0 ? ret->parent_fd : open_below(ret->parent_fd, ret->name, O_PATH);
	if (fd == -ENOENT && ret->parent_fd >= 0)
		return 0;
	if (fd < 0)
		return err_set(err, fd, "cannot reach it: %s", strerror(-fd));
	return fstat(fd, &ret->st) < 0 ? err_sys(err, "cannot examine it") : 0;
}

int spot_open(const struct spot *spot, struct err *err)
{
	struct stat st;
	AUTO(closep) int fd = open_below(spot->parent_fd, spot->name, O_RDONLY | O_NONBLOCK | O_NOCTTY);
	if (fd < 0)
		return err_set(err, fd, "cannot open it: %s", strerror(-fd));
	if (fstat(fd, &st) < 0 || (st.st_mode ^ spot->st.st_mode) & S_IFMT)
		return err_set(err, -EAGAIN, "it was replaced during the sync");
	return take_fd(&fd);
}

int tree_open_file(int root_fd, const char *path)
{
	SPOT(spot);
	return spot_find(root_fd, path, &spot, NULL) == 0 && S_ISREG(spot.st.st_mode) ? spot_open(&spot, NULL)
										      : -ENOENT;
}

bool chunk_is_there(const struct sync *sync, int fd, const struct piece *piece)
{
	const struct frame *frame = &sync->image->frames.items[piece->frame];
	unsigned char hash[HASH_BYTES];
	if (fd < 0 || pread(fd, sync->chunk, frame->plain_len, (off_t)(piece->chunk * CHUNK_BYTES)) !=
			      (ssize_t)frame->plain_len)
		return false;
	hash_bytes(sync->chunk, frame->plain_len, hash);
	return memcmp(hash, frame->plain_hash, HASH_BYTES) == 0;
}

bool xattr_is_automatic(const char *name)
{
	return text_list_has("security.selinux,security.ima,security.evm", name);
}

struct staged_name staged_name(const struct sync *sync, const struct image_entry *entry,
			       const struct sync_file *file)
{
	struct staged_name name;
	snprintf(name.s, sizeof(name.s), "%c%td", entry ? 'e' : 'f',
		 entry ? entry - sync->image->entries.items : file - sync->files->items);
	return name;
}

char *image_resolve(const struct image *image, const char *path, bool follow_last)
{
	struct buf done = { 0 };
	AUTO(freep) char *todo = xstrdup(path);
	int links = 0;
	for (char *rest = todo, *name; (name = strsep(&rest, "/"));) {
		size_t folder_len = done.len;
		if (streq(name, "..") && done.len)
			buf_truncate(&done, strrchr(done.data, '/') - done.data);
		if (!*name || streq(name, ".") || streq(name, ".."))
			continue;
		buf_printf(&done, "/%s", name);
		const struct image_entry *entry = manifest_find(image, done.data);
		entry = entry ? entry_original(image, entry) : NULL;
		if (!entry || entry->kind != ENTRY_SYMLINK || !(rest || follow_last) || links++ >= LINKS_MAX)
			continue;
		buf_truncate(&done, entry->symlink[0] == '/' ? 0 : folder_len);
		char *next = xasprintf("%s%s%s", entry->symlink, rest ? "/" : "", rest ? rest : "");
		free(todo);
		rest = todo = next;
	}
	if (!done.len)
		buf_add_str(&done, "/");
	return buf_take(&done);
}
