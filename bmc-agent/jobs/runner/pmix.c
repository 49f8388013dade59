/*
 * Any step may turn out to use MPI, but libpmix is slow to start. So the tasks are told of a port that only
 * the runner holds, and drover-pmix is started when one of them calls it.
 */
#include <inttypes.h>
#include <limits.h>
#include <signal.h>
#include <sys/param.h>

#include "bmc-agent/jobs/runner/runner.h"
#include "bmc-agent/pmix/frames.h"
#include "lib/file.h"
#include "lib/net.h"
#include "lib/text.h"
#include "lib/units.h"

#define TIDY_LIMIT_MS (2 * SECOND_MS)
#define LAST_WORDS_MAX 300

static char *program_beside_ours(void)
{
	char path[PATH_MAX] = "";
	char *slash = readlink("/proc/self/exe", path, sizeof(path) - 1) > 0 ? strrchr(path, '/') : NULL;
	return xasprintf("%.*s/" PMIX_PROGRAM, slash ? (int)(slash - path) : 0, path);
}

int pmix_open(struct runner *r, struct err *err)
{
	struct pmix *p = &r->pmix;
	enum mpi_support support = js_int(r->settings, "mpi");
	if (support == MPI_NONE)
		return 0;
	p->program = program_beside_ours();
	if (access(p->program, X_OK) < 0)
		return support == MPI_PMIX_NEEDED ? err_sys(err, "--mpi=pmix needs %s", p->program) : 0;

	struct sockaddr_in where = socket_address(INADDR_LOOPBACK, 0);
	p->listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (bind(p->listener, (struct sockaddr *)&where, sizeof(where)) < 0 ||
	    listen(p->listener, SOMAXCONN) < 0 ||
	    getsockname(p->listener, (struct sockaddr *)&where, &(socklen_t){ sizeof(where) }) < 0)
		return err_sys(err, "cannot listen for PMIx clients");
	p->port = ntohs(where.sin_port);
	/* libpmix believes whatever uid a caller claims, so it is this name that keeps other users out. */
	p->name = xasprintf("drover.%" PRId64 ".%" PRId64 ".%s", r->launch->job, r->launch->step,
			    js_str_or_empty(r->settings, "mpi_secret"));
	return 0;
}

/* What PMIx_server_setup_fork() would give. Each version of the client looks for a name of its own. */
void pmix_enter(const struct runner *r, const struct task *task)
{
	static const char *const addresses[] = { "PMIX_SERVER_URI2", "PMIX_SERVER_URI21", "PMIX_SERVER_URI3",
						 "PMIX_SERVER_URI4", "PMIX_SERVER_URI41" };
	if (!r->pmix.port)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(addresses); i++)
		task_set_variable(r, addresses[i], PMIX_SERVER_NAME ".%u;tcp4://127.0.0.1:%u", r->node,
				  r->pmix.port);
	task_set_variable(r, "PMIX_RANK", "%u", task->number);
	user_set_variable(r->launch, "PMIX_NAMESPACE", r->pmix.name);
	user_set_variable(r->launch, "PMIX_HOSTNAME", r->layout.nodes.items[r->node].name);
	user_set_variable(r->launch, "PMIX_SECURITY_MODE", "native");
	user_set_variable(r->launch, "PMIX_GDS_MODULE", "hash");
	user_set_variable(r->launch, "PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC");
}

__attribute__((noreturn)) static void become_server(const struct runner *r, int link, int errors)
{
	const struct pmix *p = &r->pmix;
	sigset_t all;
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	int listener = fcntl(p->listener, F_DUPFD_CLOEXEC, PMIX_LISTENER_FD + 1);
	link = fcntl(link, F_DUPFD_CLOEXEC, PMIX_LISTENER_FD + 1);
	dup2(errors, STDERR_FILENO);
	dup2(link, PMIX_RUNNER_FD);
	dup2(listener, PMIX_LISTENER_FD);
	char *variables[] = { xasprintf("PMIX_NAMESPACE=%s", p->name),
			      xasprintf("TMPDIR=%s", runner_temporary_folder(r)), NULL };
	execle(p->program, p->program, xasprintf("%u", r->node), NULL, variables);
	dprintf(STDERR_FILENO, "%s: %s", p->program, strerror(errno));
	_exit(1);
}

static void start_server(struct runner *r)
{
	struct pmix *p = &r->pmix;
	int link[2] = { -1, -1 }, errors[2] = { -1, -1 };
	bool ready = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0 &&
		     pipe2(errors, O_CLOEXEC | O_NONBLOCK) == 0;
	pid_t pid = ready ? fork() : -1;
	if (pid == 0)
		become_server(r, link[1], errors[1]);
	if (pid < 0)
		r->failure = err_sys(&r->err, "cannot start " PMIX_PROGRAM);
	closep(&link[1]);
	closep(&errors[1]);
	closep(&p->listener);
	p->fd = link[0];
	p->errors = errors[0];

	AUTO(buf_free) struct buf layout = { 0 };
	layout_encode(&r->layout, &layout);
	frame_put(&p->out, RECORD_HELLO, 0, buf_span(&layout));
}

void pmix_take(struct runner *r, const struct record *record)
{
	if (r->pmix.listener >= 0)
		start_server(r);
	frame_put(&r->pmix.out, record->type, record->number, record->data);
}

void pmix_want(struct runner *r)
{
	pollset_add(&r->polls, r->pmix.listener, POLLIN);
	pollset_add(&r->polls, r->pmix.fd, POLLIN | (r->pmix.out.len ? POLLOUT : 0));
}

/* Anybody on the node can make it start, so its end is only a warning. Tasks that need it fail by themselves.
 */
static void server_ended(struct runner *r)
{
	char words[LAST_WORDS_MAX + 1] = "";
	ssize_t n = read(r->pmix.errors, words, LAST_WORDS_MAX);
	AUTO(freep)
	char *text =
		xasprintf("drover: warning: on %s, there is no PMIx server for MPI: %s\n",
			  r->layout.nodes.items[r->node].name, n > 0 ? text_trim(words) : "it has ended");
	stream_put(&r->stream, RECORD_STDERR, r->tasks.items[0].number, (struct span){ text, strlen(text) });
	closep(&r->pmix.fd);
}

void pmix_serve(struct runner *r)
{
	struct pmix *p = &r->pmix;
	if (pollset_readable(&r->polls, p->listener))
		start_server(r);
	if (p->fd < 0)
		return;
	ssize_t n = p->out.len ? send(p->fd, p->out.data, p->out.len, MSG_DONTWAIT | MSG_NOSIGNAL) : 0;
	buf_consume(&p->out, MAX(n, 0));

	char chunk[STREAM_DATA_MAX];
	while ((n = recv(p->fd, chunk, sizeof(chunk), MSG_DONTWAIT)) > 0)
		buf_add(&p->in, chunk, n);
	bool ended = n == 0 || errno != EAGAIN;
	struct record record;
	for (size_t len; (len = frame_peek(&p->in, &record)); buf_consume(&p->in, len))
		stream_put(&r->stream, record.type, record.number, record.data);
	if (ended)
		server_ended(r);
}

/* The shepherd would kill it before it had removed its files. */
void pmix_close(struct runner *r)
{
	closep(&r->pmix.listener);
	if (r->pmix.fd >= 0 && shutdown(r->pmix.fd, SHUT_WR) == 0)
		poll(&(struct pollfd){ .fd = r->pmix.fd, .events = POLLRDHUP }, 1, TIDY_LIMIT_MS);
}
