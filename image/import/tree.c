#include "image/import/tree.h"

#include <sys/param.h>

#include "lib/file.h"
#include "lib/text.h"

#define LINKS_MAX 40

struct tree_inode *tree_new_inode(struct tree *tree, char kind)
{
	struct tree_inode *inode = xcalloc(1, sizeof(*inode));
	inode->entry = (struct image_entry){ .kind = kind, .mode = 0755 };
	VEC_PUSH(&tree->inodes, inode);
	return inode;
}

static struct tree_node *new_node(struct tree *tree, struct tree_node *parent, const char *name)
{
	struct tree_node *node = xcalloc(1, sizeof(*node));
	*node = (struct tree_node){ .name = xstrdup(name),
				    .parent = parent ?: node,
				    .path_len = parent ? parent->path_len + 1 + strlen(name) : 0 };
	VEC_PUSH(&tree->nodes, node);
	return node;
}

int tree_new(const char *folder, struct tree **ret_tree, struct err *err)
{
	AUTO(freep) char *path = xasprintf("%s/spool-XXXXXX", folder);
	AUTO(closep) int fd = mkostemp(path, O_CLOEXEC);
	if (fd < 0 || unlink(path) < 0)
		return err_sys(err, "cannot make a file in %s", folder);
	struct tree *tree = *ret_tree = xcalloc(1, sizeof(*tree));
	tree->spool = take_fd(&fd);
	tree->root = new_node(tree, NULL, "");
	tree->root->inode = tree_new_inode(tree, ENTRY_DIRECTORY);
	return 0;
}

static void inode_free(struct tree_inode *inode)
{
	VEC_EACH(xattr, &inode->xattrs) {
		free(xattr->name);
		buf_free(&xattr->value);
	}
	VEC_EACH(item, &inode->acl)
		free(item->name);
	if (inode->entry.kind == ENTRY_SYMLINK)
		free((char *)inode->entry.symlink);
	VEC_FREE(&inode->xattrs);
	VEC_FREE(&inode->acl);
	VEC_FREE(&inode->extents);
	free(inode->stored_as);
	free(inode);
}

void tree_free(struct tree *tree)
{
	VEC_EACH(node, &tree->nodes) {
		VEC_FREE(&(*node)->children);
		free((*node)->name);
		free(*node);
	}
	VEC_EACH(inode, &tree->inodes)
		inode_free(*inode);
	VEC_FREE(&tree->nodes);
	VEC_FREE(&tree->inodes);
	close(tree->spool);
	free(tree);
}

#define VEC_INSERT(v, at, item)                                                                              \
	do {                                                                                                 \
		VEC_PUSH(v, item);                                                                           \
		memmove((v)->items + (at) + 1, (v)->items + (at),                                            \
			((v)->count - 1 - (at)) * sizeof(*(v)->items));                                      \
		(v)->items[at] = (item);                                                                     \
	} while (0)

void tree_add_xattr(struct tree_inode *inode, const char *name, struct span value)
{
	size_t at = 0;
	while (at < inode->xattrs.count && strcmp(inode->xattrs.items[at].name, name) < 0)
		at++;
	if (at < inode->xattrs.count && streq(inode->xattrs.items[at].name, name))
		return;
	struct tree_xattr xattr = { .name = xstrdup(name) };
	buf_add(&xattr.value, value.data, value.len);
	VEC_INSERT(&inode->xattrs, at, xattr);
}

int tree_write(struct tree *tree, struct tree_inode *inode, uint64_t offset, struct span data,
	       struct err *err)
{
	struct extent *last = inode->extents.count ? &inode->extents.items[inode->extents.count - 1] : NULL;
	uint64_t end = last ? last->offset + last->len : 0, size = inode->entry.file.size;
	if (!data.len)
		return 0;
	if (offset < end || offset > size || data.len > size - offset)
		return err_set(err, -EBADMSG, "its map of holes is damaged");
	int r = fd_write_all(tree->spool, data.data, data.len);
	if (r < 0)
		return err_set(err, r, "cannot store it: %s", strerror(-r));
	if (last && offset == end)
		last->len += data.len;
	else
		VEC_PUSH(&inode->extents, (struct extent){ offset, data.len, tree->spool_bytes });
	tree->spool_bytes += data.len;
	return 0;
}

int tree_read(const struct tree *tree, const struct tree_inode *inode, uint64_t offset, char *to, size_t len,
	      struct err *err)
{
	memset(to, 0, len);
	VEC_EACH(extent, &inode->extents) {
		uint64_t start = MAX(offset, extent->offset),
			 end = MIN(offset + len, extent->offset + extent->len);
		if (start < end &&
		    pread(tree->spool, to + (start - offset), end - start,
			  extent->spooled_at + (start - extent->offset)) != (ssize_t)(end - start))
			return err_sys(err, "cannot read back what was stored");
	}
	return 0;
}

int tree_read_file(struct tree *tree, const char *path, size_t max, struct buf *out, struct err *err)
{
	const struct tree_node *node = tree_find(tree, path, true);
	if (!node || node->inode->entry.kind != ENTRY_FILE)
		return err_set(err, -ENOENT, "the archive lacks %s", path);
	uint64_t size = node->inode->entry.file.size;
	if (size > max)
		return err_set(err, -EFBIG, "%s is larger than the limit of %zu bytes", path, max);
	return tree_read(tree, node->inode, 0, buf_extend(out, size), size, err);
}

/* The child called @name, or NULL. @ret_at is where it is, or would be. */
static struct tree_node *find_child(const struct tree_node *directory, const char *name, size_t *ret_at)
{
	size_t low = 0, high = directory->children.count;
	while (low < high) {
		size_t middle = *ret_at = (low + high) / 2;
		int order = strcmp(name, directory->children.items[middle]->name);
		if (order == 0)
			return directory->children.items[middle];
		if (order < 0)
			high = middle;
		else
			low = middle + 1;
	}
	*ret_at = low;
	return NULL;
}

struct walk {
	struct tree *tree;
	bool create;
	unsigned links;
	struct tree_node *at;
};

static int step_down(struct walk *w, const char *name)
{
	size_t place;
	struct tree_node *child = find_child(w->at, name, &place);
	if (!child && !w->create)
		return -ENOENT;
	if (!child) {
		if (strlen(name) > NAME_MAX || w->at->path_len + 1 + strlen(name) > PATH_BYTES_MAX)
			return -ENAMETOOLONG;
		child = new_node(w->tree, w->at, name);
		child->inode = tree_new_inode(w->tree, ENTRY_DIRECTORY);
		VEC_INSERT(&w->at->children, place, child);
	}
	if (w->create)
		child->layer = w->tree->layer;
	w->at = child;
	return 0;
}

static int walk(struct walk *w, const char *path, bool follow)
{
	AUTO(freep) char *copy = xstrdup(path);
	if (*path == '/')
		w->at = w->tree->root;
	char *rest;
	for (char *name = strtok_r(copy, "/", &rest), *next; name; name = next) {
		next = strtok_r(NULL, "/", &rest);
		if (w->at->inode->entry.kind != ENTRY_DIRECTORY)
			return -ENOTDIR;
		int r = 0;
		if (streq(name, ".."))
			w->at = w->at->parent;
		else if (!streq(name, "."))
			r = step_down(w, name);
		const struct image_entry *entry = &w->at->inode->entry;
		if (r >= 0 && entry->kind == ENTRY_SYMLINK && (next || follow)) {
			w->at = w->at->parent;
			r = ++w->links > LINKS_MAX ? -ELOOP : walk(w, entry->symlink, true);
		}
		if (r < 0)
			return r;
	}
	return 0;
}

struct tree_node *tree_find(struct tree *tree, const char *path, bool follow)
{
	struct walk w = { tree, .at = tree->root };
	return walk(&w, path, follow) < 0 ? NULL : w.at;
}

int tree_put(struct tree *tree, const char *path, struct tree_inode *inode, struct err *err)
{
	struct walk w = { tree, .create = true, .at = tree->root };
	int r = walk(&w, path, false);
	if (r < 0)
		return err_set(err, r, "it has no place in the image: %s", strerror(-r));
	if (inode->entry.kind != ENTRY_DIRECTORY) {
		if (w.at == tree->root)
			return err_set(err, -EISDIR, "the image's root must be a directory");
		w.at->children.count = 0;
	}
	w.at->inode = inode;
	return 0;
}

void tree_hide(struct tree *tree, struct tree_node *directory, const char *name)
{
	size_t kept = 0;
	VEC_EACH(child, &directory->children) {
		bool meant = !name || streq((*child)->name, name);
		if (meant && (*child)->layer != tree->layer)
			continue;
		if (meant)
			tree_hide(tree, *child, NULL);
		directory->children.items[kept++] = *child;
	}
	directory->children.count = kept;
}
