/* Each user's place in the scheduler's fair share, and keeping it over a restart. */
#include <sys/param.h>

#include "headnode/accounts/accounts.h"
#include "lib/units.h"

/*
 * A restart charges running jobs from when their user's usage was stored, so that must never be much older
 * than a job's start or end. Sooner than this after the last time, it can wait for the next sweep.
 */
#define STORED_AT_ONCE_S 60
#define EQUAL_SHARES 1

struct sharer {
	uint32_t uid;
	char *name;
	struct sched_owner *owner;
	int64_t saved_s;
	bool unsaved;
};

struct accounts {
	VEC(struct sharer) users; /* by uid */
};

struct accounts *accounts_new(void)
{
	return xcalloc(1, sizeof(struct accounts));
}

void accounts_free(struct accounts *accounts)
{
	VEC_EACH(user, &accounts->users)
		free(user->name);
	VEC_FREE(&accounts->users);
	free(accounts);
}

static const struct field past_fields[] = {
	FIELD(struct sched_past, cpu_s),
	FIELD(struct sched_past, as_of_s),
	FIELD_AS("last_run_s", struct sched_past, runs_s[0]),
	FIELD_AS("earlier_run_s", struct sched_past, runs_s[1]),
	{ 0 },
};

static size_t position(const struct jobs *jobs, uint32_t uid)
{
	size_t low = 0, high = jobs->accounts->users.count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (jobs->accounts->users.items[middle].uid < uid)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* The result moves when another user is added. */
static struct sharer *find_or_add(struct jobs *jobs, uint32_t uid, const char *name,
				  const struct sched_past *past)
{
	size_t at = position(jobs, uid);
	if (at == jobs->accounts->users.count || jobs->accounts->users.items[at].uid != uid) {
		VEC_PUSH(&jobs->accounts->users, (struct sharer){ 0 });
		struct sharer *place = &jobs->accounts->users.items[at];
		memmove(place + 1, place, (jobs->accounts->users.count - at - 1) * sizeof(*place));
		*place = (struct sharer){ uid, xstrdup(name),
					  .owner = sched_add_owner(jobs->sched, NULL, EQUAL_SHARES, past) };
	}
	return &jobs->accounts->users.items[at];
}

void accounts_attach(struct jobs *jobs, struct job *job)
{
	job->sched.owner = find_or_add(jobs, job->uid, job->user, NULL)->owner;
}

int accounts_load(struct jobs *jobs, UNUSED enum record_kind kind, int64_t uid, const json_t *body,
		  struct err *err)
{
	struct sched_past past = { 0 };
	int r = fields_read(past_fields, body, &past, err);
	if (r >= 0)
		find_or_add(jobs, uid, js_str_or_empty(body, "name"), &past);
	return r;
}

static void save(struct step *step, struct sharer *user)
{
	struct sched_past past = sched_owner_past(jobs_of(step->cluster)->sched, user->owner);
	json_t *body = fields_write(past_fields, &past);
	js_set_text(body, "name", user->name);
	batch_put(&step->out->batch, RECORD_USAGE, user->uid, body);
	user->unsaved = false;
	user->saved_s = past.as_of_s;
}

void accounts_note(struct step *step, const struct job *job)
{
	struct sharer *user = find_or_add(jobs_of(step->cluster), job->uid, job->user, NULL);
	if (job_ended(job))
		sched_owner_ran(user->owner, job_elapsed_s(job, step->now_ms));
	user->unsaved = true;
	if (llabs(step->now_ms / SECOND_MS - user->saved_s) >= STORED_AT_ONCE_S)
		save(step, user);
}

void accounts_sweep(struct step *step)
{
	VEC_EACH(user, &jobs_of(step->cluster)->accounts->users)
		if (user->unsaved)
			save(step, user);
}

static void add_figure(struct buf *rows, int decimals, double value)
{
	buf_printf(rows, "%.*f", decimals, value);
	buf_add_field(rows, "");
}

/* A row for each user who has ever had a job. */
int method_job_shares(struct step *step, const struct request *request, UNUSED struct err *err)
{
	struct jobs *jobs = jobs_of(step->cluster);
	const struct sched_policy *policy = &step->cluster->config->policy;
	json_t *header = js_pack("{s:{s:I, s:I, s:I, s:I}}", "weights", "fair_share",
				 (json_int_t)policy->fair_share_weight, "age", (json_int_t)policy->age_weight,
				 "brevity", (json_int_t)policy->brevity_weight, "size",
				 (json_int_t)policy->size_weight);
	js_set_int(header, "columns", SHARE_COLUMNS);
	struct buf rows = { 0 };
	for (size_t i = MAX(js_int(request->header, "after"), 0); i < jobs->accounts->users.count; i++) {
		const struct sharer *user = &jobs->accounts->users.items[i];
		struct sched_standing standing = sched_standing_of(jobs->sched, user->owner);
		buf_add_field(&rows, user->name);
		add_figure(&rows, 0, user->uid);
		add_figure(&rows, 0, EQUAL_SHARES);
		add_figure(&rows, 6, standing.shares);
		add_figure(&rows, 0, (double)sched_owner_past(jobs->sched, user->owner).cpu_s);
		add_figure(&rows, 6, standing.usage);
		add_figure(&rows, 6, standing.fair_share);
		if (rows.len >= PAGE_BYTES) {
			js_set_int(header, "after", (int64_t)i + 1);
			break;
		}
	}
	return reply(step, request->ticket, header, &rows);
}
