/* Whether a job may have its account and QOS, and be submitted at all. */
#include <inttypes.h>
#include <sys/param.h>

#include "headnode/accounts/tree.h"
#include "lib/text.h"
#include "lib/units.h"

#define INVALID_ACCOUNT "Invalid account or account/partition combination specified"
#define INVALID_QOS "Invalid qos specification"
#define VIOLATES_POLICY                                                                                      \
	"Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"

static int refuse_account(const struct job *job, const struct entry *user, bool exists, struct err *err)
{
	AUTO(buf_free) struct buf own = { 0 };
	VEC_EACH(member, &user->members)
		if ((*member)->set.added)
			buf_printf(&own, "%s%s", own.len ? ", " : "", (*member)->set.parent->name);
	AUTO(freep)
	char *cause = exists         ? xasprintf("%s is not in account %.100s", job->user, job->account)
		      : job->account ? xasprintf("there is no account '%.100s'", job->account)
				     : xasprintf("this cluster needs an account, and %s has none", job->user);
	if (own.len)
		return err_set(err, -EACCES, "%s; use --account with one of: %s", cause, own.data);
	return err_set(err, -EACCES, "%s; ask an admin to run 'sacctmgr add user %s account=%.100s'", cause,
		       job->user, exists ? job->account : "NAME");
}

int charge_check_account(const struct cluster *cluster, const struct job *job, struct charge charge,
			 struct err *err)
{
	const struct accounts *accounts = accounts_of(cluster);
	const struct entry *named = entry_added(accounts, ENTRY_ACCOUNT, job->account);
	bool as_charged = !job->account || named == charge.member->set.parent;
	if (as_charged &&
	    (charge.member->set.added || (!job->uid && charge.member->set.parent == accounts->root)))
		return 0;
	if (!cluster->config->require_account && !(named && named->closed))
		return 0;
	return refuse_account(job, charge.member->user, named, err);
}

static int refuse_qos(const struct cluster *cluster, const struct entry *member, const char *name,
		      struct err *err)
{
	AUTO(buf_free) struct buf allowed = { 0 };
	entry_list_qos(cluster, member, &allowed);
	const char *advice = allowed.len ? "use --qos with one of: " : "ask an admin for one";
	if (!accounts_have_qos(cluster, name))
		return err_set(err, -ENOENT, "there is no QOS '%.100s'; %s%s", name, advice,
			       buf_str(&allowed));
	return err_set(err, -EACCES, "%s may not use QOS %s; %s%s", entry_title(member).s, name, advice,
		       buf_str(&allowed));
}

int charge_check_qos(const struct cluster *cluster, struct charge charge, struct err *err)
{
	if (entry_may_use(charge.member, charge.qos, !cluster->config->require_account))
		return 0;
	return refuse_qos(cluster, charge.member, charge.qos->name, err);
}

const struct entry *charge_wall(struct charge charge, int64_t *ret_wall_s)
{
	uint64_t own_s = entry_limit(charge.member, SCOPE_JOB, MEASURE_WALL_S);
	uint64_t qos_s = entry_limit(charge.qos, SCOPE_JOB, MEASURE_WALL_S);
	*ret_wall_s = (int64_t)MIN(own_s, qos_s);
	return *ret_wall_s == NO_LIMIT ? NULL : qos_s <= own_s ? charge.qos : charge.member;
}

/* A limit that the user never chose must not keep the job from starting. */
static void shorten_default_time(const struct config *config, struct job *job, struct charge charge)
{
	int64_t wall_s;
	if (job->sched.time_limit_s || !charge_wall(charge, &wall_s) || job->time_min_s > wall_s)
		return;
	const char *names = job->partition ?: config->default_partition ?: "";
	AUTO(freep) char *first = xmemdup(names, strcspn(names, ","));
	int partition = config_find_partition(config, first);
	if (partition < 0 || (uint64_t)config->partitions.items[partition].default_time_s > (uint64_t)wall_s)
		job->sched.time_limit_s = wall_s;
}

int accounts_choose(const struct cluster *cluster, const struct request *request, struct job *job,
		    struct err *err)
{
	struct accounts *accounts = accounts_of(cluster);
	struct charge charge = charge_of(accounts, job);
	const struct entry *account = entry_added(accounts, ENTRY_ACCOUNT, job->account);
	const struct entry *qos = entry_added(accounts, ENTRY_QOS, job->qos);
	/* Its user can still change the rest of a job whose account or QOS has been taken away. */
	bool new_account = !job->sched.id || js_str(request->header, "account");
	bool new_qos = !job->sched.id || js_str(request->header, "qos");
	if (new_account && charge_check_account(cluster, job, charge, err) < 0)
		return err_prefix(err, -EACCES, INVALID_ACCOUNT);
	int r = 0;
	if (new_qos && job->qos && !qos && (accounts->own_qos || cluster->config->require_account))
		r = refuse_qos(cluster, charge.member, job->qos, err);
	else if (new_qos || new_account)
		r = charge_check_qos(cluster, charge, err);
	if (r < 0)
		return err_prefix(err, r, INVALID_QOS);
	job_own_text(job);
	if (account)
		str_replace(&job->account, account->name);
	if (qos)
		str_replace(&job->qos, qos->name);
	accounts_attach(jobs_of(cluster), job);
	shorten_default_time(cluster->config, job, charge);
	return 0;
}

/* Jobs that come to a tally: new ones, or those that leave @from for it. */
struct arrival {
	const struct tally *from;
	int64_t jobs;
};

static int check_room(struct arrival arrival, const struct entry *entry, enum limit_scope scope, int64_t held,
		      struct err *err)
{
	static const char *const words[2][SCOPE_COUNT] = {
		{ [SCOPE_GROUP] = "AssocGrpSubmitJobsLimit", [SCOPE_USER] = "AssocMaxSubmitJobLimit" },
		{ [SCOPE_GROUP] = "QOSGrpSubmitJobsLimit",
		  [SCOPE_USER] = "QOSMaxSubmitJobPerUserLimit",
		  [SCOPE_ACCOUNT] = "MaxSubmitJobsPerAccount" },
	};
	int64_t most = entry_limit(entry, scope, MEASURE_SUBMITTED);
	if (most == NO_LIMIT || held + arrival.jobs <= most)
		return 0;
	AUTO(buf_free) struct buf name = { 0 };
	limit_name(entry->kind, scope, MEASURE_SUBMITTED, &name);
	return err_set(err, -EDQUOT,
		       VIOLATES_POLICY ": %s: %s has %s=%" PRId64 ", with %" PRId64
				       " waiting or running, and this would add %" PRId64 "; %s",
		       words[entry->kind == ENTRY_QOS][scope], entry_title(entry).s, name.data, most, held,
		       arrival.jobs,
		       arrival.jobs <= most ? "submit it when some have ended"
		       : most               ? "submit fewer tasks at a time"
					    : "ask an admin");
}

static int64_t submitted_by(const struct entry *user, const struct entry *qos)
{
	int64_t jobs = 0;
	VEC_EACH(member, &user->members)
		VEC_EACH(tally, &(*member)->tallies)
			jobs += (*tally)->qos == qos ? (*tally)->jobs : 0;
	return jobs;
}

/* A limit under which the jobs are counted already is not checked again. */
static int check_submit_limits(struct arrival arrival, const struct tally *to, struct err *err)
{
	const struct entry *member = to->entry, *qos = to->qos,
			   *was = arrival.from ? arrival.from->entry : NULL;
	const struct entry *user = member->user;
	int r = was == member ? 0 : check_room(arrival, member, SCOPE_USER, member->submitted, err);
	for (const struct entry *above = member; r >= 0 && above && !entry_within(was, above);
	     above = above->set.parent)
		r = check_room(arrival, above, SCOPE_GROUP, above->submitted, err);
	if (r >= 0 && !(arrival.from && arrival.from->of_account == to->of_account))
		r = check_room(arrival, qos, SCOPE_ACCOUNT, to->of_account->jobs, err);
	if (r < 0 || (arrival.from && arrival.from->qos == qos))
		return r;
	r = check_room(arrival, qos, SCOPE_USER, submitted_by(user, qos), err);
	return r < 0 ? r : check_room(arrival, qos, SCOPE_GROUP, qos->submitted, err);
}

int accounts_admit_next(const struct cluster *cluster, const struct job *job, int64_t *tasks, struct err *err)
{
	struct jobs *jobs = jobs_of(cluster);
	struct charge charge = charge_of(jobs->accounts, job);
	/* A change is tried on a copy, which is not counted anywhere and has no indexes. */
	const struct job *real = job->sched.id ? job_find(jobs, job->sched.id) ?: job : job;
	*tasks += MAX(real->indexes.count, 1);
	return check_submit_limits((struct arrival){ job_ended(real) ? NULL : real->tally, *tasks },
				   tally_get(charge.member, charge.qos), err);
}

int accounts_admit(const struct cluster *cluster, struct job *job, struct err *err)
{
	struct charge charge = charge_of(accounts_of(cluster), job);
	bool denies = charge.qos->set.deny_on_limit;
	int64_t wall_s, tasks = 0;
	if (charge_wall(charge, &wall_s) && job->time_min_s > 0 && job->time_min_s <= wall_s)
		job->sched.time_limit_s = (int64_t)MIN((uint64_t)job->sched.time_limit_s, (uint64_t)wall_s);
	int r = accounts_admit_next(cluster, job, &tasks, err);
	if (r < 0 || !denies)
		return r;
	AUTO(buf_free) struct buf why = { 0 };
	const char *word = explain_lasting_limit(cluster, job, &why);
	return word ? err_set(err, -EDQUOT, VIOLATES_POLICY ": %s: %s", word, why.data) : 0;
}
