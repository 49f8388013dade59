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

/* Rows as the head node sends them, but each with just one of a job's partitions. */
typedef VEC(struct buf) row_copies;

static void row_copies_free(row_copies *copies)
{
	VEC_EACH(copy, copies)
		buf_free(copy);
	VEC_FREE(copies);
}

static void add_by_partition(const struct squeue *squeue, struct row_cursor *cursor, struct sorter *sorter,
			     row_copies *copies)
{
	const char *wanted = squeue->filter.partitions;
	AUTO(freep) char *partitions = xstrdup(cursor->cells[JOB_PARTITION]);
	for (char *rest = partitions, *name; (name = strsep(&rest, ","));) {
		if (wanted && !text_list_has_any_case(wanted, name))
			continue;
		struct buf copy = { 0 };
		cursor->cells[JOB_PARTITION] = name;
		VEC_EACH(place, &cursor->places)
			buf_add_field(&copy, cursor->cells[*place]);
		VEC_PUSH(copies, copy);
		sorter_add(sorter, &squeue->order, cursor->cells, copy.data);
	}
}

static int list(void *context)
{
	const struct squeue *squeue = context;
	const struct job_filter *filter = &squeue->filter;
	AUTO(job_scan_free) struct job_scan scan = { 0 };
	AUTO(sorter_free) struct sorter sorter = { 0 };
	AUTO(row_copies_free) row_copies copies = { 0 };
	struct err err;
	int r = job_scan_start(&scan, filter, &err);
	if (r >= 0 && filter->refs.count == 1 && !filter->users && !filter->mine && !scan.reply.payload.len &&
	    !job_filter_array_is_known(filter))
		r = err_set(&err, -ESRCH, "Invalid job id specified");
	if (r < 0)
		return complain_of_load("slurm_load_jobs", r, &err);

	for (row_t job; (job = job_scan_next(&scan));)
		if (squeue->each_partition && !squeue->steps && strchr(job[JOB_PARTITION], ','))
			add_by_partition(squeue, &scan.cursor, &sorter, &copies);
		else if (!squeue->steps || job_is_step(job))
			sorter_add(&sorter, &squeue->order, job, scan.row_start);
	sorter_sort(&sorter);
	listing_print_top(&squeue->listing, &squeue->format);
	VEC_EACH(entry, &sorter.entries)
		job_print(&squeue->format, row_cursor_reread(&scan.cursor, entry->thing), squeue->each_task);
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
