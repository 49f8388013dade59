#include <inttypes.h>

#include "bmc-agent/jobs/cgroup.h"
#include "bmc-agent/jobs/gpus.h"
#include "bmc-agent/jobs/hook.h"
#include "bmc-agent/jobs/shepherd.h"
#include "lib/file.h"
#include "lib/text.h"

/* Nothing from the user's environment gets here. */
static json_t *hook_variables(const struct shepherd *s, const char *name)
{
	const json_t *order = s->launch.order.header;
	json_t *variables = json_object(), *value;
	const char *key;
	json_object_foreach(json_object_get(order, "variables"), key, value)
		if (text_after(key, "SLURM"))
			json_object_set(variables, key, value);
	json_object_set_new(variables, "SLURM_UID", json_sprintf("%" PRId64, js_int(order, "uid")));
	json_object_set_new(variables, "SLURM_SCRIPT_CONTEXT", json_sprintf("%s_slurmd", name));
	/* Not as TMPDIR: root must not keep its own files where the user can swap them. */
	js_set_text(variables, "DROVER_JOB_TMPDIR", s->scratch_path);
	/* A hook runs outside the job's device filter. */
	if (site_gpus(s))
		gpus_set_variables(json_object_get(s->node, "gpus"), site_gpus(s), UINT64_MAX, variables);
	return variables;
}

/* Runs the hook if the order has one, and keeps its outcome. Returns why it failed, or NULL. */
static const char *run_hook(struct shepherd *s, const char *name)
{
	const char *path = js_str_or_empty(s->keeper, name);
	if (!*path)
		return NULL;
	AUTO_JSON *variables = hook_variables(s, name);
	json_t *outcome = hook_run(name, path, variables, js_int(s->keeper, "hook_timeout_s"));
	json_object_set_new(s->result, name, outcome);
	return js_str(outcome, "failure");
}

/* An agent that is away looks for itself when it starts. */
static void ring_bell(const struct shepherd *s)
{
	AUTO(closep) int fd = openat(s->spool_fd, SPOOL_BELL, O_WRONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd >= 0)
		fd_write_all(fd, "", 1);
}

/* A link costs less than a file. It fails if the agent has described the node anew since we looked. */
static int let_steps_in(const struct shepherd *s, struct err *err)
{
	struct spool_path path = spool_path(s->id, SPOOL_OPEN);
	return linkat(s->node_fd, "", s->spool_fd, path.s, AT_EMPTY_PATH) == 0
		       ? 0
		       : spool_write(s->spool_fd, path.s, s->node, err);
}

int keeper_open(struct shepherd *s, struct err *err)
{
	int r = site_make(s, err);
	if (r < 0)
		return r;
	/* Even after a prolog that fails, since it may have done half of its work. */
	s->owes_epilog = true;
	const char *failure = run_hook(s, "prolog");
	if (failure)
		return err_set(err, -ECANCELED, "%s", failure);
	r = site_publish(s, err);
	r = r < 0 ? r : let_steps_in(s, err);
	if (r >= 0 && s->id.step == STEP_EXTERN)
		ring_bell(s);
	meter_start(&s->job_meter);
	return r;
}

void keeper_sample(struct shepherd *s)
{
	struct meter *meter = &s->job_meter;
	AUTO(pid_list_free) pid_list pids = { 0 };
	if (s->job_cgroup >= 0) {
		cgroup_processes(s->job_cgroup, &pids);
		meter_read_cgroup(meter, s->job_cgroup);
	} else {
		AUTO(pid_list_free) pid_list shepherds = { 0 };
		VEC_PUSH(&shepherds, getpid());
		members_shepherds(s, &shepherds);
		VEC_EACH(shepherd, &shepherds)
			family_list(*shepherd, &pids);
		/* One step's own samples cover the job. */
		if (shepherds.count > 1u + (s->id.step == STEP_EXTERN))
			meter_read_memory(meter, &pids);
	}
	meter_read_threads(meter, &pids);
	if (site_gpus(s) & ~meter->gpus_opened)
		meter_read_gpus(meter, &pids, json_object_get(s->node, "gpus"));
	meter_sampled(meter);
}

static json_t *job_usage(struct shepherd *s)
{
	json_t *usage = meter_usage(&s->job_meter, s->job_cgroup);
	js_set_bool(usage, "contained", s->job_cgroup >= 0);
	int busy = meter_busy_threads(&s->job_meter), idle = meter_idle_gpus(&s->job_meter, site_gpus(s));
	if (busy >= 0)
		js_set_int(usage, "busy_threads", busy);
	if (idle >= 0 && site_gpus(s))
		js_set_int(usage, "idle_gpus", idle);
	return usage;
}

void keeper_close(struct shepherd *s)
{
	members_end(s);
	site_withdraw(s);
	if (s->job_cgroup >= 0)
		cgroup_empty(s->job_cgroup);
	/* Before the temporary folder goes, and with it the cache that has to be told from the peak. */
	json_object_set_new(s->result, "job_usage", job_usage(s));
	if (s->owes_epilog)
		run_hook(s, "epilog");
	site_remove(s);
}
