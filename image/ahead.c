/* Chunks are handed over a slab at a time, since most are so small that waking a thread would cost more. */
#include "image/ahead.h"

#include <pthread.h>
#include <semaphore.h>

#include "image/fetch.h"

#define SLABS 8

struct slab {
	size_t len;
	int result; /* of the piece after its last */
	char bytes[CHUNK_BYTES];
};

struct ahead {
	const struct image *image;
	struct fetcher *fetcher;
	pthread_t thread;
	sem_t empty, full;
	_Atomic bool stopping;
	struct err err;

	/* The caller's. */
	const struct slab *slab;
	size_t slabs_taken, offset, piece;

	struct slab slabs[SLABS];
};

static size_t piece_len(const struct image *image, size_t piece)
{
	return image->frames.items[image->pieces.items[piece].frame].plain_len;
}

static void *fill_slabs(void *context)
{
	struct ahead *ahead = context;
	const struct image *image = ahead->image;
	int r = 0;
	for (size_t piece = 0, filled = 0; piece < image->pieces.count && r >= 0; filled++) {
		TEMP_FAILURE_RETRY(sem_wait(&ahead->empty));
		if (ahead->stopping)
			break;
		struct slab *slab = &ahead->slabs[filled % SLABS];
		slab->len = 0;
		while (piece < image->pieces.count && slab->len + piece_len(image, piece) <= CHUNK_BYTES) {
			r = fetcher_get(ahead->fetcher, image->pieces.items[piece].frame,
					slab->bytes + slab->len, &ahead->err);
			if (r < 0)
				break;
			slab->len += piece_len(image, piece++);
		}
		slab->result = r;
		sem_post(&ahead->full);
	}
	return NULL;
}

static void discard(struct ahead *ahead)
{
	fetcher_free(ahead->fetcher);
	sem_destroy(&ahead->empty);
	sem_destroy(&ahead->full);
	free(ahead);
}

int ahead_start(const struct image *image, const struct image_source *source, struct ahead **ret_ahead,
		struct err *err)
{
	struct ahead *ahead = xcalloc(1, sizeof(*ahead));
	ahead->image = image;
	ahead->fetcher = fetcher_new(image, source);
	sem_init(&ahead->empty, 0, SLABS);
	sem_init(&ahead->full, 0, 0);
	int code = pthread_create(&ahead->thread, NULL, fill_slabs, ahead);
	if (code) {
		discard(ahead);
		return err_set(err, -code, "cannot start a thread: %s", strerror(code));
	}
	*ret_ahead = ahead;
	return 0;
}

void ahead_free(struct ahead *ahead)
{
	if (!ahead)
		return;
	ahead->stopping = true;
	sem_post(&ahead->empty);
	pthread_join(ahead->thread, NULL);
	discard(ahead);
}

int ahead_next(struct ahead *ahead, struct span *ret_plain, struct err *err)
{
	while (!ahead->slab || ahead->offset == ahead->slab->len) {
		if (ahead->slab && ahead->slab->result < 0)
			return err_set(err, ahead->slab->result, "%s", ahead->err.text);
		if (ahead->slab)
			sem_post(&ahead->empty);
		TEMP_FAILURE_RETRY(sem_wait(&ahead->full));
		ahead->slab = &ahead->slabs[ahead->slabs_taken++ % SLABS];
		ahead->offset = 0;
	}
	*ret_plain =
		(struct span){ ahead->slab->bytes + ahead->offset, piece_len(ahead->image, ahead->piece++) };
	ahead->offset += ret_plain->len;
	return 0;
}
