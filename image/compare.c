/* compare.c - what differs between two images, from their manifests alone. */
#include "image/manifest.h"
#include "lib/text.h"

/* An entry, and the image that its indexes refer to. */
struct side {
	const struct image *image;
	const struct image_entry *entry;
};

static struct side original_of(struct side side)
{
	return (struct side){ side.image, &side.image->entries.items[side.entry->original] };
}

static const struct piece *piece_of(struct side side, uint32_t i)
{
	return &side.image->pieces.items[side.entry->file.first_piece + i];
}

/* The plain hash, because another version of zstd may store the same content as other bytes. */
static const char *hash_of(struct side side, uint32_t i)
{
	return side.image->frames.items[piece_of(side, i)->frame].plain_hash;
}

static bool same_content(struct side a, struct side b)
{
	if (a.entry->file.size != b.entry->file.size ||
	    a.entry->file.piece_count != b.entry->file.piece_count)
		return false;
	for (uint32_t i = 0; i < a.entry->file.piece_count; i++)
		if (piece_of(a, i)->chunk != piece_of(b, i)->chunk ||
		    memcmp(hash_of(a, i), hash_of(b, i), HASH_BYTES) != 0)
			return false;
	return true;
}

static bool same_attributes(const struct image_entry *a, const struct image_entry *b)
{
	return a->mode == b->mode && a->uid == b->uid && a->gid == b->gid && a->xattrs.len == b->xattrs.len &&
	       memcmp(a->xattrs.data, b->xattrs.data, a->xattrs.len) == 0;
}

static bool same_entry(struct side a, struct side b)
{
	if (a.entry->kind != b.entry->kind || !streq(a.entry->path, b.entry->path))
		return false;
	if (a.entry->kind == ENTRY_HARD_LINK)
		return same_entry(original_of(a), original_of(b));
	if (!same_attributes(a.entry, b.entry))
		return false;
	switch (a.entry->kind) {
	case ENTRY_FILE:
		return same_content(a, b);
	case ENTRY_SYMLINK:
		return streq(a.entry->symlink, b.entry->symlink);
	case ENTRY_CHAR_DEVICE:
	case ENTRY_BLOCK_DEVICE:
		return a.entry->device.major == b.entry->device.major &&
		       a.entry->device.minor == b.entry->device.minor;
	default:
		return true;
	}
}

void image_compare(const struct image *from, const struct image *to,
		   void (*report)(void *context, enum image_change change, const char *path), void *context)
{
	struct side a = { from, from->entries.items }, b = { to, to->entries.items };
	const struct image_entry *a_end = a.entry + from->entries.count, *b_end = b.entry + to->entries.count;
	while (a.entry < a_end && b.entry < b_end) {
		int order = manifest_path_order(a.entry->path, b.entry->path);
		if (order < 0)
			report(context, IMAGE_REMOVED, a.entry->path);
		else if (order > 0)
			report(context, IMAGE_ADDED, b.entry->path);
		else if (!same_entry(a, b))
			report(context, IMAGE_CHANGED, b.entry->path);
		a.entry += order <= 0;
		b.entry += order >= 0;
	}
	for (; a.entry < a_end; a.entry++)
		report(context, IMAGE_REMOVED, a.entry->path);
	for (; b.entry < b_end; b.entry++)
		report(context, IMAGE_ADDED, b.entry->path);
}
