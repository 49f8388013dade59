/* How long a pass takes on a large, full cluster with a deep queue, as one job after another ends. */
#include <sys/param.h>
#include <time.h>

#include "sched/sched.h"

#define NODES 10000
#define JOBS 1000000
#define USERS 200
#define PASSES 500

struct started {
	struct sched_run *run;
	sched_shares shares;
};

static VEC(struct started) running;

static void start(UNUSED void *context, struct sched_job *job, const sched_shares *shares)
{
	struct started started = { job->run, { 0 } };
	VEC_EACH(share, shares)
		VEC_PUSH(&started.shares, *share);
	VEC_PUSH(&running, started);
}

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static int by_size(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* Each user has @kinds different requests. One kind in ten is a parallel job. */
static void measure(int kinds)
{
	AUTO(sched_freep) struct sched *sched = sched_new();
	AUTO(freep) struct sched_job *jobs = xcalloc(JOBS, sizeof(*jobs));
	struct sched_owner *users[USERS];
	sched_set_time(sched, 1);
	for (uint32_t node = 0; node < NODES; node++)
		sched_set_node(sched, node, (struct sched_size){ 32, 0, 128000 }, 1, true);
	for (int user = 0; user < USERS; user++)
		users[user] = sched_add_owner(sched, NULL, 1, NULL);
	for (int i = 0; i < JOBS; i++) {
		int kind = (i / USERS + i % USERS) % kinds;
		jobs[i] = (struct sched_job){ i + 1,
					      i + 1,
					      .since_s = 1,
					      .time_limit_s = 3600 + 60 * (int64_t)kind,
					      .owner = users[i % USERS],
					      .request = { 1, .tasks = kind % 10 == 9 ? 256 : 1,
							   .cpus_per_task = 1 << kind % 3 << 2 } };
		sched_enqueue(sched, &jobs[i]);
	}
	double began_ms = now_ms(), took_ms[PASSES];
	sched_pass(sched, start, NULL);
	printf("%4d kinds of request for each user: the first pass started %zu jobs in %.0f ms; ", kinds,
	       running.count, now_ms() - began_ms);
	for (int i = 0; i < PASSES; i++) {
		sched_set_time(sched, 2 + i);
		struct started *ended = &running.items[i];
		VEC_EACH(share, &ended->shares)
			sched_release(sched, ended->run, share);
		began_ms = now_ms();
		sched_pass(sched, start, NULL);
		took_ms[i] = now_ms() - began_ms;
	}
	qsort(took_ms, PASSES, sizeof(double), by_size);
	printf("later ones took %.1f ms (median) and %.1f ms at most\n", took_ms[PASSES / 2],
	       took_ms[PASSES - 1]);
	VEC_EACH(started, &running)
		VEC_FREE(&started->shares);
	VEC_FREE(&running);
}

int main(void)
{
	setvbuf(stdout, NULL, _IONBF, 0);
	measure(1);
	measure(20);
	measure(JOBS / USERS);
	return 0;
}
