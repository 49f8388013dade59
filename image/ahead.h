/* ahead.h - a thread that fetches, checks and decompresses, while its caller writes what came before. */
#pragma once

#include "image/manifest.h"

struct ahead;

/* Until ahead_free(), @source is the thread's. */
int ahead_start(const struct image *image, const struct image_source *source, struct ahead **ret_ahead,
		struct err *err);
void ahead_free(struct ahead *ahead); /* accepts NULL; waits for a read that is under way */

/* The content of the manifest's next piece, which lasts until the next call. */
int ahead_next(struct ahead *ahead, struct span *ret_plain, struct err *err);
