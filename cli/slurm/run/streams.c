#include "cli/slurm/run/streams.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "cli/slurm/report/printer.h"
#include "lib/log.h"
#include "lib/net.h"
#include "lib/units.h"

#define CONNECT_LIMIT_MS (2 * MINUTE_MS)
/* Anyone can connect to the port. Past this many who have not shown the key, the oldest is dropped. */
#define STRANGERS_MAX 256

struct node {
	const char *name;
	size_t first_task, tasks, running;
	bool connected, has_input;
};

struct connection {
	int fd; /* -1 once it is to be dropped */
	struct stream stream;
	struct node *node; /* NULL until its hello */
};

struct session {
	const struct step_streams *step;
	struct node *nodes;
	size_t node_count, connected, unfinished;
	VEC(struct connection) connections;
	struct printer printer;
	int signal_fd, status;
	bool input_ended, interrupted, given_up;
};

static void broadcast(struct session *s, enum record_type type, uint32_t number, struct span data)
{
	VEC_EACH(c, &s->connections)
		if (c->node) {
			stream_put(&c->stream, type, number, data);
			c->node->has_input |= type == RECORD_STDIN;
		}
}

static void task_ended(struct session *s, struct node *node, uint32_t task, int status)
{
	printer_finish(&s->printer, task);
	if (WIFSIGNALED(status))
		complain(1, "%s: task %u: %s", node->name, task, strsignal(WTERMSIG(status)));
	else if (status)
		complain(1, "%s: task %u: Exited with exit code %d", node->name, task, WEXITSTATUS(status));
	s->status = MAX(s->status, WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	s->unfinished -= --node->running == 0;
}

/* False if the connection has nothing more to offer. */
static bool take_record(struct session *s, struct connection *c, const struct record *record)
{
	struct node *node = c->node;
	if (!node) {
		if (record->type != RECORD_HELLO || record->number >= s->node_count ||
		    s->nodes[record->number].connected)
			return false;
		c->node = &s->nodes[record->number];
		c->node->connected = true;
		s->connected++;
		stream_put(&c->stream, RECORD_HELLO, 0, (struct span){ 0 });
	} else if (record->type == RECORD_TAKEN) {
		node->has_input = false;
	} else if (record->number - node->first_task >= node->tasks) {
		return false;
	} else if (record->type == RECORD_STDOUT || record->type == RECORD_STDERR) {
		printer_write(&s->printer, record->number,
			      record->type == RECORD_STDOUT ? STDOUT_FILENO : STDERR_FILENO, record->data);
	} else if (record->type == RECORD_EXIT && record->data.len == 4) {
		task_ended(s, node, record->number, (int)get_u32(record->data.data));
	}
	return c->node->running;
}

static void serve(struct session *s, struct connection *c, bool readable)
{
	bool open = !readable || stream_receive(&c->stream, c->fd);
	struct record record;
	for (int got; open && (got = stream_get(&c->stream, &record)) != 0;)
		open = got > 0 && take_record(s, c, &record);
	if (open && stream_transmit(&c->stream, c->fd))
		return;
	closep(&c->fd);
	if (!c->node || !c->node->running)
		return;
	for (size_t i = 0; i < c->node->tasks; i++)
		printer_finish(&s->printer, c->node->first_task + i);
	s->status = MAX(s->status, complain(1, "%s: lost the connection to its tasks", c->node->name));
	s->given_up = true;
}

static void accept_one(struct session *s)
{
	struct connection fresh = { .fd = accept4(s->step->listener, NULL, NULL, SOCK_CLOEXEC) };
	if (fresh.fd < 0)
		return;
	VEC_EACH(c, &s->connections)
		if (!c->node && s->connections.count > s->node_count + STRANGERS_MAX) {
			closep(&c->fd);
			break;
		}
	tcp_tune(fresh.fd, READER_MAY_PAUSE);
	stream_open(&fresh.stream, STREAM_SRUN, s->step->key);
	VEC_PUSH(&s->connections, fresh);
}

static void drop_closed(struct session *s, bool all)
{
	for (size_t i = s->connections.count; i-- > 0;) {
		struct connection *c = &s->connections.items[i];
		if (c->fd >= 0 && !all)
			continue;
		closep(&c->fd);
		stream_free(&c->stream);
		VEC_REMOVE(&s->connections, c);
	}
}

static bool wants_input(const struct session *s)
{
	VEC_EACH(c, &s->connections)
		if (c->node && c->node->has_input)
			return false;
	return s->connected == s->node_count && !s->input_ended;
}

static void read_input(struct session *s)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = read(STDIN_FILENO, chunk, sizeof(chunk));
	if (n < 0 && (errno == EAGAIN || errno == EINTR))
		return;
	s->input_ended = n <= 0;
	broadcast(s, RECORD_STDIN, 0, (struct span){ chunk, MAX(n, 0) });
}

/* Giving up closes the connections, whereupon the nodes kill the tasks. */
static bool take_signal(void *context)
{
	struct session *s = context;
	struct signalfd_siginfo info;
	if (read(s->signal_fd, &info, sizeof(info)) != sizeof(info))
		return false;
	bool interrupt = info.ssi_signo == SIGINT;
	if (s->connected < s->node_count || (interrupt && s->interrupted)) {
		s->given_up = true;
		s->status = 128 + (int)info.ssi_signo;
		return true;
	}
	if (interrupt)
		log_line("interrupt passed on to the tasks; another one kills them");
	s->interrupted |= interrupt;
	broadcast(s, RECORD_SIGNAL, info.ssi_signo, (struct span){ 0 });
	/* At once, since the loop may be waiting for the reader of our output. */
	VEC_EACH(c, &s->connections)
		if (c->node)
			stream_transmit(&c->stream, c->fd);
	return false;
}

static void run_once(struct session *s)
{
	enum {
		LISTENER,
		INPUT,
		SIGNALS,
		WATCH,
		FIXED
	};
	const struct step_streams *step = s->step;
	size_t count = s->connections.count;
	AUTO(freep) struct pollfd *fds = xcalloc(FIXED + count, sizeof(*fds));
	fds[LISTENER] =
		(struct pollfd){ .fd = s->connected < s->node_count ? step->listener : -1, .events = POLLIN };
	fds[INPUT] = (struct pollfd){ .fd = wants_input(s) ? STDIN_FILENO : -1, .events = POLLIN };
	fds[SIGNALS] = (struct pollfd){ .fd = s->signal_fd, .events = POLLIN };
	fds[WATCH] = (struct pollfd){ .fd = *step->watch_fd, .events = POLLIN };
	for (size_t i = 0; i < count; i++) {
		const struct connection *c = &s->connections.items[i];
		fds[FIXED + i] =
			(struct pollfd){ .fd = c->fd, .events = POLLIN | (c->stream.out.len ? POLLOUT : 0) };
	}
	int ready = poll(fds, FIXED + count, SECOND_MS);

	if (fds[INPUT].revents)
		read_input(s);
	if (fds[SIGNALS].revents)
		take_signal(s);
	for (size_t i = 0; i < count; i++)
		serve(s, &s->connections.items[i], fds[FIXED + i].revents);
	if (fds[LISTENER].revents)
		accept_one(s);
	drop_closed(s, false);
	if (s->printer.error && !s->given_up) {
		s->given_up = true;
		s->status = MAX(s->status,
				complain(1, "cannot write the output: %s", strerror(-s->printer.error)));
	}
	if (s->unfinished && (fds[WATCH].revents || (ready == 0 && *step->watch_fd < 0)) &&
	    step->on_watch(step->context)) {
		s->given_up = true;
		s->status = MAX(s->status, 1);
	}
}

static int catch_signals(void)
{
	static const int passed_on[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(passed_on); i++) {
		/* What nohup has made us ignore stays ignored. */
		struct sigaction action;
		if (sigaction(passed_on[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, passed_on[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* In the background of a terminal, reading then fails instead of stopping us. */
	signal(SIGTTIN, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

int streams_run(const struct step_streams *step)
{
	size_t count = json_array_size(step->layout), tasks = 0;
	AUTO(freep) struct node *nodes = xcalloc(count, sizeof(*nodes));
	for (size_t i = 0; i < count; i++) {
		const json_t *item = json_array_get(step->layout, i);
		size_t here = js_int(item, "tasks");
		nodes[i] = (struct node){ js_str_or_empty(item, "node"), tasks, here, .running = here };
		tasks += here;
	}
	struct session s = { step, nodes, count, .unfinished = count, .signal_fd = catch_signals() };
	s.printer = (struct printer){ s.signal_fd, take_signal, .context = &s };
	printer_start(&s.printer, tasks, step->label);

	int64_t deadline = clock_monotonic_ms() + CONNECT_LIMIT_MS;
	while (s.unfinished && !s.given_up) {
		run_once(&s);
		for (size_t i = 0; s.connected < count && i < count && clock_monotonic_ms() > deadline; i++)
			if (!nodes[i].connected) {
				s.status = complain(
					1, "%s: its tasks did not connect; is a firewall in the way?",
					nodes[i].name);
				s.given_up = true;
			}
	}
	drop_closed(&s, true);
	VEC_FREE(&s.connections);
	printer_free(&s.printer);
	closep(&s.signal_fd);
	return s.status;
}
