#include "image/fetch.h"

#include <zstd.h>

#include "lib/text.h"

#define ATTEMPTS 4

/*
 * A frame that later files need again is kept, compressed, to save a round trip. Large frames may take
 * only half of the room, because a round trip matters least to them.
 */
#define KEPT_MAX ((size_t)32 << 20)
#define LARGE_FRAME ((size_t)64 << 10)

/* Frames @first to @end - 1 as the source gave them, unverified and perhaps cut short. */
struct window {
	struct buf bytes;
	uint32_t first, end;
};

struct kept_frame {
	char *stored; /* verified, or NULL */
	uint32_t uses_seen;
};

struct fetcher {
	const struct image *image;
	const struct image_source *source;
	struct window ahead;  /* runs through the packs once */
	struct window behind; /* for a repeated frame that there was no room to keep */
	struct kept_frame *kept;
	size_t kept_bytes;
	ZSTD_DCtx *zstd;
};

static int read_whole(const struct image_source *source, const char *object, struct buf *out, struct err *err)
{
	buf_truncate(out, 0);
	while (out->len < MANIFEST_MAX) {
		size_t offset = out->len;
		int r = source->read(source->context, object, offset, IMAGE_READ_MAX, out, err);
		if (r < 0 || out->len - offset < IMAGE_READ_MAX)
			return r;
	}
	return err_set(err, -EFBIG, "the manifest is over the limit of %zu MiB", MANIFEST_MAX >> 20);
}

int fetch_manifest(const struct image_source *source, const char *id, struct buf *out, struct err *err)
{
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		int r = read_whole(source, id, out, err);
		if (r < 0)
			return r;
		char hex[HASH_HEX_SIZE];
		hash_hex(buf_str(out), out->len, hex);
		if (streq(hex, id))
			return 0;
	}
	return err_set(err, -EBADMSG,
		       "the manifest did not match its hash in %d reads; build the image again", ATTEMPTS);
}

struct fetcher *fetcher_new(const struct image *image, const struct image_source *source)
{
	struct fetcher *fetcher = xcalloc(1, sizeof(*fetcher));
	fetcher->image = image;
	fetcher->source = source;
	fetcher->kept = xcalloc(image->frames.count, sizeof(*fetcher->kept));
	fetcher->zstd = ZSTD_createDCtx();
	if (!fetcher->zstd)
		abort();
	return fetcher;
}

void fetcher_free(struct fetcher *fetcher)
{
	for (size_t i = 0; i < fetcher->image->frames.count; i++)
		free(fetcher->kept[i].stored);
	free(fetcher->kept);
	buf_free(&fetcher->ahead.bytes);
	buf_free(&fetcher->behind.bytes);
	ZSTD_freeDCtx(fetcher->zstd);
	free(fetcher);
}

static void pack_name(const struct image *image, const struct frame *frame, char ret_name[HASH_HEX_SIZE])
{
	text_hex(ret_name, image->pack_hashes.items[frame->pack], HASH_BYTES);
}

/* Reads frame @first and, for the window ahead, as many of those after it as one read can hold. */
static int fill_window(struct fetcher *fetcher, struct window *window, uint32_t first, struct err *err)
{
	const struct image *image = fetcher->image;
	const struct frame *frames = image->frames.items;
	size_t len = frames[first].stored_len;
	uint32_t end = first + 1;
	while (window == &fetcher->ahead && end < image->frames.count &&
	       frames[end].pack == frames[first].pack && len + frames[end].stored_len <= IMAGE_READ_MAX)
		len += frames[end++].stored_len;
	window->first = first;
	window->end = end;
	buf_truncate(&window->bytes, 0);

	char pack[HASH_HEX_SIZE];
	pack_name(image, &frames[first], pack);
	const struct image_source *source = fetcher->source;
	return source->read(source->context, pack, frames[first].offset, len, &window->bytes, err);
}

/*
 * The frame's bytes if the window has them intact. Hashing before decompressing covers a third as many
 * bytes, and shows zstd only what the image's builder wrote.
 */
static const char *verified(const struct image *image, const struct window *window, uint32_t index)
{
	const struct frame *frame = &image->frames.items[index];
	size_t start = frame->offset - image->frames.items[window->first].offset;
	if (start + frame->stored_len > window->bytes.len)
		return NULL;
	unsigned char hash[HASH_BYTES];
	hash_bytes(window->bytes.data + start, frame->stored_len, hash);
	return memcmp(hash, frame->stored_hash, HASH_BYTES) == 0 ? window->bytes.data + start : NULL;
}

static int fetch_stored(struct fetcher *fetcher, uint32_t index, const char **ret_stored, struct err *err)
{
	struct window *window = index < fetcher->ahead.first ? &fetcher->behind : &fetcher->ahead;
	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		if (attempt > 0 || index < window->first || index >= window->end) {
			int r = fill_window(fetcher, window, index, err);
			if (r < 0)
				return r;
		}
		*ret_stored = verified(fetcher->image, window, index);
		if (*ret_stored)
			return 0;
	}
	const struct frame *frame = &fetcher->image->frames.items[index];
	char pack[HASH_HEX_SIZE];
	pack_name(fetcher->image, frame, pack);
	return err_set(err, -EBADMSG, "pack %s was damaged at byte %ju in %d reads; build the image again",
		       pack, (uintmax_t)frame->offset, ATTEMPTS);
}

static void keep_or_drop(struct fetcher *fetcher, uint32_t index, const char *stored)
{
	const struct frame *frame = &fetcher->image->frames.items[index];
	struct kept_frame *kept = &fetcher->kept[index];
	bool needed = ++kept->uses_seen < frame->uses;
	size_t room = frame->stored_len < LARGE_FRAME ? KEPT_MAX : KEPT_MAX / 2;
	if (needed && !kept->stored && fetcher->kept_bytes + frame->stored_len <= room) {
		kept->stored = xmemdup(stored, frame->stored_len);
		fetcher->kept_bytes += frame->stored_len;
	} else if (!needed && kept->stored) {
		free(TAKE(kept->stored));
		fetcher->kept_bytes -= frame->stored_len;
	}
}

int fetcher_get(struct fetcher *fetcher, uint32_t index, char *ret_plain, struct err *err)
{
	const struct frame *frame = &fetcher->image->frames.items[index];
	const char *stored = fetcher->kept[index].stored;
	int r = stored ? 0 : fetch_stored(fetcher, index, &stored, err);
	if (r < 0)
		return r;
	size_t len =
		ZSTD_decompressDCtx(fetcher->zstd, ret_plain, frame->plain_len, stored, frame->stored_len);
	if (len != frame->plain_len)
		return err_set(err, -EBADMSG, "a frame does not hold what the manifest says (%s)",
			       ZSTD_isError(len) ? ZSTD_getErrorName(len) : "wrong length");
	keep_or_drop(fetcher, index, stored);
	return 0;
}
