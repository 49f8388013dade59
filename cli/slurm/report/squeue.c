#include <inttypes.h>
#include <sys/param.h>
#include <time.h>

#include "cli/slurm/options.h"
#include "cli/slurm/report/filter.h"
#include "lib/text.h"
#include "lib/units.h"

#define SHORT_FORMAT "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R"
#define LONG_FORMAT "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R"

struct squeue {
	struct job_filter filter;
	const char *format;
	bool no_header, long_form, ignored;
};

#define AT(member) offsetof(struct squeue, member)

static const struct option_row options[] = {
	{ "jobs", 'j', "IDS", take_text, AT(filter.ids), .help = "only these jobs" },
	{ "user", 'u', "USERS", take_text, AT(filter.users), .help = "only these users' jobs" },
	{ "me", 0, NULL, take_flag, AT(filter.mine), .help = "only your jobs" },
	{ "name", 'n', "NAMES", take_text, AT(filter.names), .help = "only jobs with these names" },
	{ "partition", 'p', "NAMES", take_text, AT(filter.partitions), .help = "only in these partitions" },
	{ "states", 't', "STATES", take_text, AT(filter.states),
	  .help = "such as PD,R; all adds jobs that just ended" },
	{ "nodelist", 'w', "NODES", take_text, AT(filter.nodes), .help = "only on these nodes" },
	{ "format", 'o', "FORMAT", take_text, AT(format), .help = "the columns, such as '%.8i %j %T'" },
	{ "long", 'l', NULL, take_flag, AT(long_form), .help = "more columns" },
	{ "noheader", 'h', NULL, take_flag, AT(no_header), .help = "no headings" },
	/* There are no hidden partitions and no arrays, so these already hold. */
	{ "all", 'a', NULL, take_flag, .offset = AT(ignored) },
	{ "array", 'r', NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

static const struct column_kind kinds[] = {
	{ 'i', "JOBID" },      { 'A', "JOBID" },      { 'P', "PARTITION" },
	{ 'j', "NAME" },       { 'u', "USER" },       { 'U', "UID" },
	{ 't', "ST" },         { 'T', "STATE" },      { 'M', "TIME" },
	{ 'l', "TIME_LIMIT" }, { 'L', "TIME_LEFT" },  { 'D', "NODES" },
	{ 'C', "CPUS" },       { 'm', "MIN_MEMORY" }, { 'R', "NODELIST(REASON)" },
	{ 'N', "NODELIST" },   { 'r', "REASON" },     { 'V', "SUBMIT_TIME" },
	{ 'S', "START_TIME" }, { 'Z', "WORK_DIR" },   { 0 },
};

static void add_memory(int64_t mb, struct buf *out)
{
	const char *unit = "MGT";
	for (; mb && mb % 1024 == 0 && unit[1]; unit++)
		mb /= 1024;
	buf_printf(out, "%" PRId64 "%.*s", mb, mb != 0, unit);
}

static void job_cell(char letter, const void *row, struct buf *out)
{
	static const signed char plain[] = {
		['i'] = JOB_ID,   ['A'] = JOB_ID,    ['P'] = JOB_PARTITION, ['j'] = JOB_NAME,
		['u'] = JOB_USER, ['U'] = JOB_UID,   ['T'] = JOB_STATE,     ['D'] = JOB_NODE_COUNT,
		['C'] = JOB_CPUS, ['N'] = JOB_NODES, ['r'] = JOB_REASON,    ['Z'] = JOB_DIRECTORY,
	};
	row_t job = row;
	int64_t limit = cell_number(job, JOB_LIMIT_S), elapsed = cell_number(job, JOB_ELAPSED_S);
	int64_t start_ms = cell_number(job, JOB_START_MS);
	bool explained = streq(job[JOB_STATE], "PENDING") || streq(job[JOB_STATE], "FAILED") ||
			 streq(job[JOB_STATE], "TIMEOUT");
	switch (letter) {
	case 't':
		buf_add_str(out, state_code(job[JOB_STATE]));
		break;
	case 'M':
	case 'l':
		buf_add_str(out, format_duration(letter == 'M' ? elapsed : limit).s);
		break;
	case 'L':
		buf_add_str(out, format_duration(limit < 0 ? limit : MAX(limit - elapsed, 0)).s);
		break;
	case 'm':
		add_memory(cell_number(job, JOB_MEMORY_MB), out);
		break;
	case 'R':
		buf_printf(out, explained ? "(%s)" : "%s", job[explained ? JOB_REASON : JOB_NODES]);
		break;
	case 'V':
		buf_add_str(out, format_time(cell_number(job, JOB_SUBMIT_MS)).s);
		break;
	case 'S':
		buf_add_str(out, start_ms ? format_time(start_ms).s : "N/A");
		break;
	default:
		buf_add_str(out, job[plain[(unsigned char)letter]]);
	}
}

static int by_partition_and_state(const void *pa, const void *pb)
{
	row_t a = *(const row_t *)pa, b = *(const row_t *)pb;
	int r = strcmp(a[JOB_PARTITION], b[JOB_PARTITION]);
	if (!r && !streq(a[JOB_STATE], b[JOB_STATE]))
		r = state_rank(a[JOB_STATE]) - state_rank(b[JOB_STATE]);
	return r ? r : (a > b) - (a < b);
}

int squeue_main(int argc, char **argv)
{
	struct squeue squeue = { .format = getenv("SQUEUE_FORMAT") };
	struct err err;
	int first = options_parse(&(struct option_set){ "squeue [OPTION...]", .rows = options }, argc, argv,
				  &squeue, &err);
	if (first < 0)
		return complain(1, "%s", err.text);
	if (first < argc)
		return complain(1, "Unrecognized option: %s", argv[first]);

	AUTO(format_free) struct format format = { 0 };
	AUTO(rows_free) struct rows all = { 0 };
	AUTO(job_rows_free) job_rows jobs = { 0 };
	const char *text = squeue.format ? squeue.format : squeue.long_form ? LONG_FORMAT : SHORT_FORMAT;
	if (format_parse(text, kinds, &format, &err) < 0 ||
	    jobs_select(&squeue.filter, &all, &jobs, &err) < 0)
		return complain(1, "%s", err.text);
	if (squeue.filter.ids && !strchr(squeue.filter.ids, ',') && !all.count) {
		fputs("slurm_load_jobs error: Invalid job id specified\n", stderr);
		return 1;
	}

	if (jobs.count)
		qsort(jobs.items, jobs.count, sizeof(row_t), by_partition_and_state);
	if (squeue.long_form && !squeue.no_header)
		fputs(ctime(&(time_t){ time(NULL) }), stdout);
	if (!squeue.no_header)
		format_print(&format, NULL, NULL);
	VEC_EACH(job, &jobs)
		format_print(&format, job_cell, *job);
	return 0;
}
