/* srun: gets a job unless it is within one, and runs one step in it. */
#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "cli/slurm/run/streams.h"
#include "cli/slurm/submit/spec.h"
#include "lib/log.h"
#include "lib/net.h"
#include "lib/text.h"
#include "lib/units.h"

/* How long srun lingers so that its job is gone from squeue by the time it exits. */
#define JOB_END_WAIT_MS (2 * SECOND_MS)
#define NODES_WAIT_MS (2 * MINUTE_MS)
#define NODES_RETRY_MS 250

static const struct option_set srun_options = { "srun [OPTION...] PROGRAM [ARGUMENT...]", spec_options,
						FOR_SRUN, true, NULL };

struct srun {
	struct spec spec;
	int64_t job;
	bool owner, queued;
	int watch_fd;
};

static bool has_started(void *context, const struct msg *news)
{
	struct srun *srun = context;
	bool pending = streq(js_str(news->header, "state"), "PENDING");
	if (pending && !srun->queued && !srun->spec.quiet)
		log_line("job %" PRId64 " queued and waiting for resources (%s)", srun->job,
			 js_str_or_empty(news->header, "reason"));
	srun->queued |= pending;
	return !pending;
}

static int watch(struct srun *srun, enum patience patience, struct msg *ret_news, struct err *err)
{
	json_t *fields = js_pack("{s:I, s:b}", "job", (json_int_t)srun->job, "owner", srun->owner);
	return client_call((struct call){ msg_call(MSG_REQUEST, "job.watch", fields), patience, has_started,
					  srun, &srun->watch_fd },
			   ret_news, err);
}

static int describe_end(const struct srun *srun, const struct msg *news, struct err *err)
{
	const char *failure = js_str(news->header, "failure");
	return err_set(err, -ECANCELED, "job %" PRId64 " is %s%s%s", srun->job,
		       js_str_or_empty(news->header, "state"), failure ? ": " : "", failure ? failure : "");
}

/* The tasks go on while the head node restarts, so losing it is no reason to stop. */
static bool job_is_over(void *context)
{
	struct srun *srun = context;
	AUTO(msg_free) struct msg news = { 0 };
	struct err err;
	if ((srun->watch_fd < 0 ? watch(srun, NO_WAITING, &news, &err)
				: client_receive(srun->watch_fd, &news, &err)) < 0)
		closep(&srun->watch_fd);
	if (news.kind != MSG_REPLY)
		return false;
	closep(&srun->watch_fd);
	if (!streq(js_str(news.header, "state"), "COMPLETED") &&
	    !(streq(js_str(news.header, "state"), "FAILED") && !js_str(news.header, "failure")))
		complain(describe_end(srun, &news, &err), "%s", err.text);
	return true;
}

static int listen_at(const char *text, uint16_t *ret_port, struct err *err)
{
	uint32_t address = 0;
	int r = parse_address(text, &address, err);
	if (r < 0)
		return r;
	struct sockaddr_in where = socket_address(address, 0);
	AUTO(closep) int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || bind(fd, (struct sockaddr *)&where, sizeof(where)) < 0 || listen(fd, SOMAXCONN) < 0 ||
	    getsockname(fd, (struct sockaddr *)&where, &(socklen_t){ sizeof(where) }) < 0)
		return err_sys(err, "cannot listen on %s for the tasks' output", text);
	*ret_port = ntohs(where.sin_port);
	return take_fd(&fd);
}

/* After a restart of the head node, this node may have connected again before the step's other nodes. */
static int start_step(const struct msg *request, struct msg *ret_reply, struct err *err)
{
	int64_t deadline = clock_monotonic_ms() + NODES_WAIT_MS;
	for (bool first = true;; first = false) {
		struct msg copy = { .kind = request->kind, .header = json_incref(request->header) };
		buf_add(&copy.payload, request->payload.data, request->payload.len);
		int r = client_call((struct call){ copy, .patience = ASK_ONCE }, ret_reply, err);
		if (r != -EAGAIN || clock_monotonic_ms() > deadline)
			return r;
		if (first)
			log_line("%s; waiting for it", err->text);
		poll(NULL, 0, NODES_RETRY_MS);
	}
}

static int run_step(struct srun *srun, const char *address, char **command, struct err *err)
{
	uint16_t port = 0;
	AUTO(closep) int listener = listen_at(address, &port, err);
	if (listener < 0)
		return listener;
	struct step_streams streams = { listener, .label = srun->spec.label, .watch_fd = &srun->watch_fd,
					.on_watch = job_is_over, .context = srun };
	char key[2 * STREAM_KEY_BYTES + 1];
	arc4random_buf(streams.key, sizeof(streams.key));
	text_hex(key, streams.key, sizeof(streams.key));

	/* A job made for this step already has its shape. */
	AUTO(msg_free)
	struct msg request =
		msg_call(MSG_REQUEST, "step.start", srun->owner ? NULL : spec_shape(&srun->spec));
	js_set_int(request.header, "job", srun->job);
	js_set_int(request.header, "port", port);
	js_set_text(request.header, "key", key);
	AUTO(msg_free) struct msg reply = { 0 };
	int r = spec_payload(&srun->spec, (struct span){ 0 }, command, &request.payload, err);
	r = r < 0 ? r : start_step(&request, &reply, err);
	if (r < 0)
		return err_prefix(err, r, "Unable to create step for job %" PRId64, srun->job);
	streams.layout = json_object_get(reply.header, "layout");
	return streams_run(&streams);
}

static int run(struct srun *srun, char **command, struct err *err)
{
	srun->job = srun->spec.job;
	srun->owner = !srun->job;
	if (srun->owner && spec_submit(&srun->spec, NULL, command, &srun->job, err) < 0)
		return err_prefix(err, -EINVAL, "Unable to allocate resources");
	AUTO(msg_free) struct msg news = { 0 };
	int r = watch(srun, ASK_AGAIN, &news, err);
	if (r < 0)
		return r;
	if (!streq(js_str(news.header, "state"), "RUNNING"))
		return describe_end(srun, &news, err);
	if (srun->queued && !srun->spec.quiet)
		log_line("job %" PRId64 " has been allocated resources", srun->job);

	r = run_step(srun, js_str_or_empty(news.header, "address"), command, err);
	struct pollfd end = { .fd = srun->watch_fd, .events = POLLIN };
	if (r >= 0 && srun->owner && end.fd >= 0 && poll(&end, 1, JOB_END_WAIT_MS) > 0)
		job_is_over(srun);
	return r;
}

int srun_main(int argc, char **argv)
{
	struct srun srun = { .watch_fd = -1 };
	struct err err;
	const char *within = getenv("SLURM_JOB_ID");
	if (within && *within && parse_int(within, 1, INT64_MAX, &srun.spec.job, &err) < 0)
		return complain(1, "$SLURM_JOB_ID: %s", err.text);
	int first = options_parse(&srun_options, argc, argv, &srun.spec, &err);
	if (first < 0 || spec_check(&srun.spec, &err) < 0)
		return complain(STATUS_BAD_OPTION, "%s", err.text);
	if (first == argc)
		return complain(1, "No command given to execute.");
	if (!srun.spec.name)
		srun.spec.name = basename(argv[first]);

	/* One connection comes from each node. */
	struct rlimit files;
	if (getrlimit(RLIMIT_NOFILE, &files) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });
	int status = run(&srun, argv + first, &err);
	return status < 0 ? complain(1, "%s", err.text) : status;
}
