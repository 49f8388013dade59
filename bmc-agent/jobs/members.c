/*
 * A step enrols and then looks for SPOOL_CLOSED, while its keeper makes that file and then looks for members.
 * So one of the two always sees the other, with no lock.
 */
#include <inttypes.h>
#include <poll.h>
#include <sys/param.h>

#include "bmc-agent/jobs/shepherd.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

/* A keeper that is no extern step reports no readiness, so "srun --jobid" can arrive while it sets up. */
#define OPENING_LIMIT_MS MINUTE_MS
#define OPENING_PAUSE_MS 10

typedef VEC(struct step_id) step_list;

static void step_list_free(step_list *steps)
{
	VEC_FREE(steps);
}

static struct spool_path member_file(struct step_id id)
{
	struct spool_path name;
	snprintf(name.s, sizeof(name.s), SPOOL_MEMBER "%" PRId64, id.step);
	return name;
}

int member_join(struct shepherd *s, struct err *err)
{
	s->keeper_id = spool_keeper(s->spool_fd, s->id);
	AUTO(closep)
	int keeper = s->keeper_id.step == s->id.step ? -1 : spool_follow(s->spool_fd, s->keeper_id);
	int r = keeper < 0 ? 0 : spool_mark(s->spool_fd, s->keeper_id, member_file(s->id).s);
	if (r < 0 && r != -ENOENT)
		return err_set(err, r, "cannot join its job on this node: %s", strerror(-r));
	for (int waited_ms = 0; keeper >= 0 && r >= 0; waited_ms += OPENING_PAUSE_MS) {
		if (spool_has(s->spool_fd, s->keeper_id, SPOOL_CLOSED))
			break;
		s->node = spool_read(s->spool_fd, spool_path(s->keeper_id, SPOOL_OPEN).s);
		if (s->node)
			return 0;
		if (waited_ms >= OPENING_LIMIT_MS)
			return err_set(err, -ETIMEDOUT, "its job is not ready on this node");
		if (poll(&(struct pollfd){ .fd = keeper }, 1, OPENING_PAUSE_MS) > 0)
			break;
	}
	return err_set(err, -ESRCH, "its job has ended on this node");
}

void member_leave(const struct shepherd *s)
{
	const struct meter *used = &s->step_meter;
	AUTO(closep)
	int fd = openat(s->spool_fd, spool_path(s->keeper_id, SPOOL_USAGE).s,
			O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
	if (fd >= 0)
		dprintf(fd, "%" PRId64 " %" PRId64 " %" PRId64 " %" PRId64 "\n", used->user_ms,
			used->system_ms, used->held_bytes, used->largest_process_bytes);
	unlinkat(s->spool_fd, spool_path(s->keeper_id, member_file(s->id).s).s, 0);
}

static step_list list_members(const struct shepherd *s)
{
	step_list members = { 0 };
	int fd = openat(s->spool_fd, spool_path(s->id, "").s, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	AUTO(closedirp) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *step = text_after(entry->d_name, SPOOL_MEMBER);
		if (step)
			VEC_PUSH(&members,
				 (struct step_id){ s->id.job, s->id.attempt, strtoll(step, NULL, 10) });
	}
	return members;
}

void members_shepherds(const struct shepherd *s, pid_list *out)
{
	AUTO(step_list_free) step_list members = list_members(s);
	VEC_EACH(member, &members) {
		pid_t pid = spool_pid(s->spool_fd, *member);
		if (pid > 0)
			VEC_PUSH(out, pid);
	}
}

static void add_usage(struct meter *total, const struct meter *step)
{
	total->user_ms += step->user_ms;
	total->system_ms += step->system_ms;
	total->held_bytes = MAX(total->held_bytes, step->held_bytes);
	total->largest_process_bytes = MAX(total->largest_process_bytes, step->largest_process_bytes);
}

static void collect_usage(struct shepherd *s)
{
	add_usage(&s->job_meter, &s->step_meter);
	int fd = openat(s->spool_fd, spool_path(s->id, SPOOL_USAGE).s, O_RDONLY | O_CLOEXEC);
	AUTO(fclosep) FILE *lines = fd < 0 ? NULL : fdopen(fd, "r");
	struct meter step = { 0 };
	while (lines && fscanf(lines, "%" SCNd64 " %" SCNd64 " %" SCNd64 " %" SCNd64, &step.user_ms,
			       &step.system_ms, &step.held_bytes, &step.largest_process_bytes) == 4)
		add_usage(&s->job_meter, &step);
}

void members_end(struct shepherd *s)
{
	/* On a disk too full for a new file, the other name still turns steps away. */
	if (renameat(s->spool_fd, spool_path(s->id, SPOOL_OPEN).s, s->spool_fd,
		     spool_path(s->id, SPOOL_CLOSED).s) < 0)
		spool_mark(s->spool_fd, s->id, SPOOL_CLOSED);
	AUTO(step_list_free) step_list members = list_members(s);
	VEC_EACH(member, &members) {
		AUTO(closep) int fd = spool_follow(s->spool_fd, *member);
		if (fd >= 0)
			spool_command(fd, "end %s", *s->end_state ? s->end_state : "CANCELLED");
	}
	VEC_EACH(member, &members) {
		AUTO(closep) int fd = spool_follow(s->spool_fd, *member);
		if (fd >= 0)
			TEMP_FAILURE_RETRY(poll(&(struct pollfd){ .fd = fd }, 1, -1));
	}
	collect_usage(s);
}
