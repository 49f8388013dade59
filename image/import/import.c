/* From an archive to a tree, and from the tree to an image. */
#include "image/import/import.h"

#include <sys/param.h>

#include "image/draft.h"
#include "image/import/tree.h"

struct writer {
	struct tree *tree;
	struct draft *draft;
	struct buf path; /* of the node in hand, and after a failure, of the one that failed */
	char *chunk;
};

static void writer_free(struct writer *w)
{
	draft_free(w->draft);
	buf_free(&w->path);
	free(w->chunk);
}

static int write_content(struct writer *w, const struct tree_inode *inode, struct err *err)
{
	uint64_t offset = 0;
	VEC_EACH(extent, &inode->extents) {
		offset = MAX(offset, extent->offset / CHUNK_BYTES * CHUNK_BYTES);
		for (; offset < extent->offset + extent->len; offset += CHUNK_BYTES) {
			size_t len = part_len(inode->entry.file.size, offset, CHUNK_BYTES);
			int r = tree_read(w->tree, inode, offset, w->chunk, len, err);
			r = r < 0 ? r
				  : draft_add_chunk(w->draft, offset, (struct span){ w->chunk, len }, err);
			if (r < 0)
				return r;
		}
	}
	return 0;
}

static int write_inode(struct writer *w, struct tree_inode *inode, enum fate fate, struct err *err)
{
	int r = acl_finish(w->tree, inode, err);
	if (r >= 0 && fate == FATE_KEPT)
		r = write_content(w, inode, err);
	if (r < 0)
		return r;
	AUTO(buf_free) struct buf xattrs = { 0 };
	VEC_EACH(xattr, &inode->xattrs) {
		buf_add_field(&xattrs, xattr->name);
		buf_add_u32(&xattrs, xattr->value.len);
		buf_add(&xattrs, xattr->value.data, xattr->value.len);
	}
	struct image_entry entry = inode->entry;
	entry.path = buf_str(&w->path);
	entry.xattrs = buf_span(&xattrs);
	if (fate == FATE_EMPTIED)
		entry.file.size = 0;
	else
		inode->stored_as = xstrdup(entry.path);
	draft_add(w->draft, &entry);
	return 0;
}

static int write_node(struct writer *w, const struct tree_node *node, struct err *err)
{
	enum fate fate = draft_fate(buf_str(&w->path), node->inode->entry.kind == ENTRY_FILE);
	if (fate == FATE_DROPPED)
		return 0;
	if (fate == FATE_KEPT && node->inode->stored_as) {
		draft_add_hard_link(w->draft, buf_str(&w->path), node->inode->stored_as);
		return 0;
	}
	int r = write_inode(w, node->inode, fate, err);
	size_t path_len = w->path.len;
	for (size_t i = 0; i < node->children.count && r >= 0; i++) {
		buf_truncate(&w->path, path_len);
		buf_printf(&w->path, "/%s", node->children.items[i]->name);
		r = write_node(w, node->children.items[i], err);
	}
	return r;
}

/* "tar -c debian" puts all of a system below one folder. */
static void skip_wrapper(struct tree *tree)
{
	while (tree->root->children.count == 1 && !tree_find(tree, "boot", false) &&
	       tree->root->children.items[0]->inode->entry.kind == ENTRY_DIRECTORY) {
		tree->root = tree->root->children.items[0];
		tree->root->parent = tree->root;
	}
}

static ssize_t read_fd(void *fd, char *to, size_t len, struct err *err)
{
	size_t done = 0;
	for (ssize_t n = 1; n && done < len; done += n)
		if ((n = TEMP_FAILURE_RETRY(read(*(int *)fd, to + done, len - done))) < 0)
			return err_sys(err, "cannot read it");
	return done;
}

static int read_system(int fd, const char *folder, struct tree **ret_tree, struct err *err)
{
	int r = tree_new(folder, ret_tree, err);
	r = r < 0 ? r : tar_read(*ret_tree, (struct inflow){ read_fd, &fd }, NULL, err);
	if (r < 0)
		return r;
	skip_wrapper(*ret_tree);
	if (!container_detect(*ret_tree))
		return 0;
	AUTO(tree_freep) struct tree *archive = TAKE(*ret_tree);
	r = tree_new(folder, ret_tree, err);
	return r < 0 ? r : container_read(archive, *ret_tree, err);
}

int image_import_archive(int fd, const char *objects_folder, enum image_owners owners,
			 char ret_id[HASH_HEX_SIZE], struct err *err)
{
	AUTO(tree_freep) struct tree *tree = NULL;
	int r = read_system(fd, objects_folder, &tree, err);
	if (r < 0)
		return r;
	AUTO(writer_free)
	struct writer w = { tree, draft_new(objects_folder, owners), .chunk = xcalloc(1, CHUNK_BYTES) };
	r = write_node(&w, tree->root, err);
	if (r < 0)
		manifest_blame(err, buf_str(&w.path));
	return r < 0 ? r : draft_finish(w.draft, ret_id, err);
}
