/* scontrol's KEY=VALUE text, in and out. */
#include "cli/slurm/report/scontrol/scontrol.h"
#include "cli/slurm/report/values.h"

static bool starts(const char *word, size_t len, const char *name, size_t least)
{
	return len >= least && strncasecmp(word, name, len) == 0;
}

bool is_short_for(const char *word, const char *name, size_t least)
{
	return starts(word, strlen(word), name, least);
}

const char *value_of(const char *word, const char *name, size_t least)
{
	size_t len = strcspn(word, "=");
	return word[len] && starts(word, len, name, least) ? word + len + 1 : NULL;
}

void record_line(struct record *record, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	if (record->text.len)
		buf_add_str(&record->text, record->scontrol->one_line ? " " : "\n   ");
	buf_add_str(&record->text, text);
	record->line_is_empty = !*text;
}

void record_key(struct record *record, const char *key)
{
	buf_printf(&record->text, "%s%s=", record->line_is_empty ? "" : " ", key);
	record->line_is_empty = false;
}

void record_text(struct record *record, const char *key, const char *value)
{
	record_key(record, key);
	buf_add_str(&record->text, *value ? value : "(null)");
}

void record_time(struct record *record, const char *key, int64_t epoch_ms, const char *absent)
{
	record_key(record, key);
	add_time(&record->text, epoch_ms);
	buf_add_str(&record->text, epoch_ms ? "" : absent);
}

void record_clock(struct record *record, const char *key, int64_t seconds)
{
	record_key(record, key);
	add_clock(&record->text, seconds);
}

void record_end(struct record *record)
{
	printf("%s\n%s", buf_str(&record->text), record->scontrol->one_line ? "" : "\n");
	buf_free(&record->text);
}

void record_break(struct record *record)
{
	record_line(record, "%s", "");
}

void record_audience(struct record *record, const json_t *item)
{
	record_text(record, "Users", js_str_or_empty(item, "users"));
	record_text(record, "Groups", js_str_or_empty(item, "groups"));
	record_text(record, "Accounts", js_str_or_empty(item, "accounts"));
}
