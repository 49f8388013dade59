#include "bmc-agent/jobs/shepherd.h"

#include <libgen.h>
#include <signal.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/jobs/cgroup.h"
#include "lib/file.h"
#include "lib/log.h"

static struct shepherd the_shepherd = {
	.root_cgroup = -1, .job_cgroup = -1, .step_cgroup = -1, .place_fd = -1
};

void shepherd_set_oom_score(int score)
{
	AUTO(closep) int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (fd >= 0)
		dprintf(fd, "%d", score);
}

static int read_payload(struct launch *launch, struct err *err)
{
	int r = launch_parts_split(buf_span(&launch->order.payload), launch->parts, err);
	if (r < 0)
		return r;
	launch->arguments = launch->parts[PART_CONTEXT];
	for (int i = 0; i < CONTEXT_COUNT; i++)
		launch->context[i] = span_next_field(&launch->arguments);
	return 0;
}

static int read_order(struct shepherd *s, struct err *err)
{
	struct launch *launch = &s->launch;
	AUTO(buf_free) struct buf frame = { 0 };
	int r = file_read(s->spool_fd, spool_path(s->id, SPOOL_ORDER).s, 2 * FRAME_PAYLOAD_MAX, &frame, err);
	r = r < 0 ? r : msg_decode(buf_span(&frame), &launch->order, err);
	r = r < 0 || s->id.step == STEP_EXTERN ? r : read_payload(launch, err);
	if (r < 0)
		return err_prefix(err, r, "cannot read the order to start it");
	launch->job = s->id.job;
	launch->step = s->id.step;
	launch->local_variables = json_object();
	s->keeper = json_object_get(launch->order.header, "keeper");
	return 0;
}

/* Under systemd, this also takes the shepherd out of the agent's unit. */
static int take_shelter(const struct shepherd *s, struct err *err)
{
	const char *root = js_str(s->node, "cgroup");
	if (!root)
		return 0;
	shepherd_set_oom_score(OOM_SCORE_NEVER);
	AUTO(freep) char *path = xasprintf("%s/" CGROUP_SHEPHERDS, root);
	AUTO(closep) int fd = cgroup_open(AT_FDCWD, path, err);
	return fd < 0 ? fd : cgroup_enter(fd, 0, err);
}

static int keep(struct shepherd *s, struct err *err)
{
	s->node = spool_read(s->spool_fd, SPOOL_NODE);
	site_find(s);
	int r = s->node ? take_shelter(s, err)
			: err_set(err, -ENOENT, "the agent has not described this node");
	r = r < 0 ? r : keeper_open(s, err);
	r = r < 0 ? r : step_run(s, err);
	keeper_close(s);
	return r;
}

static int follow_keeper(struct shepherd *s, struct err *err)
{
	int r = member_join(s, err);
	if (r < 0)
		return r;
	site_find(s);
	r = take_shelter(s, err);
	r = r < 0 ? r : step_run(s, err);
	member_leave(s);
	return r;
}

static int shepherd(struct shepherd *s, struct err *err)
{
	AUTO(freep) char *pid = xasprintf("%d", getpid());
	if (symlinkat(pid, s->spool_fd, spool_path(s->id, SPOOL_PID).s) < 0)
		return err_sys(err, "cannot write to %s", s->state_dir);
	return s->keeper ? keep(s, err) : follow_keeper(s, err);
}

/* Does what a shepherd that was killed would have done at its end. */
static int sweep(struct shepherd *s, struct err *err)
{
	s->node = spool_read(s->spool_fd, SPOOL_NODE);
	site_find(s);
	take_shelter(s, NULL);
	step_sweep(s);
	if (s->keeper) {
		s->owes_epilog = true;
		keeper_close(s);
		/* The samples and the children's times died with the keeper. */
		if (s->job_cgroup < 0)
			json_object_del(s->result, "job_usage");
	}
	return err_set(err, -ESRCH, "its shepherd process was killed, or crashed");
}

static int serve(const char *folder, int (*work)(struct shepherd *s, struct err *err))
{
	struct shepherd *s = &the_shepherd;
	AUTO(freep) char *name = xstrdup(folder);
	AUTO(freep) char *parent = xstrdup(folder);
	char *spool = dirname(parent);
	s->spool_fd = open(spool, O_PATH | O_DIRECTORY | O_CLOEXEC);
	s->state_dir = xstrdup(dirname(spool));
	if (s->spool_fd < 0 || !spool_parse(basename(name), &s->id) || chdir("/") < 0) {
		log_line("%s is not the folder of a step", folder);
		return 1;
	}
	/*
	 * The first is read through a descriptor. The second comes when a FIFO's reader has just gone. The
	 * kernel may send the third to our process group if a task joins it, stops and is orphaned.
	 */
	sigset_t blocked;
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGCHLD);
	sigaddset(&blocked, SIGPIPE);
	sigaddset(&blocked, SIGHUP);
	sigprocmask(SIG_BLOCK, &blocked, NULL);

	struct err err;
	s->result = js_pack("{s:i, s:i, s:i}", "format", SPOOL_FORMAT, "exit_code", 0, "signal", 0);
	if (read_order(s, &err) < 0 || work(s, &err) < 0) {
		js_set_int(s->result, "exit_code", 1);
		js_set_text(s->result, "failure", err.text);
	}
	if (spool_write(s->spool_fd, spool_path(s->id, SPOOL_RESULT).s, s->result, &err) < 0) {
		log_line("%s", err.text);
		return 1;
	}
	return 0;
}

int shepherd_main(UNUSED int argc, char **argv)
{
	return serve(argv[1], shepherd);
}

int sweeper_main(UNUSED int argc, char **argv)
{
	return serve(argv[1], sweep);
}
