#include <inttypes.h>
#include <signal.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/listing.h"
#include "cli/slurm/submit/values.h"
#include "lib/log.h"

/* Each request costs a commit, but must fit in a frame and keeps the head node from other work. */
#define JOBS_PER_REQUEST 10000
#define BYTES_PER_REQUEST (FRAME_HEADER_MAX / 2)
/* Slurm exits with its error number, of which this is the low byte. */
#define STATUS_DENIED 210

struct scancel {
	struct job_filter filter;
	const char *clusters;
	int64_t signal;
	bool batch, full, interactive, verbose, quiet, ignored;
};

static void scancel_free(struct scancel *scancel)
{
	job_filter_free(&scancel->filter);
}

#define AT(member) offsetof(struct scancel, member)

static const struct option_row options[] = {
	{ "user", 'u', "USER", take_text, AT(filter.users), .help = "this user's jobs" },
	{ "me", 0, NULL, take_flag, AT(filter.mine), .help = "your jobs" },
	{ "name", 'n', "NAME", take_text, AT(filter.names), .help = "jobs with this name" },
	{ "jobname", 0, "NAME", take_text, .offset = AT(filter.names) },
	{ "partition", 'p', "NAME", take_text, AT(filter.partitions), .help = "jobs in this partition" },
	{ "state", 't', "STATE", take_text, AT(filter.states), .help = "PENDING or RUNNING jobs" },
	{ "nodelist", 'w', "NODES", take_text, AT(filter.nodes), .help = "jobs on these nodes" },
	{ "account", 'A', "NAME", take_text, AT(filter.accounts), .help = "jobs of this account" },
	{ "qos", 'q', "NAME", take_text, AT(filter.qos), .help = "jobs with this quality of service" },
	{ "wckey", 0, "KEY", take_text, AT(filter.wckeys), .help = "jobs with this key" },
	{ "reservation", 'R', "NAME", take_text, AT(filter.reservations),
	  .help = "jobs in this reservation" },
	{ "signal", 's', "SIGNAL", take_signal, AT(signal),
	  .help = "send this to srun's tasks, and cancel nothing" },
	{ "batch", 'b', NULL, take_flag, AT(batch), .help = "send it to the script instead" },
	{ "full", 'f', NULL, take_flag, AT(full), .help = "send it to every process of the job" },
	{ "interactive", 'i', NULL, take_flag, AT(interactive), .help = "ask about each job" },
	{ "verbose", 'v', NULL, take_flag, AT(verbose), .help = "tell of each job" },
	{ "quiet", 'Q', NULL, take_flag, AT(quiet), .help = "no word of jobs that have ended" },
	{ "clusters", 'M', "NAMES", take_text, AT(clusters), .help = "this cluster's name, or all" },
	/* Everything goes through the head node, and there is no burst buffer to wait for. */
	{ "ctld", 0, NULL, take_flag, .offset = AT(ignored) },
	{ "hurry", 'H', NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

static const struct option_variable variables[] = {
	{ "SCANCEL_ACCOUNT", "account" }, { "SCANCEL_BATCH", "batch" },
	{ "SCANCEL_FULL", "full" },       { "SCANCEL_INTERACTIVE", "interactive" },
	{ "SCANCEL_NAME", "name" },       { "SCANCEL_PARTITION", "partition" },
	{ "SCANCEL_QOS", "qos" },         { "SCANCEL_STATE", "state" },
	{ "SCANCEL_USER", "user" },       { "SCANCEL_VERBOSE", "verbose" },
	{ "SCANCEL_WCKEY", "wckey" },     { 0 },
};

/* Without one, the jobs end. SIGKILL for the whole job is Slurm's way to spell that. */
static int64_t signal_of(const struct scancel *scancel)
{
	return scancel->signal == SIGKILL && !scancel->batch ? 0 : scancel->signal;
}

static char *name_text(const json_t *name)
{
	return json_is_string(name) ? xstrdup(json_string_value(name))
				    : xasprintf("%" PRId64, (int64_t)json_integer_value(name));
}

/* Returns how many it complained of. */
static size_t report(const struct msg *reply, const char *key, const char *why, bool jobs, bool steps)
{
	size_t i, count = 0;
	json_t *name;
	json_array_foreach(json_object_get(reply->header, key), i, name) {
		AUTO(freep) char *text = name_text(name);
		if (strchr(text, '.') ? steps : jobs)
			count += complain(1, "Kill job error on job id %s: %s", text, why);
	}
	return count;
}

/* Takes over @names. Returns the exit status. */
static int send_request(const struct scancel *scancel, json_t *names)
{
	int64_t signal = signal_of(scancel);
	json_t *fields = js_pack("{s:o, s:I, s:b, s:b}", "jobs", names, "signal", (json_int_t)signal, "batch",
				 scancel->batch, "full", scancel->full);
	AUTO(msg_free) struct msg reply = { 0 };
	struct err err;
	struct call call = { msg_call(MSG_REQUEST, "job.cancel", fields),
			     .patience = signal ? ASK_ONCE : ASK_AGAIN };
	if (client_call(call, &reply, &err) < 0)
		return complain(1, "%s", err.text);

	/* A job that has gone is as good as cancelled, but it has not had its signal. */
	bool steps = scancel->verbose || !scancel->quiet, jobs = scancel->verbose || (signal && steps);
	size_t missed = report(&reply, "unknown", "Invalid job id specified", jobs, steps) +
			report(&reply, "ended", "Job/step already completing or completed", jobs, steps) +
			report(&reply, "waiting", "Job is pending execution", jobs, steps);
	if (report(&reply, "denied", "Access/permission denied", true, true))
		return STATUS_DENIED;
	return missed && (signal || scancel->filter.names_steps);
}

static void announce(const struct scancel *scancel, const json_t *name)
{
	AUTO(freep) char *text = name_text(name);
	const char *kind = strchr(text, '.') ? "step" : scancel->batch ? "batch job" : "job";
	if (signal_of(scancel))
		log_line("Signal %" PRId64 " to %s %s", scancel->signal, kind, text);
	else
		log_line("Terminating %s %s", kind, text);
}

static int cancel(const struct scancel *scancel, const json_t *names)
{
	int status = 0;
	for (size_t i = 0; i < json_array_size(names);) {
		json_t *some = json_array();
		for (size_t bytes = 0; i < json_array_size(names) &&
				       json_array_size(some) < JOBS_PER_REQUEST && bytes < BYTES_PER_REQUEST;
		     i++) {
			bytes += DIGITS_MAX + json_string_length(json_array_get(names, i));
			if (scancel->verbose)
				announce(scancel, json_array_get(names, i));
			json_array_append(some, json_array_get(names, i));
		}
		status = send_request(scancel, some) ?: status;
	}
	return status;
}

/* The end of the input means no. */
static bool confirm(const char *question)
{
	AUTO(freep) char *line = NULL;
	for (size_t room = 0;;) {
		printf("%s [y/n]? ", question);
		if (fflush(stdout) != 0 || getline(&line, &room, stdin) < 0)
			return false;
		char answer = *text_trim(line);
		if (answer && strchr("yYnN", answer))
			return answer == 'y' || answer == 'Y';
	}
}

static char *question_about(const struct scancel *scancel, row_t job)
{
	AUTO(buf_free) struct buf name = { 0 };
	job_cell_id(NULL, job, &name);
	return xasprintf("%s %s_id=%s name=%s partition=%s", signal_of(scancel) ? "Signal" : "Cancel",
			 job_is_step(job) ? "step" : "job", name.data, job[JOB_NAME], job[JOB_PARTITION]);
}

static json_t *name_of(row_t row)
{
	if (!job_in_array(row) && !job_is_step(row))
		return json_integer(cell_number(row, JOB_ID));
	AUTO(freep) char *job = job_exact_name(row);
	return json_sprintf("%s%s%s", job, job_is_step(row) ? "." : "", row[JOB_STEP]);
}

struct target {
	json_t *name;
	char *question; /* with --interactive */
	bool waiting;
};

struct choosing {
	const struct scancel *scancel;
	VEC(struct target) targets;
	int64_t whole; /* the last job that was chosen with all of its steps */
};

static void choose(void *context, const char **row)
{
	struct choosing *choosing = context;
	if (!job_is_step(row))
		choosing->whole = cell_number(row, JOB_ID);
	else if (choosing->whole == cell_number(row, JOB_ID))
		return;
	char *question = choosing->scancel->interactive ? question_about(choosing->scancel, row) : NULL;
	VEC_PUSH(&choosing->targets, (struct target){ name_of(row), question, job_is(row, "PENDING") });
}

static int choose_from_queue(struct scancel *scancel, json_t *names, struct err *err)
{
	static const uint8_t shown[] = { JOB_NAME, JOB_PARTITION, JOB_ARRAY_THROTTLE };
	struct job_filter *filter = &scancel->filter;
	for (size_t i = 0; scancel->interactive && i < ARRAY_SIZE(shown); i++)
		want_column(json_object_get(filter->query, "want"), shown[i]);
	js_set_bool(filter->query, "steps", filter->names_steps);
	struct choosing choosing = { .scancel = scancel };
	int r = jobs_visit(filter, choose, &choosing, err);
	if (r >= 0 && !choosing.targets.count && scancel->verbose)
		complain(0, "No active jobs match ALL job filters");

	/* Waiting jobs go first, so that none starts in the room that another leaves. */
	for (int waiting = 1; r >= 0 && waiting >= 0; waiting--)
		VEC_EACH(target, &choosing.targets)
			if (target->waiting == waiting && (!target->question || confirm(target->question)))
				json_array_append(names, target->name);
	VEC_EACH(target, &choosing.targets) {
		json_decref(target->name);
		free(target->question);
	}
	VEC_FREE(&choosing.targets);
	return r;
}

static bool narrows(const struct job_filter *f)
{
	return f->users || f->mine || f->names || f->partitions || f->states || f->nodes || f->accounts ||
	       f->qos || f->wckeys || f->reservations;
}

int scancel_main(int argc, char **argv)
{
	AUTO(scancel_free) struct scancel scancel = { 0 };
	struct job_filter *filter = &scancel.filter;
	struct option_set set = { "scancel [OPTION...] [JOB[_TASKS][.STEP]...]", .rows = options };
	struct err err;
	int first = take_variables(variables, options, &scancel, &err);
	first = first < 0 ? first : options_parse(&set, argc, argv, &scancel, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	AUTO(buf_free) struct buf ids = { 0 };
	for (int i = first; i < argc; i++)
		buf_printf(&ids, "%s ", argv[i]);
	filter->ids = ids.data;
	if (!filter->ids && !narrows(filter))
		return complain(1, "No job identification provided");
	/* A filter means one's own jobs, unless it names a user or root gives it. */
	filter->mine |= !filter->ids && !filter->users && getuid() != 0;
	if (job_filter_prepare(filter, &err) < 0 || check_clusters(scancel.clusters, &err) < 0)
		return complain(1, "%s", err.text);

	AUTO_JSON *names = json_array();
	if (!narrows(filter) && !scancel.interactive)
		for (char *rest = ids.data, *name; (name = job_ref_next(&rest));)
			json_array_append_new(names, job_name_json(name));
	else if (choose_from_queue(&scancel, names, &err) < 0)
		return complain(1, "%s", err.text);
	return cancel(&scancel, names);
}
