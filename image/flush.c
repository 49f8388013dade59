/* flush.c - keeps the disk busy during an unpack, where it would otherwise start only at the end. */
#include <pthread.h>
#include <semaphore.h>
#include <time.h>

#include "image/image.h"

#define PAUSE_NS 100000000L

struct flusher {
	int fd, error;
	sem_t stop;
};

/* A write error is reported only once, so it must be kept. */
static void flush(struct flusher *flusher)
{
	if (syncfs(flusher->fd) < 0 && !flusher->error)
		flusher->error = errno;
}

static void *keep_flushing(void *context)
{
	struct flusher *flusher = context;
	for (;;) {
		struct timespec until;
		clock_gettime(CLOCK_MONOTONIC, &until);
		long ns = until.tv_nsec + PAUSE_NS;
		until = (struct timespec){ until.tv_sec + ns / 1000000000, ns % 1000000000 };
		if (sem_clockwait(&flusher->stop, CLOCK_MONOTONIC, &until) == 0)
			return NULL;
		flush(flusher);
	}
}

int image_unpack_and_sync(const struct image *image, const struct image_source *source, int root_fd,
			  struct err *err)
{
	struct flusher flusher = { .fd = root_fd };
	pthread_t thread;
	sem_init(&flusher.stop, 0, 0);
	bool started = pthread_create(&thread, NULL, keep_flushing, &flusher) == 0;
	int r = image_unpack(image, source, root_fd, err);
	sem_post(&flusher.stop);
	if (started)
		pthread_join(thread, NULL);
	sem_destroy(&flusher.stop);
	if (r < 0)
		return r;
	flush(&flusher);
	return flusher.error ? err_set(err, -flusher.error, "cannot write the image to the disk: %s",
				       strerror(flusher.error))
			     : 0;
}
