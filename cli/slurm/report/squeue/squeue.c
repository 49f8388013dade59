#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/listing.h"
#include "cli/slurm/report/squeue/fields.h"

#define SHORT_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"
#define START_FORMAT "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R"
#define STATE_FORMAT "%.18i %.2t"
#define STEP_FORMAT "%.15i %.8j %.9P %.8u %.9M %N"
#define ALL_OF_JOB                                                                                           \
	"%a|%b|%c|%d|%e|%f|%g|%h|%i|%j|%k|%l|%m|%n|%o|%p|%q|%r|%s|%t|%u|%v|%w|%x|%y|%z|"                     \
	"%A|%B|%C|%D|%E|%F|%G|%H|%I|%J|%K|%L|%M|%N|%O|%P|%Q|%R|%S|%T|%U|%V|%W|%X|%Y|%Z"
#define ALL_OF_STEP "%b|%i|%j|%l|%u|%A|%M|%N|%P|%S|%U|"

struct squeue {
	struct listing listing;
	struct job_filter filter;
	const char *steps; /* "" for all */
	bool each_task, each_partition, start, only_state;
	struct format format, order;
};

static void squeue_free(struct squeue *squeue)
{
	job_filter_free(&squeue->filter);
	format_free(&squeue->format);
	format_free(&squeue->order);
}

static int take_optional(const char *value, void *member, struct err *err)
{
	return take_text(value ? value : "", member, err);
}

#define AT(member) offsetof(struct squeue, member)

static const struct option_row options[] = {
	{ "jobs", 'j', OPTIONAL("IDS"), take_optional, AT(filter.ids), .help = "only these jobs" },
	{ "user", 'u', "USERS", take_text, AT(filter.users), .help = "only these users' jobs" },
	{ "users", 0, "USERS", take_text, .offset = AT(filter.users) },
	{ "me", 0, NULL, take_flag, AT(filter.mine), .help = "only your jobs" },
	{ "name", 'n', "NAMES", take_text, AT(filter.names), .help = "only jobs with these names" },
	{ "partition", 'p', "NAMES", take_text, AT(filter.partitions), .help = "only in these partitions" },
	{ "partitions", 0, "NAMES", take_text, .offset = AT(filter.partitions) },
	{ "states", 't', "STATES", take_text, AT(filter.states),
	  .help = "such as PD,R; all adds jobs that just ended" },
	{ "nodelist", 'w', "NODES", take_text, AT(filter.nodes), .help = "only on these nodes" },
	{ "nodes", 0, "NODES", take_text, .offset = AT(filter.nodes) },
	{ "accounts", 'A', "NAMES", take_text, AT(filter.accounts), .help = "only of these accounts" },
	{ "qos", 'q', "NAMES", take_text, AT(filter.qos), .help = "only with these qualities of service" },
	{ "reservation", 'R', "NAME", take_text, AT(filter.reservations),
	  .help = "only in this reservation" },
	{ "licenses", 'L', "NAMES", take_text, AT(filter.licenses),
	  .help = "only jobs that need one of these licences" },
	{ "steps", 's', OPTIONAL("IDS"), take_optional, AT(steps),
	  .help = "running steps, in place of jobs" },
	{ "array", 'r', NULL, take_flag, AT(each_task), .help = "a row for each task of an array" },
	{ "array-unique", 0, NULL, take_flag, .offset = AT(each_task) },
	{ "priority", 'P', NULL, take_flag, AT(each_partition),
	  .help = "a row for each partition that a job waits for" },
	{ "start", 0, NULL, take_flag, AT(start), .help = "pending jobs, and when they may start" },
	{ "only-job-state", 0, NULL, take_flag, AT(only_state), .help = "only ids and states" },
	{ "all", 'a', NULL, take_flag, .offset = AT(listing.ignored) },
	{ "sibling", 0, NULL, take_flag, .offset = AT(listing.ignored) },
	{ 0 },
};

static const struct option_variable variables[] = {
	{ "SQUEUE_ACCOUNT", "accounts" },
	{ "SQUEUE_ARRAY", "array" },
	{ "SQUEUE_LICENSES", "licenses" },
	{ "SQUEUE_NAMES", "name" },
	{ "SQUEUE_PARTITION", "partition" },
	{ "SQUEUE_PRIORITY", "priority" },
	{ "SQUEUE_QOS", "qos" },
	{ "SQUEUE_STATES", "states" },
	{ "SQUEUE_USERS", "user" },
	{ 0 },
};

/* A row is kept as its line. An array whose tasks each get one could have millions, and is kept as its cells.
 */
enum kept_as {
	KEPT_LINE = 1,
	KEPT_CELLS,
};

struct gathering {
	const struct squeue *squeue;
	struct sorter sorter;
};

static void keep(struct gathering *gathering, row_t job)
{
	const struct squeue *squeue = gathering->squeue;
	struct buf *kept = &gathering->sorter.keys;
	bool many = squeue->each_task && job_is_range(job);
	sorter_add(&gathering->sorter, &squeue->order, job);
	buf_add_char(kept, many ? KEPT_CELLS : KEPT_LINE);
	for (int i = 0; many && i < JOB_CELLS; i++)
		buf_add_field(kept, job[i]);
	if (!many) {
		format_line(&squeue->format, job, kept);
		buf_add_char(kept, '\n');
		buf_add_char(kept, '\0');
	}
}

static void print_kept(const struct format *format, const char *kept)
{
	if (*kept++ == KEPT_LINE) {
		fputs_unlocked(kept, stdout);
		return;
	}
	const char *job[JOB_CELLS];
	for (int i = 0; i < JOB_CELLS; i++, kept += strlen(kept) + 1)
		job[i] = kept;
	job_print(format, job, true);
}

static void gather(void *context, const char **job)
{
	struct gathering *gathering = context;
	const struct squeue *squeue = gathering->squeue;
	if (squeue->steps || !squeue->each_partition) {
		if (!squeue->steps || job_is_step(job))
			keep(gathering, job);
		return;
	}
	const char *wanted = squeue->filter.partitions;
	AUTO(freep) char *partitions = xstrdup(job[JOB_PARTITION]);
	for (char *rest = partitions; (job[JOB_PARTITION] = strsep(&rest, ","));)
		if (!wanted || text_list_has_any_case(wanted, job[JOB_PARTITION]))
			keep(gathering, job);
}

static int list(void *context)
{
	const struct squeue *squeue = context;
	const struct job_filter *filter = &squeue->filter;
	struct gathering gathering = { .squeue = squeue };
	struct err err;
	int r = jobs_visit(filter, gather, &gathering, &err);
	AUTO(sorter_free) struct sorter sorter = gathering.sorter;
	if (r >= 0 && filter->refs.count == 1 && !filter->users && !filter->mine && !sorter.entries.count &&
	    !job_filter_array_is_known(filter))
		r = err_set(&err, -ESRCH, "Invalid job id specified");
	if (r < 0)
		return complain_of_load("slurm_load_jobs", r, &err);
	sorter_sort(&sorter);
	listing_print_top(&squeue->listing, &squeue->format);
	for (size_t i = 0; i < sorter.entries.count; i++)
		print_kept(&squeue->format, sorter_at(&sorter, i));
	return 0;
}

static int prepare_formats(struct squeue *squeue, const struct table_field *fields, struct err *err)
{
	const struct listing *listing = &squeue->listing;
	const char *standard = squeue->steps        ? STEP_FORMAT
			       : squeue->start      ? START_FORMAT
			       : squeue->only_state ? STATE_FORMAT
			       : listing->long_form ? LONG_FORMAT
						    : SHORT_FORMAT;
	const char *order = listing->order ? listing->order : getenv("SQUEUE_SORT");
	if (!order || !*order || (squeue->steps && !listing->order))
		order = squeue->steps ? "P,i" : squeue->start ? "S" : "P,t,-p";
	int r = listing_format(listing, "SQUEUE", fields, standard, strcmp(standard, SHORT_FORMAT) != 0,
			       squeue->steps ? ALL_OF_STEP : ALL_OF_JOB, &squeue->format, err);
	return r < 0 ? r : format_parse_order(order, fields, &squeue->order, err);
}

/* The list of -j or -s may be a word of its own. */
static int take_operands(struct squeue *squeue, char **words, struct err *err)
{
	struct job_filter *filter = &squeue->filter;
	if (*words && streq(filter->ids, ""))
		filter->ids = *words++;
	else if (streq(filter->ids, ""))
		filter->ids = NULL;
	if (*words && streq(squeue->steps, ""))
		squeue->steps = *words++;
	if (squeue->steps && *squeue->steps)
		filter->ids = squeue->steps;
	return *words ? err_set(err, -EINVAL, "Unrecognized option: %s", *words) : 0;
}

static int prepare(struct squeue *squeue, const struct table_field *fields, struct err *err)
{
	struct job_filter *filter = &squeue->filter;
	if (squeue->start && !filter->states)
		filter->states = "PD";
	int r = prepare_formats(squeue, fields, err);
	r = r < 0 ? r : job_filter_prepare(filter, err);
	r = r < 0 ? r : check_clusters(squeue->listing.clusters, err);
	if (r < 0)
		return r;
	if (filter->names_steps && !squeue->steps)
		return err_set(err, -EINVAL, "Invalid job id: %s names a step, which --steps lists",
			       filter->ids);
	json_t *want = json_object_get(filter->query, "want");
	format_want(&squeue->format, want);
	format_want(&squeue->order, want);
	if (squeue->each_partition)
		want_column(want, JOB_PARTITION);
	js_set_bool(filter->query, "steps", squeue->steps);
	squeue->each_task |= filter->names_tasks;
	return 0;
}

int squeue_main(int argc, char **argv)
{
	AUTO(squeue_free) struct squeue squeue = { 0 };
	struct option_set set = { "squeue [OPTION...]", .rows = listing_options, .own_rows = options };
	struct err err;
	int r = take_variables(variables, options, &squeue, &err);
	r = r < 0 ? r : options_parse(&set, argc, argv, &squeue, &err);
	r = r < 0 ? r : take_operands(&squeue, argv + r, &err);
	const struct table_field *fields = squeue.steps ? squeue_step_fields : squeue_job_fields;
	if (r < 0 || prepare(&squeue, fields, &err) < 0)
		return complain(1, "%s", err.text);
	if (!squeue.listing.help_names)
		return listing_repeat(&squeue.listing, list, &squeue);
	listing_print_names(fields);
	return 0;
}
