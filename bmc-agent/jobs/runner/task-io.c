/* Tasks' standard streams: pipes, terminals and files, and the cutting of output into lines. */
#include <pty.h>
#include <sys/param.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/file.h"
#include "lib/text.h"

/* With this much unsent, tasks are made to wait. */
#define BACKLOG_MAX ((size_t)256 << 10)
/* A pipe holds at most this many reads. It bounds the wait for one that a task's child keeps filling. */
#define LAST_READS_MAX 17
/* A longer line goes out in pieces. */
#define LINE_BYTES_MAX 65536

static struct winsize window_size(uint32_t packed)
{
	return (struct winsize){ .ws_row = packed >> 16, .ws_col = packed & UINT16_MAX };
}

static int open_terminal(int *ret_ours, int *ret_theirs, struct err *err)
{
	*ret_ours = open("/dev/ptmx", O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
	*ret_theirs = *ret_ours < 0 || unlockpt(*ret_ours) < 0
			      ? -1
			      : ioctl(*ret_ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
	return *ret_theirs < 0 ? err_sys(err, "cannot open a terminal") : 0;
}

static int give_terminal(struct task *task, const json_t *terminal, struct err *err)
{
	int r = open_terminal(&task->outputs[0].fd, &task->theirs[STDIN_FILENO], err);
	if (r < 0)
		return r;
	struct termios modes;
	struct winsize size = window_size(js_int(terminal, "size"));
	if (text_unhex(&modes, sizeof(modes), js_str_or_empty(terminal, "modes")))
		tcsetattr(task->theirs[STDIN_FILENO], TCSANOW, &modes);
	ioctl(task->outputs[0].fd, TIOCSWINSZ, &size);
	task->has_terminal = true;
	task->input = fcntl(task->outputs[0].fd, F_DUPFD_CLOEXEC, 0);
	for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
		task->theirs[i] = fcntl(task->theirs[STDIN_FILENO], F_DUPFD_CLOEXEC, 0);
	return task->input < 0 || task->theirs[STDERR_FILENO] < 0 ? err_sys(err, "cannot open a terminal")
								  : 0;
}

/* The C library holds back what goes to a pipe, but not what goes to a terminal. */
static bool open_unbuffered(int *ret_ours, int *ret_theirs)
{
	struct termios modes;
	if (open_terminal(ret_ours, ret_theirs, NULL) < 0 || tcgetattr(*ret_theirs, &modes) < 0) {
		closep(ret_ours);
		closep(ret_theirs);
		return false;
	}
	cfmakeraw(&modes);
	tcsetattr(*ret_theirs, TCSANOW, &modes);
	return true;
}

static int open_pipe(const struct runner *r, struct task *task, int which, struct err *err)
{
	int ends[2], *ours = which == STDIN_FILENO ? &task->input : &task->outputs[which - 1].fd;
	if (which == STDOUT_FILENO && js_bool(r->settings, "unbuffered") &&
	    open_unbuffered(ours, &task->theirs[which]))
		return 0;
	if (pipe2(ends, O_CLOEXEC) < 0)
		return err_sys(err, "cannot make a task's pipes");
	*ours = ends[which == STDIN_FILENO];
	task->theirs[which] = ends[which != STDIN_FILENO];
	fcntl(*ours, F_SETFL, O_NONBLOCK);
	return 0;
}

static int open_stream(const struct runner *r, struct task *task, int which, struct err *err)
{
	const json_t *chosen = json_array_get(json_object_get(r->settings, "streams"), which);
	if (chosen && json_integer_value(chosen) != EVERY_TASK &&
	    json_integer_value(chosen) != task->number) {
		task->theirs[which] = open("/dev/null", O_RDWR | O_CLOEXEC);
		return task->theirs[which] < 0 ? err_sys(err, "cannot open /dev/null") : 0;
	}
	const char *pattern = r->launch->context[CONTEXT_STDIN + which];
	if (!*pattern)
		return open_pipe(r, task, which, err);
	int file = user_open(r->launch, pattern, which == STDIN_FILENO ? USE_INPUT : USE_OUTPUT, r->node,
			     task->number, err);
	if (file < 0)
		return file;
	if (which == STDIN_FILENO || !(js_bool(r->settings, "label") || js_bool(r->settings, "unbuffered"))) {
		task->theirs[which] = file;
		return 0;
	}
	task->outputs[which - 1].file = file;
	return open_pipe(r, task, which, err);
}

int io_open(const struct runner *r, struct task *task, struct err *err)
{
	task->input = -1;
	task->outputs[0] = task->outputs[1] = (struct output){ .fd = -1, .file = -1 };
	const json_t *terminal = json_object_get(r->settings, "terminal");
	if (terminal && task->number == 0)
		return give_terminal(task, terminal, err);
	int result = 0;
	for (int which = 0; result >= 0 && which < 3; which++)
		result = open_stream(r, task, which, err);
	return result;
}

static void deliver(struct runner *r, const struct task *task, const struct output *output, struct span text)
{
	if (output->file < 0) {
		stream_put(&r->stream, output == task->outputs ? RECORD_STDOUT : RECORD_STDERR, task->number,
			   text);
		return;
	}
	int result = fd_write_all(output->file, text.data, text.len);
	if (result < 0)
		r->failure = err_set(&r->err, result, "cannot write the output of task %u: %s", task->number,
				     strerror(-result));
}

static void add_labels(const struct runner *r, const struct task *task, struct span text, struct buf *out)
{
	int width = snprintf(NULL, 0, "%u", r->layout.task_count - 1);
	for (size_t start = 0, end; start < text.len; start = end + 1) {
		const char *newline = memchr(text.data + start, '\n', text.len - start);
		end = newline ? (size_t)(newline - text.data) : text.len;
		buf_printf(out, "%*u: ", width, task->number);
		buf_add(out, text.data + start, end - start);
		buf_add_str(out, "\n");
	}
}

/* Where several tasks share an output, each passes on only whole lines. */
static void emit(struct runner *r, const struct task *task, struct output *output, bool last)
{
	bool label = js_bool(r->settings, "label") && !task->has_terminal;
	bool alone = r->layout.task_count == 1 || task->has_terminal || js_bool(r->settings, "unbuffered");
	struct span text = buf_span(&output->line);
	const char *newline = memrchr(text.data, '\n', text.len);
	size_t whole = newline ? (size_t)(newline + 1 - text.data) : 0;
	if (!last && (label || !alone) && text.len - whole <= LINE_BYTES_MAX)
		text.len = whole;

	AUTO(buf_free) struct buf labelled = { 0 };
	if (label)
		add_labels(r, task, text, &labelled);
	if (text.len)
		deliver(r, task, output, label ? buf_span(&labelled) : text);
	buf_consume(&output->line, text.len);
}

/* Returns how much it read. A terminal that nobody has open any more gives EIO. */
static size_t read_output(struct runner *r, const struct task *task, struct output *output)
{
	char chunk[STREAM_DATA_MAX];
	ssize_t n = output->fd < 0 ? 0 : read(output->fd, chunk, sizeof(chunk));
	if (n == 0 || (n < 0 && errno != EAGAIN))
		closep(&output->fd);
	buf_add(&output->line, chunk, MAX(n, 0));
	emit(r, task, output, output->fd < 0);
	return MAX(n, 0);
}

void io_finish(struct runner *r, struct task *task)
{
	for (struct output *output = task->outputs; output < task->outputs + 2; output++) {
		for (size_t total = 0, n = 1; n && total < LAST_READS_MAX * STREAM_DATA_MAX; total += n)
			n = read_output(r, task, output);
		emit(r, task, output, true);
		closep(&output->fd);
		closep(&output->file);
	}
	closep(&task->input);
}

void io_take(struct runner *r, const struct record *record)
{
	if (record->type == RECORD_STDIN)
		buf_add(&r->input, record->data.data, record->data.len);
	struct winsize size = window_size(record->number);
	VEC_EACH(task, &r->tasks) {
		if (record->type == RECORD_STDIN && !record->data.len)
			closep(&task->input);
		if (record->type == RECORD_WINDOW && task->has_terminal)
			ioctl(task->outputs[0].fd, TIOCSWINSZ, &size);
	}
}

static bool hungry(const struct runner *r, const struct task *task)
{
	return task->input >= 0 && task->fed < r->input.len;
}

/* Every task gets all of the input, so the slowest sets the pace. */
static void feed_tasks(struct runner *r)
{
	bool waiting = false;
	VEC_EACH(task, &r->tasks) {
		ssize_t n = hungry(r, task)
				    ? write(task->input, r->input.data + task->fed, r->input.len - task->fed)
				    : 0;
		if (n < 0 && errno != EAGAIN)
			closep(&task->input);
		task->fed += MAX(n, 0);
		waiting |= hungry(r, task);
	}
	if (waiting || !r->input.len)
		return;
	buf_truncate(&r->input, 0);
	VEC_EACH(task, &r->tasks)
		task->fed = 0;
	stream_put(&r->stream, RECORD_TAKEN, 0, (struct span){ 0 });
}

void io_want(struct runner *r)
{
	feed_tasks(r);
	VEC_EACH(task, &r->tasks) {
		pollset_add(&r->polls, task->input, hungry(r, task) ? POLLOUT : 0);
		for (int i = 0; i < 2; i++)
			if (r->stream.out.len < BACKLOG_MAX || task->outputs[i].file >= 0)
				pollset_add(&r->polls, task->outputs[i].fd, POLLIN);
	}
}

void io_serve(struct runner *r)
{
	VEC_EACH(task, &r->tasks)
		for (int i = 0; i < 2; i++)
			if (pollset_readable(&r->polls, task->outputs[i].fd))
				read_output(r, task, &task->outputs[i]);
}
