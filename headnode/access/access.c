/* Keeping the scheduler told of the rules, and of how each job and node stands to them. */
#include <inttypes.h>

#include "headnode/access/internal.h"
#include "headnode/accounts/accounts.h"
#include "headnode/hardware/hardware.h"
#include "headnode/jobs/fit.h"
#include "lib/text.h"

struct access *access_new(void)
{
	return xcalloc(1, sizeof(struct access));
}

void access_free(struct access *access)
{
	VEC_EACH(reservation, &access->reservations)
		reservation_free(reservation);
	VEC_EACH(name, &access->licence_names)
		free(*name);
	VEC_FREE(&access->reservations);
	VEC_FREE(&access->licence_names);
	free(access);
}

static int check_names(const struct cluster *cluster, bool (*exists)(const struct cluster *, const char *),
		       const char *list, const char *section, const char *subject, struct err *err)
{
	const char *kind = exists == accounts_have ? "account" : "qos";
	AUTO(freep) char *copy = list ? xstrdup(list) : NULL;
	for (char *rest = copy, *name; (name = strsep(&rest, ","));)
		if (!exists(cluster, name))
			return err_set(
				err, -ENOENT,
				"[%s %s] names the %s '%s', and there is none; 'sacctmgr add %s %s' makes it",
				section, subject, kind, name, kind, name);
	return 0;
}

int access_check_config(const struct cluster *cluster, const struct config *config, struct err *err)
{
	int r = 0;
	VEC_EACH(p, &config->partitions) {
		r = r < 0 ? r
			  : check_names(cluster, accounts_have, p->allowed.accounts, "partition", p->name,
					err);
		r = r < 0 ? r
			  : check_names(cluster, accounts_have_qos, p->allowed_qos, "partition", p->name,
					err);
	}
	VEC_EACH(w, &config->windows)
		r = r < 0 ? r
			  : check_names(cluster, accounts_have, w->audience.accounts, "window", w->name, err);
	return r;
}

static bool names(const char *list, const char *word, const char *kind, const char *name, struct buf *out)
{
	bool found = list && text_list_has_any_case(list, word);
	if (found)
		buf_printf(out, "the %s %s", kind, name);
	return found;
}

bool access_names_account(const struct cluster *cluster, const char *account, struct buf *out)
{
	VEC_EACH(partition, &cluster->config->partitions)
		if (names(partition->allowed.accounts, account, "partition", partition->name, out))
			return true;
	VEC_EACH(window, &cluster->config->windows)
		if (names(window->audience.accounts, account, "window", window->name, out))
			return true;
	VEC_EACH(reservation, &access_of(cluster)->reservations)
		if (names(reservation->audience.accounts, account, "reservation", reservation->name, out))
			return true;
	return false;
}

bool access_names_qos(const struct cluster *cluster, const char *qos, struct buf *out)
{
	VEC_EACH(partition, &cluster->config->partitions)
		if (names(partition->allowed_qos, qos, "partition", partition->name, out))
			return true;
	return false;
}

/* Partitions go by their place in the file, which an edit can change under a running job. */
static void follow_partition(const struct cluster *cluster, struct job *job)
{
	int found = config_find_partition(cluster->config, job->partition);
	uint32_t partition = found < 0 ? SCHED_PARTITIONS_MAX : found;
	if (partition == job->sched.partition)
		return;
	struct jobs *jobs = jobs_of(cluster);
	AUTO(sched_shares_free) sched_shares shares = job_shares(job);
	int64_t end_s = sched_run_end_s(job->sched.run);
	VEC_EACH(share, &shares)
		sched_release(jobs->sched, job->sched.run, share);
	job->sched.partition = partition;
	job->sched.run = sched_claim(jobs->sched, &job->sched, end_s, &shares);
	job_review(jobs, job);
}

void access_configured(struct step *step)
{
	const struct cluster *cluster = step->cluster;
	struct err err;
	/* A reload has been checked. At start-up it must go on, since accounts are added through it. */
	if (access_check_config(cluster, cluster->config, &err) < 0)
		step_log(step, "%s", err.text);
	rules_configure(cluster);
	licences_configure(cluster);
	VEC_EACH(there, &jobs_of(cluster)->nodes)
		VEC_EACH(job, &there->jobs)
			follow_partition(cluster, *job);
	VEC_EACH(reservation, &access_of(cluster)->reservations)
		reservation->current = (struct period){ 0 };
	access_tick(step);
}

/* FNV-1a. Should two collide, a job may get unlike nodes, which it always may. */
static uint32_t number_for(const char *text)
{
	uint32_t hash = 2166136261u;
	for (const char *c = text; c && *c; c++)
		hash = (hash ^ (unsigned char)*c) * 16777619u;
	return text ? hash | 1 : 0;
}

void access_node_changed(struct step *step, const struct node *node)
{
	sched_set_place(jobs_of(step->cluster)->sched, node->id,
			number_for(FACT_TEXT(&node->facts, FACT_CPU)),
			number_for(node_switch(step->cluster->config, node)));
}

void access_attach(const struct cluster *cluster, struct job *job)
{
	const struct reservation *reservation = reservation_named(access_of(cluster), job->reservation);
	job->sched.user = job->uid;
	job->sched.reservation = reservation ? reservation_id(reservation) : 0;
	job->sched.windows = rules_windows_of(cluster, job);
	licences_attach(access_of(cluster), job);
}

int access_admit(const struct cluster *cluster, struct job *job, struct err *err)
{
	int r = rules_admit(cluster, job, err);
	r = r < 0 ? r : licences_admit(cluster->config, job, err);
	return r < 0 ? r : reservations_admit(cluster, job, err);
}

const char *access_bar(const struct cluster *cluster, struct job *job)
{
	const struct reservation *reservation = reservation_named(access_of(cluster), job->reservation);
	job->sched.request.partitions = access_partitions(
		cluster, job, partitions_named(cluster->config, job->partition), job_least_time(job));
	if (!job->sched.request.partitions)
		return rules_bar(cluster, job);
	if (!job->reservation)
		return NULL;
	return !reservation                                             ? "ReservationDeleted"
	       : audience_has_any(cluster, &reservation->audience, job) ? NULL
									: "ReservationInvalid";
}

bool access_preempt(struct step *step)
{
	struct jobs *jobs = jobs_of(step->cluster);
	bool any = false;
	for (struct sched_preemption wanted; sched_take_preemption(jobs->sched, &wanted);) {
		struct job *job = job_find(jobs, wanted.id);
		if (!job || job->state != STATE_RUNNING)
			continue;
		any = job_own_run(job)->preempted = true;
		if (job_run(job)->ready && (job->interactive || job->no_requeue))
			job_end(step, job, STATE_PREEMPTED);
		else
			job_requeue(step, job,
				    xasprintf("it ran in the scavenger partition %s, and job %" PRId64
					      " needed its room",
					      job->partition, wanted.for_id));
	}
	return any;
}
