/* POSIX ACLs, from tar's text to the xattrs in which Linux keeps them. */
#include <archive.h>
#include <archive_entry.h>
#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#include "image/import/tree.h"
#include "lib/text.h"
#include "lib/units.h"

static const char *const xattr_names[] = { "system.posix_acl_access", "system.posix_acl_default" };

static uint16_t kernel_tag(int tag)
{
	switch (tag) {
	case ARCHIVE_ENTRY_ACL_USER_OBJ:
		return ACL_USER_OBJ;
	case ARCHIVE_ENTRY_ACL_USER:
		return ACL_USER;
	case ARCHIVE_ENTRY_ACL_GROUP_OBJ:
		return ACL_GROUP_OBJ;
	case ARCHIVE_ENTRY_ACL_GROUP:
		return ACL_GROUP;
	case ARCHIVE_ENTRY_ACL_MASK:
		return ACL_MASK;
	default:
		return ACL_OTHER;
	}
}

static bool has_xattr(const struct tree_inode *inode, const char *name)
{
	VEC_EACH(xattr, &inode->xattrs)
		if (streq(xattr->name, name))
			return true;
	return false;
}

void acl_take(struct tree_inode *inode, struct archive_entry *member)
{
	for (int is_default = 0; is_default < 2; is_default++) {
		int wanted = is_default ? ARCHIVE_ENTRY_ACL_TYPE_DEFAULT : ARCHIVE_ENTRY_ACL_TYPE_ACCESS;
		int type, permissions, tag, id;
		const char *name;
		archive_entry_acl_reset(member, wanted);
		while (archive_entry_acl_next(member, wanted, &type, &permissions, &tag, &id, &name) ==
		       ARCHIVE_OK) {
			/* libarchive has put the group's permissions in the mode, where Linux has the mask.
			 */
			if (!is_default && tag == ARCHIVE_ENTRY_ACL_MASK)
				inode->entry.mode = (inode->entry.mode & ~070) | (permissions & 7) << 3;
			if (!has_xattr(inode, xattr_names[is_default]))
				VEC_PUSH(&inode->acl,
					 (struct acl_item){ is_default, kernel_tag(tag), permissions & 7, id,
							    xstrdup(name ?: "") });
		}
	}
}

/* The image's own users count, and not this machine's. */
static int look_up(struct tree *tree, struct acl_item *item, struct err *err)
{
	const char *path = item->tag == ACL_USER ? "/etc/passwd" : "/etc/group";
	AUTO(buf_free) struct buf text = { 0 };
	int r = tree_read_file(tree, path, 64 * MIB, &text, NULL);
	for (char *rest = r < 0 ? NULL : text.data, *line; (line = strsep(&rest, "\n"));)
		if (streq(strsep(&line, ":"), item->name) && strsep(&line, ":") && line &&
		    parse_int(strsep(&line, ":"), 0, UINT32_MAX - 1, &item->id, NULL) >= 0)
			return 0;
	return err_set(
		err, -ENOENT,
		"its ACL names '%.100s', whom the image's %s lacks; make the archive with tar --xattrs "
		"--xattrs-include='*'",
		item->name, path);
}

static int order_items(const void *left, const void *right)
{
	const struct acl_item *a = left, *b = right;
	return a->tag != b->tag ? a->tag - b->tag : (a->id > b->id) - (a->id < b->id);
}

int acl_finish(struct tree *tree, struct tree_inode *inode, struct err *err)
{
	if (!inode->acl.items)
		return 0;
	VEC_EACH(item, &inode->acl) {
		if (item->tag != ACL_USER && item->tag != ACL_GROUP)
			item->id = UINT32_MAX;
		else if (item->id < 0 && look_up(tree, item, err) < 0)
			return -ENOENT;
	}
	qsort(inode->acl.items, inode->acl.count, sizeof(*inode->acl.items), order_items);
	for (int is_default = 0; is_default < 2; is_default++) {
		AUTO(buf_free) struct buf value = { 0 };
		struct posix_acl_xattr_header header = { htole32(POSIX_ACL_XATTR_VERSION) };
		buf_add(&value, &header, sizeof(header));
		VEC_EACH(item, &inode->acl) {
			struct posix_acl_xattr_entry entry = { htole16(item->tag), htole16(item->permissions),
							       htole32(item->id) };
			if (item->is_default == is_default)
				buf_add(&value, &entry, sizeof(entry));
		}
		if (value.len > sizeof(header))
			tree_add_xattr(inode, xattr_names[is_default], buf_span(&value));
	}
	return 0;
}
