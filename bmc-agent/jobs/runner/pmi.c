/* PMI-1: each task asks in lines of "key=value" words, on a socket that it inherits. Flux RFC 13 sets it out.
 */
#include <inttypes.h>
#include <netinet/in.h>
#include <sys/param.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "lib/file.h"
#include "lib/text.h"

/* Clear of the descriptors that scripts like to use. */
#define TASK_FD 127
#define VALUE_MAX 1024
#define REQUEST_MAX 4096

struct request {
	struct runner *r;
	struct task *task;
	const char *line;
};

int pmi_open(const struct runner *r, struct task *task)
{
	int ends[2];
	/* A lone task needs no help, and may be mpirun. */
	if (js_int(r->settings, "mpi") == MPI_NONE || r->layout.task_count == 1 ||
	    socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
		return -1;
	task->pmi_fd = ends[0];
	return ends[1];
}

void pmi_enter(const struct runner *r, const struct task *task, int fd)
{
	if (fd < 0 || dup2(fd, TASK_FD) < 0 || fcntl(TASK_FD, F_SETFD, 0) < 0)
		return;
	task_set_variable(r, "PMI_FD", "%d", TASK_FD);
	task_set_variable(r, "PMI_RANK", "%u", task->number);
	task_set_variable(r, "PMI_SIZE", "%u", r->layout.task_count);
}

/* A task waits for each answer, so there is always room for it. */
static PRINTF(2, 3) void answer(const struct task *task, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *line = xvasprintf(fmt, ap);
	va_end(ap);
	send(task->pmi_fd, line, strlen(line), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* The caller frees it. Only "value" may hold blanks, and it comes last. */
static char *field(const char *line, const char *key)
{
	for (const char *word = line; *word; word += strcspn(word, " "), word += strspn(word, " ")) {
		const char *rest = text_after(word, key);
		if (rest && *rest++ == '=')
			return xmemdup(rest, strcspn(rest, streq(key, "value") ? "" : " "));
	}
	return xstrdup("");
}

static void store(struct runner *r, const char *key, const char *value)
{
	if (!r->pmi.values)
		r->pmi.values = json_object();
	json_object_set_new_nocheck(r->pmi.values, key, json_string_nocheck(value));
}

static uint32_t run_length(const struct layout *layout, uint32_t task)
{
	uint32_t end = task;
	while (end < layout->task_count && layout->node_of[end] == layout->node_of[task])
		end++;
	return end - task;
}

/* Blocks of (first node, nodes, tasks on each). Without it, MPICH compares host names. */
static void store_mapping(struct runner *r)
{
	const struct layout *layout = &r->layout;
	AUTO(buf_free) struct buf text = { 0 };
	for (uint32_t task = 0; task < layout->task_count;) {
		uint32_t first = layout->node_of[task], each = run_length(layout, task), nodes = 0;
		for (; run_length(layout, task) == each && layout->node_of[task] == first + nodes;
		     task += each)
			nodes++;
		buf_printf(&text, "%s,(%u,%u,%u)", text.len ? "" : "(vector", first, nodes, each);
	}
	buf_add_str(&text, ")");
	if (text.len < VALUE_MAX / 2)
		store(r, "PMI_process_mapping", buf_str(&text));
}

static void on_init(const struct request *q)
{
	AUTO(freep) char *version = field(q->line, "pmi_version");
	if (!q->r->pmi.values)
		store_mapping(q->r);
	stream_put(&q->r->stream, RECORD_MPI_JOIN, q->task->number, (struct span){ 0 });
	answer(q->task, "cmd=response_to_init pmi_version=1 pmi_subversion=1 rc=%d\n",
	       streq(version, "1") ? 0 : -1);
}

static void on_maxes(const struct request *q)
{
	answer(q->task, "cmd=maxes kvsname_max=256 keylen_max=64 vallen_max=%d rc=0\n", VALUE_MAX);
}

static void on_appnum(const struct request *q)
{
	answer(q->task, "cmd=appnum appnum=0 rc=0\n");
}

static void on_universe(const struct request *q)
{
	answer(q->task, "cmd=universe_size size=%u rc=0\n", q->r->layout.task_count);
}

static void on_name(const struct request *q)
{
	answer(q->task, "cmd=my_kvsname kvsname=%" PRId64 ".%" PRId64 " rc=0\n", q->r->launch->job,
	       q->r->launch->step);
}

static void on_put(const struct request *q)
{
	AUTO(freep) char *key = field(q->line, "key");
	AUTO(freep) char *value = field(q->line, "value");
	store(q->r, key, value);
	buf_add_field(&q->r->pmi.news, key);
	buf_add_field(&q->r->pmi.news, value);
	answer(q->task, "cmd=put_result rc=0\n");
}

static void on_get(const struct request *q)
{
	AUTO(freep) char *key = field(q->line, "key");
	const char *value = js_str(q->r->pmi.values, key);
	if (value)
		answer(q->task, "cmd=get_result rc=0 value=%s\n", value);
	else
		answer(q->task, "cmd=get_result rc=-1 msg=key_not_found\n");
}

static void on_barrier(const struct request *q)
{
	struct runner *r = q->r;
	if (++r->pmi.waiting < r->tasks.count)
		return;
	AUTO(buf_free) struct buf share = { 0 };
	buf_add(&share, (char[FENCE_TAG_BYTES]){ 0 }, FENCE_TAG_BYTES);
	buf_add(&share, r->pmi.news.data, r->pmi.news.len);
	stream_put(&r->stream, RECORD_BARRIER, r->layout.nodes.count, buf_span(&share));
	buf_truncate(&r->pmi.news, 0);
	r->pmi.waiting = 0;
}

void pmi_take(struct runner *r, const struct record *record)
{
	size_t tag = MIN(record->data.len, FENCE_TAG_BYTES);
	struct span rest = { record->data.data + tag, record->data.len - tag };
	for (const char *key, *value; (key = span_next_field(&rest)) && (value = span_next_field(&rest));)
		store(r, key, value);
	VEC_EACH(task, &r->tasks)
		answer(task, "cmd=barrier_out rc=0\n");
}

static void on_finalize(const struct request *q)
{
	stream_put(&q->r->stream, RECORD_MPI_LEAVE, q->task->number, (struct span){ 0 });
	answer(q->task, "cmd=finalize_ack rc=0\n");
}

static void on_abort(const struct request *q)
{
	AUTO(freep) char *text = field(q->line, "exitcode");
	uint32_t code = htonl(*text ? strtol(text, NULL, 10) : 1);
	stream_put(&q->r->stream, RECORD_MPI_ABORT, q->task->number,
		   (struct span){ (char *)&code, sizeof(code) });
}

static const struct {
	const char *name;
	void (*serve)(const struct request *q);
} commands[] = {
	{ "init", on_init },
	{ "get_maxes", on_maxes },
	{ "get_appnum", on_appnum },
	{ "get_universe_size", on_universe },
	{ "get_my_kvsname", on_name },
	{ "put", on_put },
	{ "get", on_get },
	{ "barrier_in", on_barrier },
	{ "finalize", on_finalize },
	{ "abort", on_abort },
};

/* False for what we do not serve, such as spawning. */
static bool serve_line(const struct request *q)
{
	AUTO(freep) char *name = field(q->line, "cmd");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (streq(commands[i].name, name)) {
			commands[i].serve(q);
			return true;
		}
	return false;
}

/* False if the socket is to be closed, which the task then reports as an error of its own. */
static bool serve_task(struct runner *r, struct task *task)
{
	char chunk[REQUEST_MAX];
	struct buf *in = &task->pmi_in;
	ssize_t n = recv(task->pmi_fd, chunk, sizeof(chunk), MSG_DONTWAIT);
	if (n <= 0)
		return n < 0 && errno == EAGAIN;
	buf_add(in, chunk, n);
	for (char *end; (end = memchr(in->data, '\n', in->len)); buf_consume(in, end + 1 - in->data)) {
		*end = '\0';
		if (!serve_line(&(struct request){ r, task, in->data }))
			return false;
	}
	return in->len < REQUEST_MAX;
}

void pmi_want(struct runner *r)
{
	VEC_EACH(task, &r->tasks)
		pollset_add(&r->polls, task->pmi_fd, POLLIN);
}

void pmi_serve(struct runner *r)
{
	VEC_EACH(task, &r->tasks)
		if (pollset_readable(&r->polls, task->pmi_fd) && !serve_task(r, task))
			closep(&task->pmi_fd);
}
