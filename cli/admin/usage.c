/* drover usage: what jobs held of the cluster in a period, added up. */
#include <inttypes.h>
#include <sys/param.h>

#include "cli/admin/admin.h"
#include "cli/slurm/report/rows.h"
#include "cli/slurm/report/sacct/window.h"
#include "lib/text.h"
#include "lib/units.h"

#define HOUR_MS (60.0 * MINUTE_MS)
#define DEFAULT_SINCE "now-30days"

static const char *const key_names[] = { "user", "account", "partition" };
static const enum job_column key_columns[] = { JOB_USER, JOB_ACCOUNT, JOB_PARTITION };

static const struct figure {
	const char *key, *heading;
	enum job_column column; /* what is held */
	double per_hour;
} figures[] = {
	{ "cpu_hours", "CPU HOURS", JOB_CPUS, 1 },
	{ "gpu_hours", "GPU HOURS", JOB_GPUS, 1 },
	{ "memory_gib_hours", "GIB HOURS", JOB_TOTAL_MEMORY_MB, 1024 },
};

struct survey {
	int64_t since_ms, until_ms;
	size_t keys[ARRAY_SIZE(key_names)], key_count;
	json_t *sums; /* an object for each combination of keys */
};

static int read_options(const struct invocation *in, struct survey *survey, struct err *err)
{
	int64_t now_ms = clock_wall_ms();
	int r = parse_past_moment(in->options[OPT_SINCE] ?: DEFAULT_SINCE, now_ms, &survey->since_ms, err);
	if (r < 0)
		return err_prefix(err, r, "--since");
	r = parse_past_moment(in->options[OPT_UNTIL] ?: "now", now_ms, &survey->until_ms, err);
	if (r < 0)
		return err_prefix(err, r, "--until");
	survey->until_ms = in->options[OPT_UNTIL] ? MIN(survey->until_ms, now_ms) : now_ms;
	if (survey->since_ms > survey->until_ms)
		return err_set(err, -EINVAL, "--since is %s, which is after the period's end",
			       format_time(survey->since_ms).s);
	if (in->options[OPT_CSV] && in->options[OPT_JSON])
		return err_set(err, -EINVAL, "choose one of --csv and --json");

	AUTO(freep) char *copy = xstrdup(in->options[OPT_BY] ?: "user");
	unsigned seen = 0;
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		int key = text_index(key_names, ARRAY_SIZE(key_names), text_trim(word));
		if (key < 0)
			return err_set(err, -EINVAL, "--by: expected user, account or partition, not '%.40s'",
				       word);
		if (!(seen >> key & 1))
			survey->keys[survey->key_count++] = key;
		seen |= 1u << key;
	}
	return 0;
}

static json_t *sum_for(struct survey *survey, row_t job)
{
	AUTO(buf_free) struct buf name = { 0 };
	for (size_t i = 0; i < survey->key_count; i++)
		buf_printf(&name, "%s\n", job[key_columns[survey->keys[i]]]);
	json_t *sum = json_object_get(survey->sums, buf_str(&name));
	if (sum)
		return sum;
	sum = json_object();
	for (size_t i = 0; i < survey->key_count; i++)
		js_set_text(sum, key_names[survey->keys[i]], job[key_columns[survey->keys[i]]]);
	json_object_set_new_nocheck(survey->sums, buf_str(&name), sum);
	return sum;
}

static void add_job(struct survey *survey, row_t job)
{
	int64_t start_ms = cell_number(job, JOB_START_MS), end_ms = cell_number(job, JOB_END_MS);
	int64_t held_ms =
		MIN(end_ms ? end_ms : INT64_MAX, survey->until_ms) - MAX(start_ms, survey->since_ms);
	if (!start_ms || held_ms < 0)
		return;
	json_t *sum = sum_for(survey, job);
	js_set_int(sum, "jobs", js_int(sum, "jobs") + 1);
	for (const struct figure *f = figures; f < figures + ARRAY_SIZE(figures); f++) {
		double hours = (double)cell_number(job, f->column) / f->per_hour * (double)held_ms / HOUR_MS;
		json_object_set_new(sum, f->key,
				    json_real(json_real_value(json_object_get(sum, f->key)) + hours));
	}
}

static int add_up(struct survey *survey, struct err *err)
{
	AUTO_JSON *query =
		js_pack("{s:I, s:I, s:[iiiiiiii]}", "since_ms", (json_int_t)survey->since_ms, "until_ms",
			(json_int_t)survey->until_ms, "want", JOB_USER, JOB_ACCOUNT, JOB_PARTITION,
			JOB_START_MS, JOB_END_MS, JOB_CPUS, JOB_GPUS, JOB_TOTAL_MEMORY_MB);
	AUTO(rows_free) struct rows page = { 0 };
	int more;
	do {
		more = rows_fetch_page("job.history", query, JOB_COLUMNS, &page, err);
		for (size_t i = 0; more >= 0 && i < page.count; i++)
			add_job(survey, rows_at(&page, i));
	} while (more > 0);
	return more;
}

static int by_cpu_hours(const void *pa, const void *pb)
{
	double a = json_real_value(json_object_get(*(json_t *const *)pa, "cpu_hours"));
	double b = json_real_value(json_object_get(*(json_t *const *)pb, "cpu_hours"));
	return (a < b) - (a > b);
}

static json_t *largest_first(json_t *sums)
{
	VEC(json_t *) all = { 0 };
	const char *name;
	json_t *sum, *list = json_array();
	json_object_foreach(sums, name, sum)
		VEC_PUSH(&all, sum);
	if (all.count)
		qsort(all.items, all.count, sizeof(json_t *), by_cpu_hours);
	VEC_EACH(each, &all)
		json_array_append(list, *each);
	VEC_FREE(&all);
	return list;
}

/* With @sum NULL, the headings. */
static json_t *cells_of(const struct survey *survey, const json_t *sum, bool csv)
{
	static const char *const key_headings[] = { "USER", "ACCOUNT", "PARTITION" };
	json_t *row = json_array();
	for (const size_t *key = survey->keys; key < survey->keys + survey->key_count; key++) {
		const char *text =
			sum ? js_str_or_empty(sum, key_names[*key]) : (csv ? key_names : key_headings)[*key];
		json_array_append_new(row, js_text(*text || csv ? text : NULL));
	}
	json_array_append_new(row, sum ? json_sprintf("%" PRId64, js_int(sum, "jobs"))
				       : js_text(csv ? "jobs" : "JOBS"));
	for (const struct figure *f = figures; f < figures + ARRAY_SIZE(figures); f++)
		json_array_append_new(row, sum ? json_sprintf("%.*f", csv ? 4 : 1,
							      json_real_value(json_object_get(sum, f->key)))
					       : js_text(csv ? f->key : f->heading));
	return row;
}

int verb_usage(const struct invocation *in, struct err *err)
{
	AUTO_JSON *sums = json_object();
	struct survey survey = { .sums = sums };
	int r = read_options(in, &survey, err);
	r = r < 0 ? r : add_up(&survey, err);
	if (r < 0)
		return r;
	AUTO_JSON *list = largest_first(sums);
	if (in->options[OPT_JSON]) {
		print_json(list);
		return 0;
	}
	bool csv = in->options[OPT_CSV];
	AUTO_JSON *rows = js_pack("[o]", cells_of(&survey, NULL, csv));
	for (size_t i = 0; i < json_array_size(list); i++)
		json_array_append_new(rows, cells_of(&survey, json_array_get(list, i), csv));
	if (!csv)
		print_table(rows);
	size_t i, column;
	json_t *row, *cell;
	json_array_foreach(csv ? rows : NULL, i, row)
		json_array_foreach(row, column, cell)
			print_csv_cell(json_string_value(cell),
				       column + 1 == json_array_size(row) ? '\n' : ',');
	return 0;
}
