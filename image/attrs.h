/* attrs.h - reading and setting what an inode has besides its content. No symlink is ever followed. */
#pragma once

#include "image/manifest.h"

/*
 * The open file @fd or, if @name is set, the one of that name in the directory @fd. Naming is for what
 * cannot safely be opened (symlinks, devices, FIFOs), and needs /proc.
 */
struct inode {
	int fd;
	const char *name;
};

/* Appends the extended attributes, encoded as in a manifest. */
int attrs_read_xattrs(struct inode inode, struct buf *out, struct err *err);

/* Gives @inode the owner, extended attributes, mode and mtime of @entry. Call it after the last write. */
int attrs_apply(struct inode inode, const struct image_entry *entry, struct err *err);

/* Takes off the directory @fd a default ACL that attrs_apply() is going to replace. */
int attrs_suspend_default_acl(int fd, const struct image_entry *entry, struct err *err);
