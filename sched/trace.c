/* The Standard Workload Format: comments that start with ';', and a line of 18 numbers for each job. */
#include <math.h>
#include <sys/param.h>

#include "lib/text.h"
#include "lib/units.h"
#include "sched/simulate.h"

#define CPUS_MAX 100000000
#define NUMBER_MAX 1e12
#define SEPARATORS " \t\r,"

enum column {
	SWF_SUBMIT = 1,
	SWF_RUN = 3,
	SWF_CPUS = 4,
	SWF_REQUESTED_CPUS = 7,
	SWF_REQUESTED_TIME = 8,
	SWF_USER = 11,
	SWF_COLUMNS = 18,
};

void trace_free(struct trace *trace)
{
	VEC_FREE(&trace->jobs);
}

static int read_comment(char *comment, struct trace *trace, struct err *err)
{
	char *value = comment, *key = text_trim(strsep(&value, ":"));
	int64_t cpus = 0;
	if (!value || trace->cpus)
		return 0;
	value += strspn(value, SEPARATORS);
	value[strcspn(value, SEPARATORS)] = '\0';
	if (strcasecmp(key, "MaxNodes") == 0 && parse_int(value, 1, CPUS_MAX, &cpus, NULL) >= 0)
		trace->nodes = cpus;
	/* The format writes -1 for whatever is unknown. */
	if (strcasecmp(key, "MaxProcs") != 0 || streq(value, "-1"))
		return 0;
	if (parse_int(value, 1, CPUS_MAX, &cpus, err) < 0)
		return err_prefix(err, -EINVAL, "MaxProcs");
	trace->cpus = cpus;
	return 0;
}

static int read_job(char *line, struct trace *trace, struct err *err)
{
	int64_t numbers[SWF_COLUMNS];
	size_t count = 0;
	for (char *word, *end; (word = strsep(&line, SEPARATORS));) {
		if (!*word)
			continue;
		double number = strtod(word, &end);
		if (*end || !(fabs(number) <= NUMBER_MAX))
			return err_set(err, -EINVAL,
				       "field %zu is '%.40s', not a number that a trace can hold", count + 1,
				       word);
		if (count < SWF_COLUMNS)
			numbers[count] = (int64_t)ceil(number);
		count++;
	}
	if (count != SWF_COLUMNS)
		return err_set(err, -EINVAL, "it has %zu fields, not %d%s", count, SWF_COLUMNS,
			       count < SWF_COLUMNS ? "; is the trace cut short?" : "");
	int64_t cpus = numbers[SWF_REQUESTED_CPUS] > 0 ? numbers[SWF_REQUESTED_CPUS] : numbers[SWF_CPUS];
	int64_t limit_s = numbers[SWF_REQUESTED_TIME] > 0 ? numbers[SWF_REQUESTED_TIME] : numbers[SWF_RUN];
	if (numbers[SWF_RUN] <= 0 || cpus <= 0) {
		trace->never_ran++;
		return 0;
	}
	if (numbers[SWF_SUBMIT] < 0)
		return err_set(err, -EINVAL, "the job has no time of submission");
	VEC_PUSH(&trace->jobs,
		 (struct traced_job){ numbers[SWF_SUBMIT], MIN(numbers[SWF_RUN], limit_s), limit_s,
				      MIN(cpus, CPUS_MAX + 1), numbers[SWF_USER], trace->jobs.count });
	return 0;
}

static int by_arrival(const void *pa, const void *pb)
{
	const struct traced_job *a = pa, *b = pb;
	return a->submit_s != b->submit_s ? (a->submit_s > b->submit_s) - (a->submit_s < b->submit_s)
					  : (a->place > b->place) - (a->place < b->place);
}

static int finish(struct trace *trace, struct err *err)
{
	trace->cpus = trace->cpus ?: trace->nodes;
	if (!trace->cpus && trace->jobs.count)
		return err_set(err, -EINVAL, "it has no '; MaxProcs:' line; give the number with --cpus");
	size_t kept = 0;
	VEC_EACH(job, &trace->jobs)
		if (job->cpus <= trace->cpus)
			trace->jobs.items[kept++] = *job;
	trace->too_large = trace->jobs.count - kept;
	trace->jobs.count = kept;
	if (!kept)
		return err_set(err, -ENODATA, "it has no job that ran%s",
			       trace->too_large ? " and that fits" : "");
	qsort(trace->jobs.items, kept, sizeof(struct traced_job), by_arrival);
	return 0;
}

static int check_is_text(struct span text, struct err *err)
{
	const char *zero = memchr(text.data, '\0', text.len);
	size_t line = 1;
	for (const char *c = text.data; zero && c < zero; c++)
		line += *c == '\n';
	return zero ? err_set(err, -EINVAL,
			      "line %zu: it is not plain text; if the trace is not damaged, unpack it or "
			      "save it as UTF-8",
			      line)
		    : 0;
}

int trace_read(struct span text, uint32_t cpus, struct trace *ret_trace, struct err *err)
{
	if (check_is_text(text, err) < 0)
		return -EINVAL;
	AUTO(buf_free) struct buf copy = { 0 };
	buf_add(&copy, text.data, text.len);
	text_drop_bom(&copy);
	*ret_trace = (struct trace){ .cpus = cpus };
	const char *line_ends = strchr(buf_str(&copy), '\n') ? "\n" : "\r";
	size_t number = 0;
	for (char *rest = copy.data, *line; (line = strsep(&rest, line_ends));) {
		number++;
		line += strspn(line, SEPARATORS);
		int r = *line == ';' ? read_comment(line + 1, ret_trace, err)
			: *line      ? read_job(line, ret_trace, err)
				     : 0;
		if (r < 0)
			return err_prefix(err, r, "line %zu", number);
	}
	return finish(ret_trace, err);
}
