#include "cli/slurm/report/filter.h"

#include <sys/param.h>

#include "lib/hostlist.h"
#include "lib/text.h"
#include "lib/units.h"

/* The later ones are Slurm's alone. A script may ask for them, and finds none. */
static const char *const states[][2] = {
	{ "COMPLETING", "CG" }, { "PENDING", "PD" },     { "RUNNING", "R" },    { "COMPLETED", "CD" },
	{ "CANCELLED", "CA" },  { "FAILED", "F" },       { "TIMEOUT", "TO" },   { "NODE_FAIL", "NF" },
	{ "SUSPENDED", "S" },   { "CONFIGURING", "CF" }, { "PREEMPTED", "PR" }, { "OUT_OF_MEMORY", "OOM" },
};

int state_rank(const char *state)
{
	size_t i = 0;
	while (i < ARRAY_SIZE(states) && strcasecmp(states[i][0], state) != 0 &&
	       strcasecmp(states[i][1], state) != 0)
		i++;
	return (int)i;
}

const char *state_code(const char *state)
{
	size_t rank = state_rank(state);
	return rank < ARRAY_SIZE(states) ? states[rank][1] : state;
}

/* A bit for each rank. */
static int parse_states(const char *list, unsigned *ret_mask, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(list);
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		size_t rank = state_rank(item);
		if (strcasecmp(item, "all") == 0)
			*ret_mask = ~0u;
		else if (rank == ARRAY_SIZE(states))
			return err_set(err, -EINVAL, "Invalid job state specified: %s", item);
		*ret_mask |= 1u << rank;
	}
	return 0;
}

/* Narrows the query to the span of the ids, and notes each one in @wanted. */
static int parse_ids(const char *list, json_t *query, json_t *wanted, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(list);
	int64_t least = INT64_MAX, most = 0;
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		int64_t id = 0;
		if (parse_int(item, 1, INT64_MAX, &id, NULL) < 0)
			return err_set(err, -EINVAL, "Invalid job id: %s", item);
		least = MIN(least, id);
		most = MAX(most, id);
		js_set_bool(wanted, item + strspn(item, " +0"), true);
	}
	js_set_int(query, "after", least - 1);
	js_set_int(query, "last", most);
	return 0;
}

static bool runs_on(row_t job, const struct hostlist *nodes)
{
	AUTO(hostlist_free) struct hostlist own = { 0 };
	hostlist_parse(&own, job[JOB_NODES], NULL);
	VEC_EACH(a, &own.names)
		VEC_EACH(b, &nodes->names)
			if (streq(*a, *b))
				return true;
	return false;
}

static bool matches(const struct job_filter *f, row_t job)
{
	return (!f->mine || cell_number(job, JOB_UID) == getuid()) &&
	       (!f->users || text_list_has(f->users, job[JOB_USER]) ||
		text_list_has(f->users, job[JOB_UID])) &&
	       (!f->names || streq(f->names, job[JOB_NAME]) || text_list_has(f->names, job[JOB_NAME])) &&
	       (!f->partitions || text_list_has_any_case(f->partitions, job[JOB_PARTITION]));
}

int jobs_select(const struct job_filter *filter, struct rows *ret_all, job_rows *ret_chosen, struct err *err)
{
	AUTO_JSON *query = js_pack("{s:b}", "ended", filter->states || filter->ids);
	AUTO_JSON *ids = json_object();
	AUTO(hostlist_free) struct hostlist nodes = { 0 };
	unsigned mask = 0;
	int r = parse_states(filter->states ? filter->states : "CG,PD,R", &mask, err);
	if (r >= 0 && filter->ids)
		r = parse_ids(filter->ids, query, ids, err);
	if (r >= 0 && filter->nodes)
		r = hostlist_parse(&nodes, filter->nodes, err);
	r = r < 0 ? r : rows_fetch("job.list", TAKE(query), JOB_COLUMNS, ret_all, err);
	for (size_t i = 0; r >= 0 && i < ret_all->count; i++) {
		row_t job = rows_at(ret_all, i);
		if ((mask >> state_rank(job[JOB_STATE]) & 1) && (!filter->ids || js_bool(ids, job[JOB_ID])) &&
		    matches(filter, job) && (!filter->nodes || runs_on(job, &nodes)))
			VEC_PUSH(ret_chosen, job);
	}
	return r;
}
