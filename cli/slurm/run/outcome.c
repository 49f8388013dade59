/* How tasks end, what srun says about it, and when that is the end of the others. */
#include <inttypes.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "cli/slurm/run/session.h"
#include "lib/log.h"
#include "lib/units.h"

/* Tasks that fail alike within this time share a line. */
#define REPORT_DELAY_MS 100
#define GRACE_MS (30 * SECOND_MS)
/* A broken MPI program has nothing left to do but print its errors. */
#define MPI_GRACE_MS (2 * SECOND_MS)

typedef bool task_filter(const struct session *s, uint32_t task, uint32_t model);

/* Such as "task 3" or "tasks 0-2,5": @model, and the later ones that are @like it. */
static void name_tasks(const struct session *s, task_filter *like, uint32_t model, struct buf *out)
{
	AUTO(buf_free) struct buf list = { 0 };
	for (uint32_t first = model, last; first < s->layout.task_count; first = last + 1) {
		last = first;
		if (!like(s, first, model))
			continue;
		while (last + 1 < s->layout.task_count && like(s, last + 1, model))
			last++;
		buf_printf(&list, "%s%u", list.len ? "," : "", first);
		if (last > first)
			buf_printf(&list, "-%u", last);
	}
	buf_printf(out, "task%s %s", strpbrk(buf_str(&list), ",-") ? "s" : "", buf_str(&list));
}

static bool failed_alike(const struct session *s, uint32_t task, uint32_t model)
{
	return s->tasks[task].unreported && s->tasks[task].status == s->tasks[model].status &&
	       s->layout.node_of[task] == s->layout.node_of[model];
}

void outcome_report(struct session *s)
{
	s->report_at_ms = 0;
	for (uint32_t model = 0; model < s->layout.task_count && !s->raw; model++) {
		if (!s->tasks[model].unreported)
			continue;
		int status = s->tasks[model].status;
		const char *node = s->layout.nodes.items[s->layout.node_of[model]].name;
		AUTO(buf_free) struct buf tasks = { 0 };
		name_tasks(s, failed_alike, model, &tasks);
		if (WIFSIGNALED(status))
			complain(1, "%s: %s: %s%s", node, tasks.data, strsignal(WTERMSIG(status)),
				 WCOREDUMP(status) ? " (core dumped)" : "");
		else
			complain(1, "%s: %s: Exited with exit code %d", node, tasks.data,
				 WEXITSTATUS(status));
		for (uint32_t task = s->layout.task_count; task-- > model;)
			s->tasks[task].unreported &= !failed_alike(s, task, model);
	}
}

static const char *state_name(const struct session_task *task)
{
	return !task->ended ? "running" : task->status ? "exited abnormally" : "exited";
}

static bool same_state(const struct session *s, uint32_t task, uint32_t model)
{
	return state_name(&s->tasks[task]) == state_name(&s->tasks[model]);
}

void outcome_print_status(const struct session *s)
{
	const char *printed[3] = { 0 };
	for (uint32_t task = 0, count = 0; task < s->layout.task_count && count < ARRAY_SIZE(printed);
	     task++) {
		const char *state = state_name(&s->tasks[task]);
		if (state == printed[0] || state == printed[1])
			continue;
		printed[count++] = state;
		AUTO(buf_free) struct buf tasks = { 0 };
		name_tasks(s, same_state, task, &tasks);
		log_line("StepId=%" PRId64 ".%" PRId64 " %s: %s", s->srun->job, s->srun->step, tasks.data,
			 state);
	}
}

void outcome_end_step(struct session *s, int signal, int64_t grace_ms)
{
	int64_t kill_at_ms = clock_monotonic_ms() + grace_ms;
	s->kill_at_ms = s->kill_at_ms ? MIN(s->kill_at_ms, kill_at_ms) : kill_at_ms;
	s->ending_signal = signal;
	session_signal(s, signal);
}

void outcome_ended_from_outside(struct session *s)
{
	session_set_raw(s, false);
	if (!s->interfered && !s->srun->spec.quiet)
		log_line("Job step aborted: Waiting up to %d seconds for job step to finish.",
			 (int)(GRACE_MS / SECOND_MS));
	s->interfered = true;
}

static void terminate(struct session *s, int signal, int64_t grace_ms)
{
	if (!s->running || s->ending_signal)
		return;
	session_set_raw(s, false);
	outcome_report(s);
	log_line("Terminating StepId=%" PRId64 ".%" PRId64, s->srun->job, s->srun->step);
	outcome_end_step(s, signal, grace_ms);
}

static void task_ended(struct session *s, uint32_t number, int status)
{
	struct session_task *task = &s->tasks[number];
	int64_t now_ms = clock_monotonic_ms();
	task->ended = true;
	task->status = status;
	task->unreported = status != 0;
	s->running--;
	s->nodes[s->layout.node_of[number]].running--;
	s->within_mpi -= task->mpi == WITHIN_MPI;
	s->ended_outside_mpi += task->mpi != DONE_WITH_MPI;
	if (number == 0)
		session_set_raw(s, false);
	if (!s->aborted)
		s->status =
			MAX(s->status, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	if (status && !s->report_at_ms)
		s->report_at_ms = now_ms + REPORT_DELAY_MS;
	if (s->srun->wait_s && s->running + 1 == s->layout.task_count)
		s->stop_waiting_at_ms = now_ms + s->srun->wait_s * SECOND_MS;
	if (status && s->srun->kill_on_bad_exit)
		terminate(s, SIGTERM, GRACE_MS);
}

static void mpi_aborted(struct session *s, uint32_t number, int code)
{
	if (s->aborted)
		return;
	s->aborted = true;
	s->status = code & 0xff ? code & 0xff : code != 0;
	session_set_raw(s, false);
	complain(1, "%s: task %u: aborted MPI with code %d",
		 s->layout.nodes.items[s->layout.node_of[number]].name, number, code);
	terminate(s, SIGTERM, MPI_GRACE_MS);
}

void outcome_take(struct session *s, const struct record *record)
{
	struct session_task *task = &s->tasks[record->number];
	bool has_code = record->data.len == sizeof(uint32_t);
	if (task->ended)
		return;
	if (record->type == RECORD_EXIT && has_code) {
		task_ended(s, record->number, (int)get_u32(record->data.data));
	} else if (record->type == RECORD_MPI_ABORT && has_code) {
		/* A lone task has nobody to take with it, and may be a shell that ran the program. */
		if (s->layout.task_count > 1)
			mpi_aborted(s, record->number, (int)get_u32(record->data.data));
	} else if (record->type == RECORD_MPI_JOIN || record->type == RECORD_MPI_LEAVE) {
		s->within_mpi -= task->mpi == WITHIN_MPI;
		task->mpi = record->type == RECORD_MPI_JOIN ? WITHIN_MPI : DONE_WITH_MPI;
		s->within_mpi += task->mpi == WITHIN_MPI;
	}
	/* Those that are within MPI would wait for ever for one that has gone. */
	if (s->within_mpi && s->ended_outside_mpi && !s->mpi_fails_at_ms && !s->ending_signal)
		s->mpi_fails_at_ms = clock_monotonic_ms() + MPI_GRACE_MS;
}

static void stop_waiting(struct session *s)
{
	session_set_raw(s, false);
	log_line("First task exited %" PRId64 "s ago", s->srun->wait_s);
	outcome_print_status(s);
	terminate(s, SIGKILL, 0);
}

static void give_up_on_mpi(struct session *s)
{
	/* Whoever is at the terminal can interrupt the program, and would rather keep their shell. */
	bool attended = s->srun->pty && !s->tasks[0].ended && s->tasks[0].mpi == WITHIN_MPI;
	if (s->within_mpi == attended || s->ending_signal || s->interfered)
		return;
	session_set_raw(s, false);
	complain(1, "a task ended without calling MPI_Finalize, so the others cannot go on");
	/* The status of the task that began it says more than those of the ones that we kill. */
	s->aborted = s->status != 0;
	terminate(s, SIGTERM, MPI_GRACE_MS);
}

static void kill_tasks(struct session *s)
{
	s->ending_signal = SIGKILL;
	session_signal(s, SIGKILL);
}

int outcome_tick(struct session *s)
{
	const struct {
		int64_t *at_ms;
		void (*act)(struct session *s);
	} timers[] = {
		{ &s->report_at_ms, outcome_report },
		{ &s->stop_waiting_at_ms, stop_waiting },
		{ &s->mpi_fails_at_ms, give_up_on_mpi },
		{ &s->kill_at_ms, kill_tasks },
	};
	int64_t now_ms = clock_monotonic_ms(), next_ms = SECOND_MS;
	for (size_t i = 0; i < ARRAY_SIZE(timers); i++) {
		if (*timers[i].at_ms && *timers[i].at_ms <= now_ms) {
			*timers[i].at_ms = 0;
			timers[i].act(s);
		}
		if (*timers[i].at_ms)
			next_ms = MIN(next_ms, *timers[i].at_ms - now_ms);
	}
	return next_ms;
}
