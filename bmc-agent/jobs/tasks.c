/* srun's tasks on this node, and the one connection that carries all of their streams. Runs as the user. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/net.h"
#include "lib/stream.h"
#include "lib/text.h"
#include "lib/units.h"

#define SRUN_PATIENCE_MS MINUTE_MS
/* With this much unsent, tasks are made to wait. */
#define BACKLOG_MAX ((size_t)256 << 10)
/* A pipe holds at most this many reads. It bounds the wait for one that a task's child keeps filling. */
#define LAST_READS_MAX 17

struct task {
	pid_t pid;  /* 0 once it has ended */
	int fds[3]; /* our ends of its standard streams; -1 once closed */
	size_t fed; /* of the current piece of input */
};

struct runner {
	const struct launch *launch;
	const json_t *order; /* its "tasks" */
	int socket, children_fd;
	struct stream stream;
	struct task *tasks;
	size_t count, running;
	struct buf input;
	int worst;
};

static uint32_t task_number(const struct runner *r, const struct task *task)
{
	return js_int(r->order, "first") + (task - r->tasks);
}

/* One round of waiting on the socket alone. False if the connection has ended or stays silent. */
static bool exchange(struct runner *r)
{
	struct pollfd fd = { .fd = r->socket, .events = POLLIN | (r->stream.out.len ? POLLOUT : 0) };
	return poll(&fd, 1, SRUN_PATIENCE_MS) > 0 && stream_transmit(&r->stream, r->socket) &&
	       stream_receive(&r->stream, r->socket);
}

/* Nothing is started until srun has shown that it holds the key. */
static int connect_to_srun(struct runner *r, struct err *err)
{
	unsigned char key[STREAM_KEY_BYTES];
	uint32_t address = 0;
	if (!text_unhex(key, sizeof(key), js_str_or_empty(r->order, "key")) ||
	    parse_address(js_str_or_empty(r->order, "address"), &address, NULL) < 0)
		return err_set(err, -EINVAL, "the order does not say how to reach srun");
	struct sockaddr_in to = socket_address(address, js_int(r->order, "port"));
	r->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	tcp_tune(r->socket, READER_MAY_PAUSE);
	if (r->socket < 0 || connect(r->socket, (struct sockaddr *)&to, sizeof(to)) < 0)
		return err_sys(err, "cannot connect to srun at %s:%d", format_address(address).s,
			       ntohs(to.sin_port));

	stream_open(&r->stream, STREAM_NODE, key);
	struct record record;
	int got = 0;
	while (!got && exchange(r)) {
		bool keyed = r->stream.keyed;
		got = stream_get(&r->stream, &record);
		if (!keyed && r->stream.keyed)
			stream_put(&r->stream, RECORD_HELLO, js_int(r->order, "node_index"),
				   (struct span){ 0 });
	}
	return got > 0 && record.type == RECORD_HELLO
		       ? 0
		       : err_set(err, -ECONNRESET, "srun did not accept the connection");
}

static int start_task(struct runner *r, struct task *task, struct err *err)
{
	int theirs[3];
	for (int i = 0; i < 3; i++) {
		int ends[2];
		if (pipe2(ends, O_CLOEXEC) < 0)
			return err_sys(err, "cannot make a task's pipes");
		task->fds[i] = ends[i == STDIN_FILENO];
		theirs[i] = ends[i != STDIN_FILENO];
		fcntl(task->fds[i], F_SETFL, O_NONBLOCK);
	}
	task->pid = fork();
	if (task->pid == 0) {
		setpgid(0, 0);
		for (int i = 0; i < 3; i++)
			dup2(theirs[i], i);
		user_enter_directory(r->launch);
		user_exec(r->launch, js_int(r->order, "node_index"), task_number(r, task), task - r->tasks);
	}
	if (task->pid < 0)
		return err_sys(err, "cannot start a task");
	setpgid(task->pid, task->pid);
	for (int i = 0; i < 3; i++)
		close(theirs[i]);
	r->running++;
	return 0;
}

/* True if it passed something on. */
static bool read_output(struct runner *r, struct task *task, int which)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = task->fds[which] < 0 ? 0 : read(task->fds[which], chunk, sizeof(chunk));
	if (n == 0)
		closep(&task->fds[which]);
	if (n > 0)
		stream_put(&r->stream, which == STDOUT_FILENO ? RECORD_STDOUT : RECORD_STDERR,
			   task_number(r, task), (struct span){ chunk, n });
	return n > 0;
}

static void task_ended(struct runner *r, struct task *task, int status)
{
	for (int which = STDOUT_FILENO; which <= STDERR_FILENO; which++)
		for (int i = 0; i < LAST_READS_MAX && read_output(r, task, which); i++)
			continue;
	for (int i = 0; i < 3; i++)
		closep(&task->fds[i]);
	task->pid = 0;
	r->running--;
	r->worst = MAX(r->worst, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	uint32_t wire = htonl(status);
	stream_put(&r->stream, RECORD_EXIT, task_number(r, task),
		   (struct span){ (char *)&wire, sizeof(wire) });
}

static void reap(struct runner *r)
{
	struct signalfd_siginfo ignored;
	while (read(r->children_fd, &ignored, sizeof(ignored)) > 0)
		continue;
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		for (struct task *task = r->tasks; task < r->tasks + r->count; task++)
			if (task->pid == pid)
				task_ended(r, task, status);
}

static bool hungry(const struct runner *r, const struct task *task)
{
	return task->fds[STDIN_FILENO] >= 0 && task->fed < r->input.len;
}

/* Every task gets all of the input, so the slowest sets the pace. */
static void feed_tasks(struct runner *r)
{
	bool waiting = false;
	for (struct task *task = r->tasks; task < r->tasks + r->count; task++) {
		ssize_t n = hungry(r, task) ? write(task->fds[STDIN_FILENO], r->input.data + task->fed,
						    r->input.len - task->fed)
					    : 0;
		if (n < 0 && errno != EAGAIN)
			closep(&task->fds[STDIN_FILENO]);
		task->fed += MAX(n, 0);
		waiting |= hungry(r, task);
	}
	if (waiting || !r->input.len)
		return;
	buf_truncate(&r->input, 0);
	for (struct task *task = r->tasks; task < r->tasks + r->count; task++)
		task->fed = 0;
	stream_put(&r->stream, RECORD_TAKEN, 0, (struct span){ 0 });
}

static bool take_records(struct runner *r)
{
	struct record record;
	int got;
	while ((got = stream_get(&r->stream, &record)) > 0) {
		if (record.type == RECORD_STDIN)
			buf_add(&r->input, record.data.data, record.data.len);
		for (struct task *task = r->tasks; task < r->tasks + r->count; task++) {
			if (record.type == RECORD_STDIN && !record.data.len)
				closep(&task->fds[STDIN_FILENO]);
			if (record.type == RECORD_SIGNAL && task->pid)
				kill(-task->pid, record.number);
		}
	}
	return got == 0;
}

/* False if srun has gone. */
static bool carry_streams(struct runner *r, struct pollfd *fds)
{
	if (!take_records(r))
		return false;
	feed_tasks(r);
	fds[0] = (struct pollfd){ .fd = r->socket, .events = POLLIN | (r->stream.out.len ? POLLOUT : 0) };
	fds[1] = (struct pollfd){ .fd = r->children_fd, .events = POLLIN };
	struct pollfd *next = fds + 2;
	for (const struct task *task = r->tasks; task < r->tasks + r->count; task++) {
		*next++ = (struct pollfd){ .fd = hungry(r, task) ? task->fds[STDIN_FILENO] : -1,
					   .events = POLLOUT };
		for (int which = STDOUT_FILENO; which <= STDERR_FILENO; which++)
			*next++ = (struct pollfd){ .fd = r->stream.out.len < BACKLOG_MAX ? task->fds[which]
											 : -1,
						   .events = POLLIN };
	}
	if (poll(fds, next - fds, -1) < 0)
		return errno == EINTR;

	for (size_t i = 0; i < 3 * r->count; i++)
		if (i % 3 != STDIN_FILENO && fds[2 + i].revents)
			read_output(r, &r->tasks[i / 3], i % 3);
	if (fds[1].revents)
		reap(r);
	return stream_transmit(&r->stream, r->socket) &&
	       (!fds[0].revents || stream_receive(&r->stream, r->socket));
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

int tasks_run(const struct launch *launch, struct err *err)
{
	static struct runner runner;
	struct runner *r = &runner;
	*r = (struct runner){ .launch = launch, .order = json_object_get(launch->order.header, "tasks") };
	r->count = js_int(r->order, "count");
	r->tasks = xcalloc(r->count, sizeof(struct task));

	/* The shepherd has blocked SIGCHLD already. */
	sigset_t children;
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	signal(SIGPIPE, SIG_IGN);
	r->children_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	int result = r->children_fd < 0 ? err_sys(err, "cannot watch its tasks") : connect_to_srun(r, err);
	for (size_t i = 0; result >= 0 && i < r->count; i++)
		result = start_task(r, &r->tasks[i], err);
	if (result < 0)
		return result;
	/* The shepherd's SIGTERM now reaches the tasks themselves. */
	signal(SIGTERM, SIG_IGN);

	/* When this returns early, the shepherd kills the tasks. */
	AUTO(freep) struct pollfd *fds = xcalloc(2 + 3 * r->count, sizeof(struct pollfd));
	while (r->running)
		if (!carry_streams(r, fds) && r->running)
			return err_set(err, -ECONNRESET, "its srun went away");
	hand_over_the_rest(r);
	return r->worst;
}
