#include "image/manifest.h"

#include <linux/limits.h>

#include "lib/text.h"

/*
 * Reading past the end yields zeros and sets @truncated, which is checked once per record. Nothing is
 * allocated for a count, only for records that are really there.
 */
struct parser {
	struct image *image;
	struct span rest;
	bool truncated;
	size_t frames_used;
};

static const char *take_bytes(struct parser *p, size_t len)
{
	static const char zeros[HASH_BYTES];
	if (len > p->rest.len) {
		p->truncated = true;
		return zeros;
	}
	const char *bytes = p->rest.data;
	p->rest = (struct span){ bytes + len, p->rest.len - len };
	return bytes;
}

static uint32_t take_u32(struct parser *p)
{
	return get_u32(take_bytes(p, 4));
}

static uint64_t take_u64(struct parser *p)
{
	uint64_t high = take_u32(p);
	return high << 32 | take_u32(p);
}

static const char *take_string(struct parser *p)
{
	const char *s = span_next_field(&p->rest);
	p->truncated |= !s;
	return s ? s : "";
}

static struct span take_span(struct parser *p)
{
	size_t len = take_u32(p);
	const char *data = take_bytes(p, len);
	return (struct span){ data, p->truncated ? 0 : len };
}

bool xattr_next(struct span *rest, struct xattr *ret)
{
	struct parser p = { .rest = *rest };
	ret->name = take_string(&p);
	ret->value = take_span(&p);
	if (!p.truncated)
		*rest = p.rest;
	return !p.truncated;
}

static int path_rank(unsigned char c)
{
	return c == '\0' ? -1 : c == '/' ? 0 : c;
}

int manifest_path_order(const char *a, const char *b)
{
	for (; *a && *a == *b; a++)
		b++;
	return path_rank(*a) - path_rank(*b);
}

static int order_path_and_entry(const void *path, const void *entry)
{
	return manifest_path_order(path, ((const struct image_entry *)entry)->path);
}

const struct image_entry *manifest_find(const struct image *image, const char *path)
{
	if (!image->entries.items)
		return NULL;
	return bsearch(path, image->entries.items, image->entries.count, sizeof(struct image_entry),
		       order_path_and_entry);
}

void manifest_blame(struct err *err, const char *path)
{
	size_t len = strlen(path), skipped = len > 200 ? len - 200 : 0;
	AUTO(freep) char *printable = text_printable(path + skipped, len - skipped);
	err_format_prefix(err, "%s%s", skipped ? "..." : "", printable);
}

/* The functions from here to parse_body() return NULL, or what is wrong. */

static const char *parse_pack(struct parser *p)
{
	struct frame frame = { .pack = p->image->pack_hashes.count };
	VEC_PUSH(&p->image->pack_hashes, take_bytes(p, HASH_BYTES));
	uint32_t count = take_u32(p);
	if (count == 0)
		return "a pack has no frames";
	for (; count > 0 && !p->truncated; count--) {
		frame.plain_hash = take_bytes(p, HASH_BYTES);
		frame.plain_len = take_u32(p);
		frame.stored_hash = take_bytes(p, HASH_BYTES);
		frame.stored_len = take_u32(p);
		if (frame.plain_len == 0 || frame.plain_len > CHUNK_BYTES || frame.stored_len == 0 ||
		    frame.stored_len > FRAME_MAX)
			return "a frame has an impossible length";
		VEC_PUSH(&p->image->frames, frame);
		frame.offset += frame.stored_len;
	}
	return NULL;
}

static const char *parse_piece(struct parser *p, uint64_t file_size, uint64_t *next_chunk)
{
	uint32_t chunk = take_u32(p), back = take_u32(p);
	uint64_t offset = (uint64_t)chunk * CHUNK_BYTES;
	if (chunk < *next_chunk || offset >= file_size)
		return "a piece is out of order or outside its file";
	if (back > p->frames_used || p->frames_used - back >= p->image->frames.count)
		return "a piece names no frame";
	struct piece piece = { .chunk = chunk, .frame = p->frames_used - back };
	struct frame *frame = &p->image->frames.items[piece.frame];
	if (frame->plain_len != part_len(file_size, offset, CHUNK_BYTES))
		return "a piece and its frame differ in length";
	frame->uses++;
	p->frames_used += back == 0;
	*next_chunk = (uint64_t)chunk + 1;
	VEC_PUSH(&p->image->pieces, piece);
	return NULL;
}

static const char *parse_file(struct parser *p, struct image_entry *entry)
{
	entry->file.size = take_u64(p);
	entry->file.hole_bytes = take_u64(p);
	entry->file.first_piece = p->image->pieces.count;
	entry->file.piece_count = take_u32(p);
	if (entry->file.size > FILE_MAX || entry->file.hole_bytes > entry->file.size)
		return "a file has an impossible size";
	const char *fault = NULL;
	uint64_t next_chunk = 0;
	for (uint32_t i = 0; i < entry->file.piece_count && !fault && !p->truncated; i++)
		fault = parse_piece(p, entry->file.size, &next_chunk);
	return fault;
}

static const char *parse_hard_link(struct parser *p, struct image_entry *entry)
{
	const struct image_entry *original = manifest_find(p->image, take_string(p));
	if (!original || original->kind == ENTRY_DIRECTORY || original->kind == ENTRY_HARD_LINK)
		return "a hard link names no earlier file";
	entry->original = original - p->image->entries.items;
	return NULL;
}

static const char *parse_attributes(struct parser *p, struct image_entry *entry)
{
	uint32_t mode = take_u32(p);
	entry->mode = mode;
	entry->uid = take_u32(p);
	entry->gid = take_u32(p);
	entry->mtime.tv_sec = (int64_t)take_u64(p);
	entry->mtime.tv_nsec = take_u32(p);
	entry->xattrs = take_span(p);
	/* To the kernel, an owner of -1 and some large nanosecond counts mean "leave it as it is". */
	if (mode > 07777 || entry->uid == UINT32_MAX || entry->gid == UINT32_MAX ||
	    entry->mtime.tv_nsec >= 1000000000)
		return "a mode, owner or time is out of range";
	const char *previous = "";
	struct xattr xattr;
	for (struct span rest = entry->xattrs; rest.len > 0; previous = xattr.name)
		if (!xattr_next(&rest, &xattr) || strcmp(previous, xattr.name) >= 0 ||
		    strlen(xattr.name) > XATTR_NAME_MAX || xattr.value.len > XATTR_SIZE_MAX)
			return "an extended attribute is malformed";
	return NULL;
}

static const char *parse_details(struct parser *p, struct image_entry *entry)
{
	switch (entry->kind) {
	case ENTRY_DIRECTORY:
	case ENTRY_FIFO:
		return NULL;
	case ENTRY_FILE:
		return parse_file(p, entry);
	case ENTRY_SYMLINK:
		entry->symlink = take_string(p);
		if (!*entry->symlink || strlen(entry->symlink) > PATH_BYTES_MAX)
			return "a symlink's target is empty or too long";
		return NULL;
	case ENTRY_CHAR_DEVICE:
	case ENTRY_BLOCK_DEVICE:
		entry->device.major = take_u32(p);
		entry->device.minor = take_u32(p);
		return NULL;
	default:
		return "an entry is of an unknown kind";
	}
}

/* Given the order of entries, the parent can only be the previous entry or one of its ancestors. */
static const char *find_parent(const struct image *image, struct image_entry *entry)
{
	const struct image_entry *entries = image->entries.items;
	size_t len = entry_name(entry) - 1 - entry->path;
	uint32_t i = image->entries.count - 1;
	while (i > 0 && (strncmp(entries[i].path, entry->path, len) != 0 || entries[i].path[len] != '\0'))
		i = entries[i].parent;
	if ((i == 0 && len > 0) || entries[i].kind != ENTRY_DIRECTORY)
		return "an entry's parent is not a directory of the image";
	entry->parent = i;
	return NULL;
}

static const char *check_path(const struct image *image, struct image_entry *entry)
{
	if (image->entries.count == 0)
		return streq(entry->path, "/") && entry->kind == ENTRY_DIRECTORY ? NULL : "it has no root";
	if (entry->path[0] != '/' || strlen(entry->path) > PATH_BYTES_MAX)
		return "a path is relative or too long";
	const char *name = entry_name(entry);
	if (!*name || streq(name, ".") || streq(name, "..") || strlen(name) > NAME_MAX)
		return "a path ends in an impossible name";
	if (manifest_path_order(image->entries.items[image->entries.count - 1].path, entry->path) >= 0)
		return "paths are repeated or out of order";
	return find_parent(image, entry);
}

static const char *parse_entry(struct parser *p)
{
	struct image_entry entry = { .path = take_string(p) };
	entry.kind = *take_bytes(p, 1);
	const char *fault = check_path(p->image, &entry);
	if (fault)
		return fault;
	if (entry.kind == ENTRY_HARD_LINK)
		fault = parse_hard_link(p, &entry);
	else if (!(fault = parse_attributes(p, &entry)))
		fault = parse_details(p, &entry);
	VEC_PUSH(&p->image->entries, entry);
	return fault;
}

static const char *parse_list(struct parser *p, const char *(*parse_item)(struct parser *))
{
	const char *fault = NULL;
	for (uint32_t count = take_u32(p); count > 0 && !fault && !p->truncated; count--)
		fault = parse_item(p);
	return p->truncated ? "it ends early" : fault;
}

static const char *parse_body(struct parser *p)
{
	const char *fault = parse_list(p, parse_pack);
	if (!fault)
		fault = parse_list(p, parse_entry);
	if (fault)
		return fault;
	if (p->image->entries.count == 0)
		return "it has no root";
	if (p->frames_used < p->image->frames.count)
		return "a frame belongs to no file";
	return p->rest.len > 0 ? "bytes follow its last entry" : NULL;
}

int manifest_parse(struct image *image, struct err *err)
{
	struct parser p = { .image = image, .rest = buf_span(&image->bytes) };
	size_t magic_len = strlen(MANIFEST_MAGIC);
	if (memcmp(take_bytes(&p, magic_len), MANIFEST_MAGIC, magic_len) != 0)
		return err_set(err, -EBADMSG, "this object is not a manifest");
	uint32_t version = take_u32(&p);
	if (version > MANIFEST_VERSION)
		return err_set(err, -ENOTSUP,
			       "it has format %u, but this Drover reads up to %d; upgrade Drover", version,
			       MANIFEST_VERSION);
	const char *fault = version == 0 ? "it has no format number" : parse_body(&p);
	if (fault)
		return err_set(err, -EBADMSG, "the manifest is damaged before byte %zu: %s",
			       image->bytes.len - p.rest.len, fault);
	return 0;
}
