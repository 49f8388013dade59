#include <ctype.h>
#include <pwd.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/listing.h"
#include "cli/slurm/report/sacct/fields.h"
#include "cli/slurm/report/sacct/runs.h"
#include "cli/slurm/report/values.h"
#include "cli/slurm/submit/spec.h"
#include "cli/slurm/submit/values.h"
#include "lib/log.h"

#define DEFAULT_FIELDS "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode"
#define BRIEF_FIELDS "JobID,State,ExitCode"
#define LONG_FIELDS                                                                                          \
	"JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"           \
	"MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,"        \
	"MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,ReqCPUFreqMax,"  \
	"ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,MaxDiskReadTask,AveDiskRead,"       \
	"MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,ReqTRES,AllocTRES,TRESUsageInAve,"      \
	"TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,TRESUsageInMin,TRESUsageInMinNode,"            \
	"TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,TRESUsageOutMaxNode,TRESUsageOutMaxTask,"         \
	"TRESUsageOutAve,TRESUsageOutTot"

struct sacct {
	struct job_filter filter;
	const char *fields, *since, *until, *clusters;
	struct ledger_style style;
	struct node_range node_count, cpu_count;
	int64_t least_limit_s, most_limit_s;
	bool all_users, no_steps, no_header, each_task, every_run, cut, help_fields, verbose, ignored;
	struct window window;
	struct format format;
};

static void sacct_free(struct sacct *sacct)
{
	job_filter_free(&sacct->filter);
	format_free(&sacct->format);
}

/* Given twice, a list grows. */
static int take_more(const char *value, void *member, UNUSED struct err *err)
{
	const char **list = member;
	*list = *list ? options_keep(xasprintf("%s,%s", *list, value)) : value;
	return 0;
}

static int take_brief(UNUSED const char *value, void *member, struct err *err)
{
	return take_more(BRIEF_FIELDS, member, err);
}

static int take_long(UNUSED const char *value, void *member, struct err *err)
{
	return take_more(LONG_FIELDS, member, err);
}

static int take_unit(const char *value, UNUSED void *member, struct err *err)
{
	size_style.unit = toupper((unsigned char)*value);
	if (!*value || !strchr(SIZE_UNITS, size_style.unit))
		return err_set(err, -EINVAL, "expected K, M, G, T or P, not '%s'", value);
	return 0;
}

#define AT(member) offsetof(struct sacct, member)

static const struct option_row options[] = {
	{ "jobs", 'j', "IDS", take_more, AT(filter.ids), .help = "these jobs or steps, of any day and user" },
	{ "starttime", 'S', "TIME", take_text, AT(since), .help = "jobs since then; by default, midnight" },
	{ "endtime", 'E', "TIME", take_text, AT(until), .help = "jobs until then" },
	{ "state", 's', "STATES", take_more, AT(filter.states),
	  .help = "jobs in these states between -S and -E" },
	{ "user", 'u', "USERS", take_more, AT(filter.users), .help = "these users' jobs; by default, yours" },
	{ "uid", 0, "USERS", take_more, .offset = AT(filter.users) },
	{ "allusers", 'a', NULL, take_flag, AT(all_users), .help = "everybody's jobs" },
	{ "group", 'g', "GROUPS", take_more, AT(filter.groups), .help = "these groups' jobs" },
	{ "gid", 0, "GROUPS", take_more, .offset = AT(filter.groups) },
	{ "name", 0, "NAMES", take_more, AT(filter.names), .help = "jobs with these names" },
	{ "accounts", 'A', "NAMES", take_more, AT(filter.accounts), .help = "jobs of these accounts" },
	{ "partition", 'r', "NAMES", take_more, AT(filter.partitions), .help = "jobs in these partitions" },
	{ "qos", 'q', "NAMES", take_more, AT(filter.qos), .help = "jobs with these qualities of service" },
	{ "wckeys", 'W', "KEYS", take_more, AT(filter.wckeys), .help = "jobs with these keys" },
	{ "nodelist", 'N', "NODES", take_more, AT(filter.nodes), .help = "jobs on these nodes" },
	{ "nnodes", 'i', "MIN[-MAX]", take_nodes, AT(node_count), .help = "jobs with so many nodes" },
	{ "ncpus", 'I', "MIN[-MAX]", take_nodes, AT(cpu_count), .help = "jobs with so many CPUs" },
	{ "timelimit-min", 'k', "TIME", take_time_limit, AT(least_limit_s),
	  .help = "jobs with this limit, or up to -K" },
	{ "timelimit-max", 'K', "TIME", take_time_limit, AT(most_limit_s),
	  .help = "jobs with at most this limit" },
	{ "allocations", 'X', NULL, take_flag, AT(no_steps), .help = "no steps" },
	{ "duplicates", 'D', NULL, take_flag, AT(every_run),
	  .help = "each run of a job that was requeued or preempted" },
	{ "truncate", 'T', NULL, take_flag, AT(cut), .help = "only the part of each job between -S and -E" },
	{ "array", 0, NULL, take_flag, AT(each_task), .help = "a row for each task of an array" },
	{ "format", 'o', "FIELDS", take_more, AT(fields),
	  .help = "the columns, such as JobID,JobName%30,MaxRSS" },
	{ "fields", 0, "FIELDS", take_more, .offset = AT(fields) },
	{ "helpformat", 'e', NULL, take_flag, AT(help_fields), .help = "list the fields" },
	{ "brief", 'b', NULL, take_brief, AT(fields), .help = "fewer columns" },
	{ "long", 'l', NULL, take_long, AT(fields), .help = "more columns" },
	{ "noheader", 'n', NULL, take_flag, AT(no_header), .help = "no headings" },
	{ "parsable", 'p', NULL, take_flag, AT(style.parsable), .help = "a '|' after each field" },
	{ "parsable2", 'P', NULL, take_flag, AT(style.parsable2), .help = "a '|' between fields" },
	{ "delimiter", 0, "TEXT", take_text, AT(style.delimiter), .help = "in place of that '|'" },
	{ "units", 0, "K|M|G|T|P", take_unit, .help = "sizes in this unit" },
	{ "noconvert", 0, NULL, take_no_conversion, .help = "sizes in KiB and MiB" },
	{ "clusters", 'M', "NAMES", take_text, AT(clusters), .help = "this cluster's name, or all" },
	{ "verbose", 'v', NULL, take_flag, AT(verbose), .help = "tell which times it looks between" },
	/* There is one cluster. */
	{ "allclusters", 'L', NULL, take_flag, .offset = AT(ignored) },
	{ "local", 0, NULL, take_flag, .offset = AT(ignored) },
	{ "federation", 0, NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

static bool within(int64_t value, struct node_range range)
{
	return !range.least || (value >= range.least && value <= range.most);
}

static bool matches(const void *context, row_t job)
{
	const struct sacct *sacct = context;
	/* As unsigned, no limit is the longest. */
	uint64_t limit = cell_number(job, JOB_LIMIT_S), least = sacct->least_limit_s;
	uint64_t most = sacct->most_limit_s ? (uint64_t)sacct->most_limit_s : least;
	return job_filter_matches(&sacct->filter, job) &&
	       (!sacct->filter.states || window_has_state(&sacct->window, job, sacct->filter.state_bits)) &&
	       within(cell_number(job, JOB_NODE_COUNT), sacct->node_count) &&
	       within(cell_number(job, JOB_CPUS), sacct->cpu_count) &&
	       (!most || (limit >= least && limit <= most));
}

static int list(const struct sacct *sacct, struct err *err)
{
	struct backlog backlog = { 0 };
	struct run_choice choice = { &sacct->filter, &sacct->window,   matches,
				     sacct,          sacct->every_run, sacct->cut };
	int more = 1;
	output_in_bulk();
	for (bool first = true; more > 0; first = false) {
		struct rows page = { 0 };
		more = rows_fetch_page("job.history", sacct->filter.query, JOB_COLUMNS, &page, err);
		if (first && more >= 0 && !sacct->no_header)
			ledger_print_headings(&sacct->format, &sacct->style);
		runs_choose(&choice, &page, &backlog);
		VEC_PUSH(&backlog.pages, page);
		if (more <= 0 || backlog_is_full(&backlog))
			backlog_print(&backlog, &sacct->format, sacct->each_task);
	}
	return more;
}

static int prepare_format(struct sacct *sacct, struct err *err)
{
	const char *variable = getenv("SACCT_FORMAT");
	int r = ledger_parse(sacct->fields           ? sacct->fields
			     : variable && *variable ? variable
						     : DEFAULT_FIELDS,
			     sacct_fields, &sacct->format, err);
	ledger_set_style(&sacct->format, &sacct->style);
	return r;
}

/* The store finds jobs by uid much sooner than by name. NULL unless /etc/passwd has every one of @names. */
static json_t *local_uids(const json_t *names)
{
	AUTO(fclosep) FILE *file = names ? fopen("/etc/passwd", "re") : NULL;
	AUTO_JSON *uids = json_array();
	AUTO_JSON *found = json_object();
	for (const struct passwd *user; file && (user = fgetpwent(file));)
		for (size_t i = 0; i < json_array_size(names); i++)
			if (streq(user->pw_name, json_string_value(json_array_get(names, i)))) {
				js_set_bool(found, user->pw_name, true);
				json_array_append_new(uids, json_integer(user->pw_uid));
			}
	return names && json_object_size(found) == json_array_size(names) ? TAKE(uids) : NULL;
}

static void prepare_query(const struct sacct *sacct, json_t *query)
{
	static const uint8_t needed[] = { READS_RUNS, READS_BACKLOG, JOB_NODE_COUNT, JOB_CPUS, JOB_LIMIT_S };
	for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
		want_column(json_object_get(query, "want"), needed[i]);
	format_want(&sacct->format, json_object_get(query, "want"));
	js_set_bool(query, "steps", !sacct->no_steps);
	js_set_bool(query, "runs", true);
	json_t *uids = local_uids(json_object_get(query, "users"));
	if (uids)
		json_object_set_new(query, "uids", uids);
	if (sacct->window.since_ms)
		js_set_int(query, "since_ms", sacct->window.since_ms);
	if (sacct->window.until_ms)
		js_set_int(query, "until_ms", sacct->window.until_ms);
}

static void explain_window(const struct sacct *sacct)
{
	const struct window *window = &sacct->window;
	uint32_t lasting = job_state_bit("PENDING") | job_state_bit("RUNNING");
	if (sacct->verbose)
		log_line("Jobs in the time window from %s to %s", format_time(window->since_ms).s,
			 window->until_ms ? format_time(window->until_ms).s : "now");
	/* Slurm's rule, which surprises everybody. */
	if (sacct->filter.states && !(sacct->filter.state_bits & lasting) && !sacct->until &&
	    window->since_ms && isatty(STDERR_FILENO))
		log_line("--state alone looks at one moment; for a span of time, give -S and -E, as in -S "
			 "today -E now");
}

int sacct_main(int argc, char **argv)
{
	AUTO(sacct_free) struct sacct sacct = { .style.delimiter = "|" };
	struct job_filter *filter = &sacct.filter;
	struct err err;
	int first = options_parse(&(struct option_set){ "sacct [OPTION...]", .rows = options }, argc, argv,
				  &sacct, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	if (sacct.help_fields) {
		listing_print_names(sacct_fields);
		return 0;
	}
	if (first < argc)
		log_line("warning: '%s' is not an option, and is ignored; to name jobs, use -j", argv[first]);
	if (sacct.all_users || streq(filter->users, "-1"))
		filter->users = NULL;
	else
		filter->mine = !filter->users && !filter->ids && getuid() != 0;
	if (prepare_format(&sacct, &err) < 0 || job_filter_prepare(filter, &err) < 0 ||
	    window_choose(sacct.since, sacct.until, filter->ids, filter->states, clock_wall_ms(),
			  &sacct.window, &err) < 0 ||
	    check_clusters(sacct.clusters, &err) < 0)
		return complain(1, "%s", err.text);
	prepare_query(&sacct, filter->query);
	explain_window(&sacct);
	return list(&sacct, &err) < 0 ? complain(1, "%s", err.text) : 0;
}
