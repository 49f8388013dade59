/* What a node tells a job's user on their standard error. Tools and people search for Slurm's words. */
#include <inttypes.h>

#include "bmc-agent/jobs/cgroup.h"
#include "bmc-agent/jobs/launch.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

void notice_of_end(const struct launch *launch, const char *state, struct buf *out)
{
	const char *why = streq(state, "TIMEOUT")     ? " DUE TO TIME LIMIT"
			  : streq(state, "NODE_FAIL") ? " DUE TO NODE FAILURE"
			  : streq(state, "PREEMPTED") ? " DUE TO PREEMPTION"
			  : streq(state, "REQUEUED")  ? " DUE TO JOB REQUEUE"
						      : "";
	buf_printf(out, "drover: error: *** JOB %" PRId64 " ON %s CANCELLED AT %s%s ***", launch->job,
		   launch_variable(launch, "SLURMD_NODENAME"), format_time(clock_wall_ms()).s, why);
}

void notice_of_oom_kills(const struct launch *launch, struct buf *out)
{
	bool batch = launch->step == STEP_BATCH;
	AUTO(closep) int cgroup = launch->cgroup_path ? cgroup_open(AT_FDCWD, launch->cgroup_path, NULL) : -1;
	int64_t kills =
		cgroup < 0 ? 0
			   : cgroup_number(cgroup, batch ? "../memory.events" : "memory.events", "oom_kill");
	if (kills <= 0)
		return;
	buf_printf(out, "drover: error: Detected %" PRId64 " oom-kill event(s)", kills);
	if (!batch)
		buf_printf(out, " in StepId=%" PRId64 ".%" PRId64, launch->job, launch->step);
	buf_printf(out, " on %s: the job ran out of memory", launch_variable(launch, "SLURMD_NODENAME"));
	int64_t limit_bytes = cgroup_number(cgroup, "../memory.max", NULL);
	if (limit_bytes > 0)
		buf_printf(out, ", with a limit of %s", format_size(limit_bytes).s);
	buf_printf(out, ". See 'drover why %" PRId64 "'.", launch->job);
}
