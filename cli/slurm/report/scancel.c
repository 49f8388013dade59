#include <inttypes.h>
#include <signal.h>

#include "cli/slurm/options.h"
#include "cli/slurm/report/filter.h"
#include "lib/units.h"

#define JOBS_PER_REQUEST 2000

struct scancel {
	struct job_filter filter;
	int64_t signal;
	bool batch, full, ignored;
};

static int take_signal(const char *value, void *member, struct err *err)
{
	const char *name = strncasecmp(value, "SIG", 3) == 0 ? value + 3 : value;
	for (int number = 1; number < NSIG; number++)
		if (sigabbrev_np(number) && strcasecmp(sigabbrev_np(number), name) == 0) {
			*(int64_t *)member = number;
			return 0;
		}
	if (parse_int(value, 1, NSIG - 1, member, NULL) < 0)
		return err_set(err, -EINVAL, "expected a signal such as USR1 or 10, not '%s'", value);
	return 0;
}

#define AT(member) offsetof(struct scancel, member)

static const struct option_row options[] = {
	{ "user", 'u', "USER", take_text, AT(filter.users), .help = "this user's jobs" },
	{ "me", 0, NULL, take_flag, AT(filter.mine), .help = "your jobs" },
	{ "name", 'n', "NAME", take_text, AT(filter.names), .help = "jobs with this name" },
	{ "partition", 'p', "NAME", take_text, AT(filter.partitions), .help = "jobs in this partition" },
	{ "state", 't', "STATE", take_text, AT(filter.states), .help = "PENDING or RUNNING jobs" },
	{ "nodelist", 'w', "NODES", take_text, AT(filter.nodes), .help = "jobs on these nodes" },
	{ "signal", 's', "SIGNAL", take_signal, AT(signal),
	  .help = "send this to srun's tasks, and cancel nothing" },
	{ "batch", 'b', NULL, take_flag, AT(batch), .help = "send it to the script instead" },
	{ "full", 'f', NULL, take_flag, AT(full), .help = "send it to every process of the job" },
	/* Jobs that have ended are passed over in silence anyway. */
	{ "quiet", 'Q', NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

/* Returns the exit status. */
static int cancel(const struct scancel *scancel, const row_t *jobs, size_t count)
{
	/* SIGKILL for the whole job is Slurm's way to spell a plain cancel. */
	int64_t signal = scancel->signal == SIGKILL && !scancel->batch ? 0 : scancel->signal;
	json_t *ids = json_array(), *id;
	for (size_t i = 0; i < count; i++)
		json_array_append_new(ids, json_integer(cell_number(jobs[i], JOB_ID)));
	json_t *fields = js_pack("{s:o, s:I, s:b, s:b}", "jobs", ids, "signal", (json_int_t)signal, "batch",
				 scancel->batch, "full", scancel->full);

	AUTO(msg_free) struct msg reply = { 0 };
	struct err err;
	struct call call = { msg_call(MSG_REQUEST, "job.cancel", fields),
			     .patience = signal ? ASK_ONCE : ASK_AGAIN };
	if (client_call(call, &reply, &err) < 0)
		return complain(1, "%s", err.text);
	int status = 0;
	size_t i;
	json_array_foreach(json_object_get(reply.header, "denied"), i, id)
		status = complain(1, "Kill job error on job id %" PRId64 ": Access/permission denied",
				  (int64_t)json_integer_value(id));
	return status;
}

int scancel_main(int argc, char **argv)
{
	struct scancel scancel = { 0 };
	struct job_filter *filter = &scancel.filter;
	struct err err;
	int first = options_parse(&(struct option_set){ "scancel [OPTION...] [JOB...]", .rows = options },
				  argc, argv, &scancel, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	AUTO(buf_free) struct buf ids = { 0 };
	for (int i = first; i < argc; i++)
		buf_printf(&ids, "%s%s", i > first ? "," : "", argv[i]);
	filter->ids = ids.data;
	if (!filter->ids && !filter->users && !filter->mine && !filter->names && !filter->partitions &&
	    !filter->states && !filter->nodes)
		return complain(1, "No job identification provided");
	/* A filter means one's own jobs, unless it names a user or root gives it. */
	filter->mine |= !filter->ids && !filter->users && getuid() != 0;

	AUTO(rows_free) struct rows all = { 0 };
	AUTO(job_rows_free) job_rows jobs = { 0 };
	if (jobs_select(filter, &all, &jobs, &err) < 0)
		return complain(1, "%s", err.text);
	/* From the newest, so that none starts in the room that an older one leaves. */
	int status = 0;
	for (size_t left = jobs.count, count; left; left -= count) {
		count = left < JOBS_PER_REQUEST ? left : JOBS_PER_REQUEST;
		status |= cancel(&scancel, jobs.items + left - count, count);
	}
	return status;
}
