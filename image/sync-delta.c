/* A delta is one zstd frame with the old manifest as its prefix, which is what "zstd --patch-from" makes. */
#include <zstd.h>

#include "image/manifest.h"
#include "image/sync.h"
#include "lib/text.h"

#define LEVEL 9
#define WINDOW_LOG_MAX 28 /* room for two manifests */

DEFINE_CLEANUP(ZSTD_CCtx *, ZSTD_freeCCtx)
DEFINE_CLEANUP(ZSTD_DCtx *, ZSTD_freeDCtx)

int image_delta_make(const struct image *base, const struct image *image, struct buf *out, struct err *err)
{
	AUTO(ZSTD_freeCCtxp) ZSTD_CCtx *zstd = ZSTD_createCCtx();
	if (!zstd)
		abort();
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_windowLog, WINDOW_LOG_MAX);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_enableLongDistanceMatching, 1);
	ZSTD_CCtx_refPrefix(zstd, base->bytes.data, base->bytes.len);
	size_t start = out->len, room = ZSTD_compressBound(image->bytes.len);
	size_t len = ZSTD_compress2(zstd, buf_extend(out, room), room, image->bytes.data, image->bytes.len);
	buf_truncate(out, start + (ZSTD_isError(len) ? 0 : len));
	return ZSTD_isError(len) ? err_set(err, -EIO, "cannot make a delta: %s", ZSTD_getErrorName(len)) : 0;
}

int image_delta_open(const struct image *base, struct span delta, const char *id, struct image **ret_image,
		     struct err *err)
{
	unsigned long long len = ZSTD_getFrameContentSize(delta.data, delta.len);
	if (len >= MANIFEST_MAX)
		return err_set(err, -EBADMSG, "the delta is damaged");
	AUTO(ZSTD_freeDCtxp) ZSTD_DCtx *zstd = ZSTD_createDCtx();
	if (!zstd)
		abort();
	AUTO(image_freep) struct image *image = xcalloc(1, sizeof(*image));
	ZSTD_DCtx_refPrefix(zstd, base->bytes.data, base->bytes.len);
	char found[HASH_HEX_SIZE] = "";
	if (ZSTD_decompressDCtx(zstd, buf_extend(&image->bytes, len), len, delta.data, delta.len) == len)
		hash_hex(image->bytes.data, len, found);
	int r = streq(found, id) ? manifest_parse(image, err)
				 : err_set(err, -EBADMSG, "the delta does not give the image");
	if (r >= 0)
		*ret_image = TAKE(image);
	return r;
}
