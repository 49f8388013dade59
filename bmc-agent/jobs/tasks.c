/* srun's tasks on this node, and the one connection that carries all of their streams. Runs as the user. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/net.h"
#include "lib/text.h"
#include "lib/units.h"

#define SRUN_PATIENCE_MS MINUTE_MS

/* One round of waiting on the socket alone. False if the connection has ended or stays silent. */
static bool exchange(struct runner *r)
{
	struct pollfd fd = { .fd = r->socket, .events = POLLIN | (r->stream.out.len ? POLLOUT : 0) };
	return poll(&fd, 1, SRUN_PATIENCE_MS) > 0 && stream_transmit(&r->stream, r->socket) &&
	       stream_receive(&r->stream, r->socket);
}

static int dial(struct runner *r, const json_t *order, struct err *err)
{
	unsigned char key[STREAM_KEY_BYTES];
	uint32_t address = 0;
	if (!text_unhex(key, sizeof(key), js_str_or_empty(order, "key")) ||
	    parse_address(js_str_or_empty(order, "address"), &address, NULL) < 0)
		return err_set(err, -EINVAL, "the order does not say how to reach srun");
	struct sockaddr_in to = socket_address(address, js_int(order, "port"));
	r->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	tcp_tune(r->socket, READER_MAY_PAUSE);
	if (r->socket < 0 || connect(r->socket, (struct sockaddr *)&to, sizeof(to)) < 0)
		return err_sys(err, "cannot connect to srun at %s:%d", format_address(address).s,
			       ntohs(to.sin_port));
	stream_open(&r->stream, STREAM_NODE, key);

	task_set_variable(r, "SLURM_LAUNCH_NODE_IPADDR", "%s", format_address(address).s);
	task_set_variable(r, "SLURM_SRUN_COMM_HOST", "%s", format_address(address).s);
	task_set_variable(r, "SLURM_SRUN_COMM_PORT", "%d", ntohs(to.sin_port));
	task_set_variable(r, "SLURM_STEP_LAUNCHER_PORT", "%d", ntohs(to.sin_port));
	return 0;
}

static bool await_record(struct runner *r, struct record *ret)
{
	for (;;) {
		bool keyed = r->stream.keyed;
		int got = stream_get(&r->stream, ret);
		if (!keyed && r->stream.keyed)
			stream_put(&r->stream, RECORD_HELLO, r->node, (struct span){ 0 });
		if (got || !exchange(r))
			return got > 0;
	}
}

/* Nothing is started until srun has shown that it holds the key. */
static int learn_tasks(struct runner *r, size_t count, struct err *err)
{
	for (size_t i = 0; i < count; i++)
		VEC_PUSH(&r->tasks, (struct task){ .local = i, .pmi_fd = -1 });
	struct record record;
	bool heard;
	for (size_t i = 0; (heard = await_record(r, &record)) && record.type == RECORD_COMMAND && i < count;
	     i++)
		buf_add(&r->tasks.items[i].command, record.data.data, record.data.len);
	if (!heard || record.type != RECORD_HELLO || !layout_decode(&r->layout, record.data) ||
	    r->node >= r->layout.nodes.count || r->layout.nodes.items[r->node].tasks != count)
		return err_set(err, -ECONNRESET, "srun did not accept the connection");

	uint32_t number = 0;
	VEC_EACH(task, &r->tasks) {
		while (r->layout.node_of[number] != r->node)
			number++;
		task->number = number++;
	}
	return 0;
}

static int start_tasks(struct runner *r, struct err *err)
{
	AUTO(buf_free) struct buf numbers = { 0 };
	layout_list_tasks(&r->layout, r->node, &numbers);
	user_set_variable(r->launch, "SLURM_GTIDS", buf_str(&numbers));
	json_object_update(r->launch->local_variables, json_object_get(r->settings, "variables"));

	int result = bind_choose(r, err);
	result = result < 0 ? result : pmix_open(r, err);
	result = result < 0 ? result : x11_open(r, err);
	/* Tasks may share a file, which must not be truncated once one of them runs. */
	VEC_EACH(task, &r->tasks)
		result = result < 0 ? result : io_open(r, task, err);
	VEC_EACH(task, &r->tasks)
		result = result < 0 ? result : task_start(r, task, err);
	return result;
}

/* The tasks may all have exited with 0, and srun does not wait for the head node's word on such a step. */
static void tell_of_oom_kills(struct runner *r, const struct task *task)
{
	AUTO(buf_free) struct buf line = { 0 };
	notice_of_oom_kills(r->launch, &line);
	if (!line.len)
		return;
	buf_add_str(&line, task->has_terminal ? "\r\n" : "\n");
	stream_put(&r->stream, RECORD_STDERR, task->number, buf_span(&line));
}

static void process_ended(struct runner *r, struct task *task, int status)
{
	if (!task->exited) {
		task->exited = true;
		task->status = status;
		io_finish(r, task);
		if (task_start_epilog(r, task))
			return;
	}
	task->pid = 0;
	if (!--r->running)
		tell_of_oom_kills(r, task);
	uint32_t wire = htonl(task->status);
	stream_put(&r->stream, RECORD_EXIT, task->number, (struct span){ (char *)&wire, sizeof(wire) });
}

static void signal_task(const struct task *task, int number)
{
	if (task->pid > 0 && kill(-task->pid, number) < 0)
		kill(task->pid, number); /* it has yet to make its session */
}

static void signal_tasks(const struct runner *r, int number)
{
	VEC_EACH(task, &r->tasks)
		signal_task(task, number);
}

/* The shepherd sends the tasks a SIGTERM of their own, which an interactive shell ignores. */
static void step_is_ending(struct runner *r)
{
	stream_put(&r->stream, RECORD_ENDING, 0, (struct span){ 0 });
	if (r->tasks.items[0].has_terminal)
		signal_task(r->tasks.items, SIGHUP);
}

static void take_signals(struct runner *r)
{
	struct signalfd_siginfo info;
	while (read(r->signal_fd, &info, sizeof(info)) > 0)
		if (info.ssi_signo == SIGTERM)
			step_is_ending(r);
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
		/* What a task told its PMIx server must reach srun before its end does. */
		pmix_serve(r);
		VEC_EACH(task, &r->tasks)
			if (task->pid == pid)
				process_ended(r, task, status);
	}
}

static bool take_records(struct runner *r)
{
	struct record record;
	int got;
	while ((got = stream_get(&r->stream, &record)) > 0)
		if (record.type == RECORD_SIGNAL)
			signal_tasks(r, record.number);
		else if (record.type == RECORD_BARRIER)
			pmi_take(r, &record);
		else if (record.type == RECORD_FENCE || record.type == RECORD_MAIL)
			pmix_take(r, &record);
		else if (record.type == RECORD_CHANNEL_DATA || record.type == RECORD_CHANNEL_ROOM)
			channels_take(&r->x11.channels, &record);
		else
			io_take(r, &record);
	return got == 0;
}

/* False if srun has gone. */
static bool run_once(struct runner *r)
{
	if (!take_records(r))
		return false;
	io_want(r);
	pmi_want(r);
	pmix_want(r);
	x11_want(r);
	pollset_add(&r->polls, r->socket, POLLIN | (r->stream.out.len ? POLLOUT : 0));
	pollset_add(&r->polls, r->signal_fd, POLLIN);
	pollset_wait(&r->polls, -1);

	io_serve(r);
	pmi_serve(r);
	pmix_serve(r);
	x11_serve(r);
	if (pollset_readable(&r->polls, r->signal_fd))
		take_signals(r);
	return stream_transmit(&r->stream, r->socket) &&
	       (!pollset_readable(&r->polls, r->socket) || stream_receive(&r->stream, r->socket));
}

/* Closing before srun does could reset the connection and lose the end of the output. */
static void hand_over_the_rest(struct runner *r)
{
	struct pollfd fd = { .fd = r->socket };
	do {
		buf_truncate(&r->stream.in, 0);
		fd.events = POLLIN | (r->stream.out.len ? POLLOUT : 0);
	} while (poll(&fd, 1, -1) > 0 && stream_transmit(&r->stream, r->socket) &&
		 stream_receive(&r->stream, r->socket));
}

static int shell_status(int status)
{
	return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

/* The shepherd records how this process ends, which keeps a signal apart from an exit code. */
static int end_like_the_worst_task(const struct runner *r)
{
	int worst = 0;
	VEC_EACH(task, &r->tasks)
		if (shell_status(task->status) > shell_status(worst))
			worst = task->status;
	if (WIFSIGNALED(worst)) {
		sigset_t none;
		sigemptyset(&none);
		prctl(PR_SET_DUMPABLE, 0);
		signal(SIGTERM, SIG_IGN); /* drops one that is pending */
		signal(WTERMSIG(worst), SIG_DFL);
		sigprocmask(SIG_SETMASK, &none, NULL);
		raise(WTERMSIG(worst));
	}
	return shell_status(worst);
}

static int carry_tasks(struct runner *r, struct err *err)
{
	int result = start_tasks(r, err);
	/* Until now SIGTERM was fatal, since tasks would have missed theirs. The shepherd has blocked
	 * SIGCHLD. */
	sigset_t signals;
	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	r->signal_fd = signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
	if (r->signal_fd < 0 && result >= 0)
		result = err_sys(err, "cannot watch its tasks");
	while (result >= 0 && r->running) {
		if (!run_once(r) && r->running)
			result = err_set(err, -ECONNRESET, "its srun went away");
		else if (r->failure)
			result = err_set(err, r->failure, "%s", r->err.text);
	}
	/* The shepherd kills whatever they leave. */
	signal_tasks(r, SIGKILL);
	x11_close(r);
	pmix_close(r);
	return result;
}

int tasks_run(const struct launch *launch, struct err *err)
{
	static struct runner runner = { .pmix = { .listener = -1, .fd = -1, .errors = -1 },
					.x11.listener = -1 };
	struct runner *r = &runner;
	const json_t *order = json_object_get(launch->order.header, "tasks");
	r->launch = launch;
	r->settings = launch->settings;
	r->node = js_int(order, "node_index");

	signal(SIGPIPE, SIG_IGN);
	int result = dial(r, order, err);
	result = result < 0 ? result : learn_tasks(r, js_int(order, "count"), err);
	if (result < 0)
		return result;

	result = carry_tasks(r, err);
	if (result < 0)
		stream_put(&r->stream, RECORD_FAILURE, 0, (struct span){ err->text, strlen(err->text) });
	hand_over_the_rest(r);
	return result < 0 ? result : end_like_the_worst_task(r);
}
