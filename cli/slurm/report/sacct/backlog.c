#include "cli/slurm/report/sacct/backlog.h"

#define ROWS_MAX 100000

void backlog_add(struct backlog *backlog, row_t row)
{
	VEC_PUSH(&backlog->entries,
		 (struct backlog_entry){ cell_number(row, job_in_array(row) ? JOB_ARRAY_ID : JOB_ID),
					 job_is_range(row) ? INT64_MAX : cell_number(row, JOB_ARRAY_TASKS),
					 backlog->entries.count, row });
}

const char *backlog_keep(struct backlog *backlog, int64_t number)
{
	char *text = xcalloc(1, DIGITS_MAX + 1);
	digits_put(text, number);
	VEC_PUSH(&backlog->numbers, text);
	return text;
}

bool backlog_is_full(const struct backlog *backlog)
{
	size_t rows = 0;
	VEC_EACH(page, &backlog->pages)
		rows += page->count;
	return rows >= ROWS_MAX;
}

static int compare(const void *left, const void *right)
{
	const struct backlog_entry *a = left, *b = right;
	if (a->job != b->job)
		return a->job < b->job ? -1 : 1;
	if (a->task != b->task)
		return a->task < b->task ? -1 : 1;
	return (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

void backlog_print(struct backlog *backlog, const struct format *format, bool each_task)
{
	if (backlog->entries.count)
		qsort(backlog->entries.items, backlog->entries.count, sizeof(struct backlog_entry), compare);
	VEC_EACH(entry, &backlog->entries)
		job_print(format, entry->row, each_task);
	VEC_EACH(page, &backlog->pages)
		rows_free(page);
	VEC_EACH(number, &backlog->numbers)
		free(*number);
	VEC_FREE(&backlog->numbers);
	VEC_FREE(&backlog->entries);
	VEC_FREE(&backlog->pages);
	*backlog = (struct backlog){ 0 };
}
