#include "headnode/daemon/pool.h"

#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/queue.h>

struct item {
	void (*work)(void *task), (*done)(void *task);
	void *task;
	STAILQ_ENTRY(item) entry;
};

STAILQ_HEAD(items, item);

struct pool {
	pthread_mutex_t lock;
	pthread_cond_t has_work;
	struct items waiting, finished;
	unsigned threads, threads_max, unfinished;
	int wake_fd;
	struct event *wake;
};

static void *worker(void *arg)
{
	struct pool *pool = arg;
	pthread_mutex_lock(&pool->lock);
	for (;;) {
		struct item *item = STAILQ_FIRST(&pool->waiting);
		if (!item) {
			pthread_cond_wait(&pool->has_work, &pool->lock);
			continue;
		}
		STAILQ_REMOVE_HEAD(&pool->waiting, entry);
		pthread_mutex_unlock(&pool->lock);
		item->work(item->task);
		pthread_mutex_lock(&pool->lock);
		STAILQ_INSERT_TAIL(&pool->finished, item, entry);
		eventfd_write(pool->wake_fd, 1);
	}
	return NULL;
}

static void collect(int fd, UNUSED short what, void *arg)
{
	struct pool *pool = arg;
	struct items finished = STAILQ_HEAD_INITIALIZER(finished);
	eventfd_t count;
	eventfd_read(fd, &count);
	pthread_mutex_lock(&pool->lock);
	STAILQ_CONCAT(&finished, &pool->finished);
	pthread_mutex_unlock(&pool->lock);

	for (struct item *item = STAILQ_FIRST(&finished), *next; item; item = next) {
		next = STAILQ_NEXT(item, entry);
		pool->unfinished--;
		item->done(item->task);
		free(item);
	}
}

struct pool *pool_new(struct event_base *base, unsigned threads_max)
{
	struct pool *pool = xcalloc(1, sizeof(*pool));
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	STAILQ_INIT(&pool->waiting);
	STAILQ_INIT(&pool->finished);
	pool->threads_max = threads_max;
	pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pool->wake = event_new(base, pool->wake_fd, EV_READ | EV_PERSIST, collect, pool);
	if (pool->wake_fd < 0 || !pool->wake || event_add(pool->wake, NULL) < 0)
		abort();
	return pool;
}

static void add_thread(struct pool *pool)
{
	/* Signals belong to the loop. */
	sigset_t all, before;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_t thread;
	if (pthread_create(&thread, NULL, worker, pool) == 0) {
		pthread_detach(thread);
		pool->threads++;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!pool->threads)
		abort();
}

void pool_run(struct pool *pool, void (*work)(void *task), void (*done)(void *task), void *task)
{
	struct item *item =
		xmemdup(&(struct item){ .work = work, .done = done, .task = task }, sizeof(*item));
	if (++pool->unfinished > pool->threads && pool->threads < pool->threads_max)
		add_thread(pool);
	pthread_mutex_lock(&pool->lock);
	STAILQ_INSERT_TAIL(&pool->waiting, item, entry);
	pthread_mutex_unlock(&pool->lock);
	pthread_cond_signal(&pool->has_work);
}
