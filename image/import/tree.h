/*
 * tree.h - an archive's files, put together in memory. Their content waits in one file that has no name.
 *
 * No member can escape, because no member's name or link is ever given to the kernel.
 */
#pragma once

#include "image/manifest.h"

/* A run of a file's bytes. What lies between runs is a hole. */
struct extent {
	uint64_t offset, len, spooled_at;
};

struct tree_xattr {
	char *name;
	struct buf value;
};

struct acl_item {
	bool is_default;
	uint16_t tag, permissions; /* as the kernel has them */
	int64_t id;                /* negative until @name has been looked up */
	char *name;
};

struct tree_inode {
	struct image_entry entry;      /* without its path and its xattrs; it owns the symlink */
	VEC(struct tree_xattr) xattrs; /* by name */
	VEC(struct acl_item) acl;
	VEC(struct extent) extents;
	char *stored_as; /* its first path, once it is in the image */
};

struct tree_node {
	char *name;
	struct tree_node *parent; /* the root is its own */
	struct tree_inode *inode;
	VEC(struct tree_node *) children; /* by name */
	size_t path_len;
	unsigned layer; /* the latest that has it, or something below it */
};

struct tree {
	struct tree_node *root;
	unsigned layer;
	int spool;
	uint64_t spool_bytes;
	/* Also those that have been replaced. */
	VEC(struct tree_node *) nodes;
	VEC(struct tree_inode *) inodes;
};

/* The content is kept in @folder. */
int tree_new(const char *folder, struct tree **ret_tree, struct err *err);
void tree_free(struct tree *tree);
DEFINE_CLEANUP(struct tree *, tree_free)

NONNULL_RESULT struct tree_inode *tree_new_inode(struct tree *tree, char kind);
/* Does nothing if the inode has one of that name. */
void tree_add_xattr(struct tree_inode *inode, const char *name, struct span value);
int tree_write(struct tree *tree, struct tree_inode *inode, uint64_t offset, struct span data,
	       struct err *err);
/* The range must lie within the file. */
int tree_read(const struct tree *tree, const struct tree_inode *inode, uint64_t offset, char *to, size_t len,
	      struct err *err);
int tree_read_file(struct tree *tree, const char *path, size_t max, struct buf *out, struct err *err);

/* In all paths, links lead where they would in a chroot. With @follow, so does the last name. NULL if absent.
 */
struct tree_node *tree_find(struct tree *tree, const char *path, bool follow);
/* Makes missing parents, and replaces what is there. A directory that replaces one gets its contents. */
int tree_put(struct tree *tree, const char *path, struct tree_inode *inode, struct err *err);
/* Removes from @directory what earlier layers put there: under @name, or under any name for NULL. */
void tree_hide(struct tree *tree, struct tree_node *directory, const char *name);

/* Bytes that can be read once. @read returns how many it got: fewer than @len only at the end. */
struct inflow {
	ssize_t (*read)(void *context, char *to, size_t len, struct err *err);
	void *context;
};

/* tar.c: with @ret_digest, it is a container's layer, whose SHA-256 once decompressed goes there. */
int tar_read(struct tree *tree, struct inflow in, char *ret_digest, struct err *err);

/* container.c */
bool container_detect(struct tree *archive);
int container_read(struct tree *archive, struct tree *system, struct err *err);

/* acl.c: tar has ACLs as text with names in it, which only the finished tree can make into xattrs. */
struct archive_entry;
void acl_take(struct tree_inode *inode, struct archive_entry *member);
int acl_finish(struct tree *tree, struct tree_inode *inode, struct err *err);
