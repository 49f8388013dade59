#include "headnode/jobs/listing/totals.h"

#include <sys/param.h>

struct group {
	struct buf keys; /* its first cells */
	int64_t jobs, last_job;
	double cpu_ms, gpu_ms, memory_mb_ms;
};

struct totals {
	int64_t since_ms, until_ms;
	bool by[TOTAL_KEYS];
	VEC(struct group) groups;
	json_t *places; /* in @groups, by their keys */
};

struct totals *totals_new(const json_t *asked)
{
	struct totals *totals = xcalloc(1, sizeof(*totals));
	totals->since_ms = MAX(js_int(asked, "since_ms"), 0);
	totals->until_ms = MIN(js_int(asked, "until_ms") ?: INT64_MAX, js_int(asked, "now_ms"));
	totals->places = json_object();
	size_t i;
	json_t *column;
	json_array_foreach(json_object_get(asked, "totals"), i, column)
		if ((uint64_t)json_integer_value(column) < TOTAL_KEYS)
			totals->by[json_integer_value(column)] = true;
	return totals;
}

void totals_free(struct totals *totals)
{
	VEC_EACH(group, &totals->groups)
		buf_free(&group->keys);
	VEC_FREE(&totals->groups);
	json_decref(totals->places);
	free(totals);
}

static struct group *group_of(struct totals *totals, const struct job *job)
{
	const char *const own[TOTAL_KEYS] = {
		[TOTAL_USER] = job->user, [TOTAL_ACCOUNT] = job->account, [TOTAL_PARTITION] = job->partition
	};
	struct buf keys = { 0 };
	for (int i = 0; i < TOTAL_KEYS; i++)
		buf_add_field(&keys, totals->by[i] && own[i] ? own[i] : "");
	const json_t *place = json_object_getn(totals->places, keys.data, keys.len);
	if (place) {
		buf_free(&keys);
		return &totals->groups.items[json_integer_value(place)];
	}
	json_object_setn_new_nocheck(totals->places, keys.data, keys.len,
				     json_integer((json_int_t)totals->groups.count));
	VEC_PUSH(&totals->groups, (struct group){ .keys = keys });
	return &totals->groups.items[totals->groups.count - 1];
}

void totals_add(struct totals *totals, const struct job *job)
{
	const struct run *run = job_run(job);
	int64_t from_ms = MAX(run->start_ms, totals->since_ms);
	int64_t to_ms = MIN(run->end_ms ? MAX(run->end_ms, run->start_ms) : INT64_MAX, totals->until_ms);
	/* A run that only touches the period belongs to its neighbour, unless it has no length at all. */
	bool starts_within = run->start_ms >= totals->since_ms && run->start_ms < totals->until_ms;
	if (!run->start_ms || (to_ms <= from_ms && !starts_within))
		return;
	struct group *group = group_of(totals, job);
	struct job_size size = job_size(job);
	double held_ms = (double)(to_ms - from_ms);
	group->jobs += group->last_job != job->sched.id;
	group->last_job = job->sched.id;
	group->cpu_ms += (double)size.cpus * held_ms;
	group->gpu_ms += (double)size.gpus * held_ms;
	group->memory_mb_ms += (double)size.memory_mb * held_ms;
}

void totals_write(const struct totals *totals, struct buf *rows)
{
	VEC_EACH(group, &totals->groups) {
		const double figures[] = { (double)group->jobs, group->cpu_ms, group->gpu_ms,
					   group->memory_mb_ms };
		buf_add(rows, group->keys.data, group->keys.len);
		for (size_t i = 0; i < ARRAY_SIZE(figures); i++) {
			buf_printf(rows, "%.0f", figures[i]);
			buf_add_field(rows, "");
		}
	}
}
