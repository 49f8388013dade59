/* fetch.h - verified bytes from a source that is not trusted, in few reads and bounded memory. */
#pragma once

#include "image/manifest.h"

/* Replaces @out with the object named @id. */
int fetch_manifest(const struct image_source *source, const char *id, struct buf *out, struct err *err);

/* Made for taking every piece's frame, in the manifest's order. Another order only costs more reads. */
struct fetcher;
NONNULL_RESULT struct fetcher *fetcher_new(const struct image *image, const struct image_source *source);
void fetcher_free(struct fetcher *fetcher);
DEFINE_CLEANUP(struct fetcher *, fetcher_free)

/* Writes the content of frame number @index to @ret_plain, which has room for it. */
int fetcher_get(struct fetcher *fetcher, uint32_t index, char *ret_plain, struct err *err);
