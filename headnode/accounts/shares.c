/* Each entry's place in the scheduler, and keeping its usage over a restart. */
#include <sys/param.h>

#include "headnode/accounts/tree.h"
#include "lib/units.h"

/*
 * A restart charges running jobs from when their user's usage was stored, so that must never be much older
 * than a job's start or end. Sooner than this after the last time, it can wait for the next sweep.
 */
#define STORED_AT_ONCE_S 60

_Static_assert((int)MEASURE_CPUS == RESOURCE_CPUS && (int)MEASURE_MEMORY_MB == RESOURCE_MEMORY_MB &&
		       (int)MEASURE_GPUS == RESOURCE_GPUS && (int)MEASURE_NODES == RESOURCE_NODES &&
		       (int)MEASURE_SUBMITTED == RESOURCE_COUNT,
	       "the first measures are the scheduler's resources");

static const struct field past_fields[] = {
	FIELD(struct sched_past, cpu_s),
	FIELD(struct sched_past, as_of_s),
	FIELD_AS("last_run_s", struct sched_past, runs_s[0]),
	FIELD_AS("earlier_run_s", struct sched_past, runs_s[1]),
	{ 0 },
};

static struct sched_amounts amounts(const struct entry *entry, enum limit_scope scope)
{
	struct sched_amounts most;
	for (int resource = 0; resource < RESOURCE_COUNT; resource++)
		most.of[resource] = entry_limit(entry, scope, resource);
	return most;
}

static void limit_owner(struct sched *sched, const struct entry *entry)
{
	struct sched_amounts together = amounts(entry, SCOPE_GROUP);
	if (entry->user)
		together.of[RESOURCE_JOBS] =
			(int64_t)MIN((uint64_t)together.of[RESOURCE_JOBS],
				     (uint64_t)entry_limit(entry, SCOPE_USER, MEASURE_JOBS));
	sched_limit_owner(sched, entry->owner, together,
			  entry->user ? amounts(entry, SCOPE_JOB) : sched_no_limits);
}

struct sched_owner *entry_owner(struct jobs *jobs, struct entry *entry)
{
	while (!entry->owner && entry->set.parent) {
		struct entry *top = entry;
		while (!top->set.parent->owner && top->set.parent->set.parent)
			top = top->set.parent;
		top->owner = sched_add_owner(jobs->sched, top->set.parent->owner, top->set.shares,
					     top->usage_number ? &top->past : NULL);
		limit_owner(jobs->sched, top);
	}
	return entry->owner;
}

static void install_qos(struct jobs *jobs, struct entry *qos)
{
	struct sched_qos_rules rules = { qos->set.priority, amounts(qos, SCOPE_GROUP),
					 amounts(qos, SCOPE_USER), amounts(qos, SCOPE_ACCOUNT),
					 amounts(qos, SCOPE_JOB) };
	struct settings plain = settings_default();
	/* Most sites never touch a QOS, and their jobs need not be counted against one. */
	if (!qos->sched_qos &&
	    (qos->set.priority || memcmp(qos->set.limits, plain.limits, sizeof(plain.limits)) != 0))
		qos->sched_qos = sched_add_qos(jobs->sched);
	if (qos->sched_qos)
		sched_set_qos(jobs->sched, qos->sched_qos, &rules);
}

void tree_install(struct jobs *jobs)
{
	struct accounts *accounts = jobs->accounts;
	tree_survey(accounts);
	VEC_EACH(qos, &accounts->qos)
		install_qos(jobs, *qos);
	VEC_EACH(each, &accounts->all) {
		struct entry *entry = *each;
		if (!entry->owner)
			continue;
		sched_set_shares(jobs->sched, entry->owner, entry->set.shares);
		limit_owner(jobs->sched, entry);
	}
	accounts->installed = true;
}

void accounts_configured(struct step *step)
{
	if (!accounts_of(step->cluster)->installed)
		tree_install(jobs_of(step->cluster));
}

int usage_load(struct accounts *accounts, int64_t number, const json_t *body, struct err *err)
{
	const char *user = js_str(body, "name");
	struct entry *entry = entry_find(accounts, ENTRY_ACCOUNT, js_str(body, "account") ?: ROOT_ACCOUNT);
	if (!entry)
		return err_set(err, -EBADMSG, "its account is missing");
	if (user)
		entry = member_get(accounts, entry_get(accounts, ENTRY_USER, user), entry);
	entry->had_job = number <= UINT32_MAX || json_object_get(body, "uid");
	entry->uid = number <= UINT32_MAX ? number : js_int(body, "uid");
	entry->usage_number = number + 1;
	accounts->last_usage_number = MAX(accounts->last_usage_number, number);
	return fields_read(past_fields, body, &entry->past, err);
}

static void save(struct step *step, struct entry *entry)
{
	struct jobs *jobs = jobs_of(step->cluster);
	struct sched_past past = sched_owner_past(jobs->sched, entry_owner(jobs, entry));
	json_t *body = fields_write(past_fields, &past);
	js_set_text(body, "account", entry->user ? entry->set.parent->name : entry->name);
	if (entry->user)
		js_set_text(body, "name", entry->name);
	if (entry->had_job)
		js_set_int(body, "uid", entry->uid);
	if (!entry->usage_number)
		entry->usage_number = ++jobs->accounts->last_usage_number + 1;
	batch_put(&step->out->batch, RECORD_USAGE, entry->usage_number - 1, body);
	entry->usage_unsaved = false;
	entry->saved_s = past.as_of_s;
}

void usage_mark(struct entry *entry)
{
	for (; entry->set.parent; entry = entry->set.parent)
		entry->usage_unsaved = true;
}

void accounts_note(struct step *step, const struct job *job)
{
	struct jobs *jobs = jobs_of(step->cluster);
	struct entry *entry = charge_of(jobs->accounts, job).member;
	if (job_ended(job))
		sched_owner_ran(entry_owner(jobs, entry), job_elapsed_s(job, step->now_ms));
	usage_mark(entry);
	for (; entry->set.parent; entry = entry->set.parent)
		if (llabs(step->now_ms / SECOND_MS - entry->saved_s) >= STORED_AT_ONCE_S)
			save(step, entry);
}

void accounts_sweep(struct step *step)
{
	VEC_EACH(entry, &accounts_of(step->cluster)->all)
		if ((*entry)->usage_unsaved)
			save(step, *entry);
}
