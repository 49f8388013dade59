/* For "drover why": the rule that holds a job back, and when or how that ends. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/access/internal.h"
#include "headnode/jobs/why.h"
#include "lib/units.h"

static const struct reservation *with_id(const struct access *access, uint32_t id)
{
	VEC_EACH(reservation, &access->reservations)
		if (reservation_id(reservation) == id)
			return reservation;
	return NULL;
}

static void explain_window(const struct step *step, const struct job *job, const char *label,
			   json_t *sentences)
{
	const struct config *config = step->cluster->config;
	AUTO(buf_free) struct buf hours = { 0 };
	bool must_end = false;
	VEC_EACH(window, &config->windows)
		if (window->partitions & job->sched.request.partitions &&
		    audience_has_any(step->cluster, &window->audience, job))
			buf_printf(&hours, "%s%s", hours.len ? ", " : "", window->hours_text);
	for (uint64_t left = job->sched.request.partitions; left; left &= left - 1)
		must_end |= config->partitions.items[__builtin_ctzll(left)].end_within_window;
	why_say(sentences, "Job %s waits for its hours in partition %s, which are %s.", label, job->partition,
		buf_str(&hours));
	if (must_end)
		why_say(sentences, "It must end within them, and its time limit is %s.",
			format_duration(job->sched.time_limit_s).s);
	int64_t open_s = sched_next_window_s(jobs_of(step->cluster)->sched, &job->sched);
	if (open_s != SCHED_NEVER)
		why_say(sentences, "It may start from %s.", format_time(open_s * SECOND_MS).s);
}

static void explain_reserved(const struct step *step, const struct job *job, const char *label,
			     json_t *sentences)
{
	const struct reservation *other =
		with_id(access_of(step->cluster), sched_reservation_in_way(&job->sched));
	if (!other) {
		why_say(sentences, "Job %s waits for nodes that are reserved; 'sinfo -T' shows them.", label);
		return;
	}
	AUTO(buf_free) struct buf people = { 0 };
	if (reservation_is(other, "MAINT"))
		buf_add_str(&people, "maintenance");
	else
		audience_describe(&other->audience, &people);
	why_say(sentences, "Job %s waits because the reservation %s keeps %s for %s from %s to %s.", label,
		other->name, other->nodes, buf_str(&people),
		format_time(other->current.start_s * SECOND_MS).s,
		format_time(other->current.end_s * SECOND_MS).s);
	if (!other->active)
		why_say(sentences, "With its time limit of %s, it might still be running when that begins.",
			format_duration(job->sched.time_limit_s).s);
	if (!job->reservation && audience_has_any(step->cluster, &other->audience, job))
		why_say(sentences,
			"It may use those nodes itself after 'scontrol update job=%" PRId64
			" reservation=%s'.",
			job->sched.id, other->name);
}

static void explain_own_reservation(const struct step *step, const struct job *job, const char *label,
				    json_t *sentences)
{
	const struct reservation *own = reservation_named(access_of(step->cluster), job->reservation);
	if (own && !own->active)
		why_say(sentences, "Job %s waits for its reservation %s, which begins at %s.", label,
			own->name, format_time(own->current.start_s * SECOND_MS).s);
	else
		why_say(sentences, "Job %s waits for its reservation %s.", label, job->reservation);
}

bool access_explain_obstacle(const struct cluster *cluster, const struct job *job,
			     const struct sched_obstacle *obstacle, struct buf *out)
{
	static const char *const units[RESOURCE_COUNT] = { [RESOURCE_JOBS] = "running job",
							   [RESOURCE_CPUS] = "CPU",
							   [RESOURCE_MEMORY_MB] = "MiB of memory",
							   [RESOURCE_GPUS] = "GPU",
							   [RESOURCE_NODES] = "node" };
	if (obstacle->limit == LIMIT_LICENCE)
		buf_printf(out,
			   "it needs %" PRId64 " of the licence %s, of which there are %" PRId64
			   ", with %" PRId64 " in use",
			   obstacle->wanted, access_of(cluster)->licence_names.items[obstacle->number],
			   obstacle->most, obstacle->held);
	else if (obstacle->limit == LIMIT_PARTITION_EACH_USER)
		buf_printf(out,
			   "partition %s allows each user %" PRId64 " %s%s; %s has %" PRId64
			   ", and this job needs %" PRId64,
			   cluster->config->partitions.items[obstacle->number].name, obstacle->most,
			   units[obstacle->resource],
			   obstacle->most == 1 || obstacle->resource == RESOURCE_MEMORY_MB ? "" : "s",
			   job->user, obstacle->held, obstacle->wanted);
	return obstacle->limit == LIMIT_LICENCE || obstacle->limit == LIMIT_PARTITION_EACH_USER;
}

bool access_explain(const struct step *step, const struct job *job, json_t *sentences)
{
	AUTO(freep) char *label = job_label(job);
	switch (sched_wait_of(&job->sched)) {
	case WAIT_WINDOW:
		explain_window(step, job, label, sentences);
		return true;
	case WAIT_RESERVED:
		explain_reserved(step, job, label, sentences);
		return true;
	case WAIT_RESERVATION:
		explain_own_reservation(step, job, label, sentences);
		return true;
	default:
		return false;
	}
}

/* Its nodes are compared with the job's needs one by one, so a job that passes may still not fit. */
static bool explain_small_reservation(const struct cluster *cluster, const struct job *job, struct buf *out)
{
	const struct reservation *own = reservation_named(access_of(cluster), job->reservation);
	struct job_size there = { 0 }, size = job_size(job);
	VEC_EACH(id, &own->node_ids) {
		bool suits =
			sched_could_use(jobs_of(cluster)->sched, *id, &job->sched.request, OUTLOOK_ALL_UP);
		there.nodes += suits;
		there.cpus += suits ? node_by_id(cluster, *id)->size.cpus : 0;
	}
	if (there.nodes >= MAX(job->sched.request.min_nodes, 1) && there.cpus >= size.cpus)
		return false;
	buf_printf(out,
		   "the reservation %s has %s, of which %" PRId64 " with %" PRId64
		   " CPUs suit the job and are in partition %s",
		   own->name, own->nodes, there.nodes, there.cpus, job->partition);
	return true;
}

bool access_explain_never(const struct cluster *cluster, const struct job *job, struct buf *out)
{
	struct sched *sched = jobs_of(cluster)->sched;
	struct sched_obstacle obstacle = sched_lasting_obstacle(sched, &job->sched);
	if (access_explain_obstacle(cluster, job, &obstacle, out))
		return true;
	if (sched_next_window_s(sched, &job->sched) == SCHED_NEVER) {
		buf_printf(out,
			   "in partition %s it must end within its hours, which are never as long as its "
			   "--time of %s",
			   job->partition, format_duration(job->sched.time_limit_s).s);
		return true;
	}
	return reservation_named(access_of(cluster), job->reservation) &&
	       explain_small_reservation(cluster, job, out);
}

bool access_explain_bar(const struct cluster *cluster, const struct job *job, struct buf *out)
{
	struct job trial = *job;
	struct err err;
	trial.reservation = job->reservation ? xstrdup(job->reservation) : NULL;
	int r = rules_admit(cluster, job, &err);
	r = r < 0 ? r : reservations_admit(cluster, &trial, &err);
	free(trial.reservation);
	/* What comes before the colon is Slurm's refusal. */
	if (r < 0)
		buf_add_str(out, strstr(err.text, ": ") + 2);
	if (r == -ENOENT)
		buf_printf(out,
			   ", and 'scontrol update job=%" PRId64 " reservation=' lets it run without one",
			   job->sched.id);
	return r < 0;
}
