/* sprio: what the priority of each job that may start is made of. */
#include <inttypes.h>

#include "cli/slurm/report/filter.h"
#include "cli/slurm/report/listing.h"

#define SHORT_FORMAT "%.15i %9r %.10Y %.10S %.10A %.10F %.10J %.10V %.10O %.10Q"
#define LONG_FORMAT "%.15i %9r %.8u %.10Y %.10S %.10A %.10F %.10J %.10V %.10O %.10Q %.11N"
#define NORMAL_FORMAT "%.15i %9r %10y %10a %10f %10j %10v %10q"
#define ALL_FIELDS "%i|%r|%u|%o|%Y|%A|%F|%J|%V|%O|%N|%Q"

struct sprio {
	struct listing listing;
	struct job_filter filter;
	bool normal, weights_only;
	struct format format, order;
};

/* By the column of their points. */
static int64_t weights[JOB_COLUMNS];

JOB_CELL(factor)
{
	int64_t weight = weights[field->reads[0]];
	buf_printf(out, "%.7f", weight ? (double)cell_number(job, field->reads[0]) / (double)weight : 0);
}

JOB_CELL(priority_fraction)
{
	buf_printf(out, "%.8f", (double)cell_number(job, JOB_PRIORITY) / UINT32_MAX);
}

#define FACTOR(column) FROM(factor, column), .order = order_number

static const struct table_field fields[] = {
	{ "JobID", 'i', "JOBID", NUMBER(JOB_ID) },
	{ "Partition", 'r', "PARTITION", TEXT(JOB_PARTITION, "") },
	{ "User", 'u', "USER", TEXT(JOB_USER, "") },
	{ "Account", 'o', "ACCOUNT", TEXT(JOB_ACCOUNT, "(null)") },
	{ "Priority", 'Y', "PRIORITY", NUMBER(JOB_PRIORITY) },
	{ "NormPriority", 'y', "PRIORITY", FROM(priority_fraction, JOB_PRIORITY), .order = order_number },
	{ "Age", 'A', "AGE", NUMBER(JOB_AGE_POINTS) },
	{ "NormAge", 'a', "AGE", FACTOR(JOB_AGE_POINTS) },
	{ "FairShare", 'F', "FAIRSHARE", NUMBER(JOB_FAIR_SHARE_POINTS) },
	{ "NormFairShare", 'f', "FAIRSHARE", FACTOR(JOB_FAIR_SHARE_POINTS) },
	{ "JobSize", 'J', "JOBSIZE", NUMBER(JOB_SIZE_POINTS) },
	{ "NormJobSize", 'j', "JOBSIZE", FACTOR(JOB_SIZE_POINTS) },
	{ "Brevity", 'V', "BREVITY", NUMBER(JOB_BREVITY_POINTS) },
	{ "NormBrevity", 'v', "BREVITY", FACTOR(JOB_BREVITY_POINTS) },
	{ "Overdue", 'O', "OVERDUE", NUMBER(JOB_OVERDUE_POINTS) },
	{ "QOS", 'Q', "QOS", NUMBER(JOB_QOS_POINTS) },
	{ "NormQOS", 'q', "QOS", FACTOR(JOB_QOS_POINTS) },
	{ "QOSName", 'n', "QOSNAME", TEXT(JOB_QOS, "normal") },
	{ "Nice", 'N', "NICE", NUMBER(JOB_NICE) },
	/* Slurm's factors that count for nothing here. */
	{ "Site", 'S', "SITE", FIXED("0") },
	{ "Assoc", 'B', "ASSOC", FIXED("0") },
	{ "PartitionFactor", 'P', "PARTITION", FIXED("0") },
	{ "TRES", 'T', "TRES", FIXED("") },
	{ 0 },
};

#define AT(member) offsetof(struct sprio, member)

static const struct option_row options[] = {
	{ "jobs", 'j', "IDS", take_text, AT(filter.ids), .help = "only these jobs" },
	{ "user", 'u', "USERS", take_text, AT(filter.users), .help = "only these users' jobs" },
	{ "partition", 'p', "NAMES", take_text, AT(filter.partitions), .help = "only in these partitions" },
	{ "norm", 'n', NULL, take_flag, AT(normal),
	  .help = "the factors, from 0 to 1, in place of their points" },
	{ "weights", 'w', NULL, take_flag, AT(weights_only), .help = "the factors' weights" },
	{ 0 },
};

static void sprio_free(struct sprio *sprio)
{
	job_filter_free(&sprio->filter);
	format_free(&sprio->format);
	format_free(&sprio->order);
}

static int fetch_weights(struct err *err)
{
	AUTO(msg_free) struct msg reply = { 0 };
	int r = client_ask("job.shares", NULL, &reply, err);
	const json_t *given = json_object_get(reply.header, "weights");
	weights[JOB_AGE_POINTS] = js_int(given, "age");
	weights[JOB_FAIR_SHARE_POINTS] = js_int(given, "fair_share");
	weights[JOB_SIZE_POINTS] = js_int(given, "size");
	weights[JOB_BREVITY_POINTS] = js_int(given, "brevity");
	weights[JOB_QOS_POINTS] = js_int(given, "qos");
	return r;
}

static void print_weights(const struct sprio *sprio)
{
	VEC_EACH(item, &sprio->format.items) {
		int column = item->field && item->field->cell ? item->field->reads[0] : JOB_NAME;
		bool weighted = (column >= JOB_FAIR_SHARE_POINTS && column <= JOB_SIZE_POINTS) ||
				(column == JOB_QOS_POINTS);
		AUTO(freep)
		char *text = weighted ? xasprintf("%" PRId64, weights[column])
				      : xstrdup(item->field == fields ? "Weights" : "");
		printf("%*s%.*s", item->right ? item->width : -item->width, text, (int)item->after.len,
		       item->after.data ?: "");
	}
	putchar('\n');
}

static int list(void *context)
{
	const struct sprio *sprio = context;
	AUTO(rows_free) struct rows all = { 0 };
	AUTO(row_list_free) row_list pending = { 0 };
	struct err err;
	int r = fetch_weights(&err);
	r = r < 0 || sprio->weights_only ? r : jobs_select(&sprio->filter, &all, &pending, &err);
	if (r < 0)
		return complain_of_load("slurm_load_jobs", r, &err);
	AUTO(row_list_free) row_list jobs = { 0 };
	VEC_EACH(job, &pending)
		if (*(*job)[JOB_AGE_POINTS])
			VEC_PUSH(&jobs, *job);
	if (!jobs.count && !sprio->weights_only && (sprio->filter.ids || sprio->filter.users)) {
		puts("Unable to find jobs matching user/id(s) specified");
		return 0;
	}
	if (!sprio->listing.no_header)
		format_print(&sprio->format, NULL);
	if (sprio->weights_only)
		print_weights(sprio);
	format_sort(&sprio->order, &jobs);
	VEC_EACH(job, &jobs)
		format_print(&sprio->format, *job);
	return 0;
}

static int prepare(struct sprio *sprio, struct err *err)
{
	const struct listing *listing = &sprio->listing;
	const char *standard = sprio->normal        ? NORMAL_FORMAT
			       : listing->long_form ? LONG_FORMAT
						    : SHORT_FORMAT;
	int r = listing_format(listing, "SPRIO", fields, standard, sprio->normal || listing->long_form,
			       ALL_FIELDS, &sprio->format, err);
	r = r < 0 ? r : format_parse_order(listing->order ? listing->order : "i", fields, &sprio->order, err);
	r = r < 0 ? r : job_filter_prepare(&sprio->filter, err);
	r = r < 0 ? r : check_clusters(listing->clusters, err);
	if (r < 0)
		return r;
	json_t *want = json_object_get(sprio->filter.query, "want");
	format_want(&sprio->format, want);
	format_want(&sprio->order, want);
	want_column(want, JOB_AGE_POINTS);
	return 0;
}

int sprio_main(int argc, char **argv)
{
	AUTO(sprio_free) struct sprio sprio = { .filter.states = "PD" };
	struct option_set set = { "sprio [OPTION...]", .rows = listing_options, .own_rows = options };
	struct err err;
	int r = options_parse(&set, argc, argv, &sprio, &err);
	if (r >= 0 && argv[r])
		return complain(1, "Unrecognized option: %s", argv[r]);
	if (r < 0 || prepare(&sprio, &err) < 0)
		return complain(1, "%s", err.text);
	if (!sprio.listing.help_names)
		return listing_repeat(&sprio.listing, list, &sprio);
	listing_print_names(fields);
	return 0;
}
