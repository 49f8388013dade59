/* Why its account or QOS holds a job: Slurm's word for it, and a sentence. */
#include <inttypes.h>

#include "headnode/accounts/tree.h"
#include "lib/units.h"

/* clang-format off */
static const struct {
	enum limit_scope scope;
	const char *words[RESOURCE_COUNT];
} limits[] = {
	[LIMIT_OWNER_TOGETHER] = { SCOPE_GROUP,
		{ "AssocGrpJobsLimit", "AssocGrpCpuLimit", "AssocGrpMemLimit", "AssocGrpGRES", "AssocGrpNodeLimit" } },
	[LIMIT_OWNER_EACH_JOB] = { SCOPE_JOB,
		{ "AssocMaxJobsLimit", "AssocMaxCpuPerJobLimit", "AssocMaxMemPerJob", "AssocMaxGRESPerJob",
		  "AssocMaxNodePerJobLimit" } },
	[LIMIT_QOS_TOGETHER] = { SCOPE_GROUP,
		{ "QOSGrpJobsLimit", "QOSGrpCpuLimit", "QOSGrpMemLimit", "QOSGrpGRES", "QOSGrpNodeLimit" } },
	[LIMIT_QOS_EACH_USER] = { SCOPE_USER,
		{ "QOSMaxJobsPerUserLimit", "QOSMaxCpuPerUserLimit", "QOSMaxMemoryPerUser", "QOSMaxGRESPerUser",
		  "QOSMaxNodePerUserLimit" } },
	[LIMIT_QOS_EACH_ACCOUNT] = { SCOPE_ACCOUNT,
		{ "MaxJobsPerAccount", "MaxCpuPerAccount", "MaxMemoryPerAccount", "MaxGRESPerAccount",
		  "MaxNodePerAccount" } },
	[LIMIT_QOS_EACH_JOB] = { SCOPE_JOB,
		{ "QOSJobLimit", "QOSMaxCpuPerJobLimit", "QOSMaxMemoryPerJob", "QOSMaxGRESPerJob",
		  "QOSMaxNodePerJobLimit" } },
};
/* clang-format on */

static bool is_ours(const struct sched_obstacle *obstacle)
{
	return obstacle->limit < ARRAY_SIZE(limits) && limits[obstacle->limit].words[0];
}

/* The scheduler knows only the lower of a member's MaxJobs and GrpJobs. */
static bool is_max_jobs(const struct entry *member, const struct sched_obstacle *obstacle)
{
	return member && obstacle->limit == LIMIT_OWNER_TOGETHER && obstacle->resource == RESOURCE_JOBS &&
	       obstacle->owner == member->owner &&
	       obstacle->most != entry_limit(member, SCOPE_GROUP, MEASURE_JOBS);
}

static const char *word_for(const struct entry *member, const struct sched_obstacle *obstacle)
{
	if (!is_ours(obstacle))
		return "AssociationResourceLimit";
	return is_max_jobs(member, obstacle) ? "AssocMaxJobsLimit"
					     : limits[obstacle->limit].words[obstacle->resource];
}

const char *accounts_wait_word(const struct job *job, const struct sched_obstacle *obstacle)
{
	return word_for(job->tally ? job->tally->entry : NULL, obstacle);
}

static void add_amount(struct buf *out, enum sched_resource resource, int64_t amount)
{
	static const char *const nouns[RESOURCE_COUNT] = { "job", "CPU", NULL, "GPU", "node" };
	if (resource == RESOURCE_MEMORY_MB)
		buf_printf(out, "%" PRId64 " MiB of memory", amount);
	else
		buf_printf(out, "%" PRId64 " %s%s", amount, nouns[resource], amount == 1 ? "" : "s");
}

static void describe(struct charge charge, const struct sched_obstacle *obstacle, struct buf *out)
{
	static const char *const spans[SCOPE_COUNT] = { "in use at once", "in each job",
							"in use by each user", "in use by each account" };
	bool of_owner = obstacle->limit == LIMIT_OWNER_TOGETHER || obstacle->limit == LIMIT_OWNER_EACH_JOB;
	const struct entry *entry = of_owner ? charge.member : charge.qos;
	while (obstacle->limit == LIMIT_OWNER_TOGETHER && entry->set.parent &&
	       entry->owner != obstacle->owner)
		entry = entry->set.parent;
	enum limit_scope scope = limits[obstacle->limit].scope;
	buf_printf(out, "%s may have ", entry_title(entry).s);
	add_amount(out, obstacle->resource, obstacle->most);
	buf_printf(out, " %s (", spans[scope]);
	limit_name(entry->kind, is_max_jobs(charge.member, obstacle) ? SCOPE_USER : scope,
		   (enum limit_measure)obstacle->resource, out);
	buf_add_str(out, ")");
	if (obstacle->wanted <= obstacle->most)
		buf_printf(out, "; %" PRId64 " %s in use", obstacle->held,
			   obstacle->held == 1 ? "is" : "are");
	if (obstacle->resource != RESOURCE_JOBS)
		buf_printf(out, ", and the job needs %" PRId64, obstacle->wanted);
}

static const char *check_wall(const struct job *job, struct charge charge, struct buf *out)
{
	int64_t wall_s;
	const struct entry *entry = charge_wall(charge, &wall_s);
	if (!entry || (uint64_t)job->sched.time_limit_s <= (uint64_t)wall_s)
		return NULL;
	if (out)
		buf_printf(out, "%s may run a job for %s (MaxWall), and this one has a --time of %s",
			   entry_title(entry).s, format_duration(wall_s).s,
			   format_duration(job->sched.time_limit_s).s);
	return entry->kind == ENTRY_QOS ? "QOSMaxWallDurationPerJobLimit" : "AssocMaxWallDurationPerJobLimit";
}

static const char *check_rights(const struct cluster *cluster, const struct job *job, struct charge charge,
				struct err *err)
{
	if (charge_check_account(cluster, job, charge, err) < 0)
		return "InvalidAccount";
	return charge_check_qos(cluster, charge, err) < 0 ? "InvalidQOS" : NULL;
}

const char *accounts_bar(const struct cluster *cluster, const struct job *job)
{
	struct charge charge = charge_of(accounts_of(cluster), job);
	return check_rights(cluster, job, charge, NULL) ?: check_wall(job, charge, NULL);
}

const char *explain_lasting_limit(const struct cluster *cluster, const struct job *job, struct buf *out)
{
	struct charge charge = charge_of(accounts_of(cluster), job);
	const char *word = check_wall(job, charge, out);
	if (word)
		return word;
	struct sched_obstacle obstacle = sched_lasting_obstacle(jobs_of(cluster)->sched, &job->sched);
	if (!is_ours(&obstacle))
		return NULL;
	describe(charge, &obstacle, out);
	return word_for(charge.member, &obstacle);
}

bool accounts_explain(const struct cluster *cluster, const struct job *job, struct buf *out)
{
	struct charge charge = charge_of(accounts_of(cluster), job);
	struct err err;
	if (check_rights(cluster, job, charge, &err)) {
		buf_add_str(out, err.text);
		return true;
	}
	if (explain_lasting_limit(cluster, job, out))
		return true;
	if (!job->sched.line || sched_wait_of(&job->sched) != WAIT_LIMIT)
		return false;
	struct sched_obstacle obstacle = sched_obstacle_of(&job->sched);
	if (is_ours(&obstacle))
		describe(charge, &obstacle, out);
	return is_ours(&obstacle);
}
