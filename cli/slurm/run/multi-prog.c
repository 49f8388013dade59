/* --multi-prog: a file of lines "TASKS PROGRAM ARGUMENT...", in which %t is the task and %o its place in
 * TASKS. */
#include <ctype.h>
#include <sys/param.h>

#include "cli/slurm/run/srun.h"
#include "lib/text.h"

/* As in Slurm, only single quotes group words. A quoted or escaped '%' is doubled, to mark it as plain. */
static int split_words(const char *s, struct buf *words, struct err *err)
{
	while (*(s += strspn(s, " \t")) && *s != '#') {
		bool quoted = false;
		for (; *s && (quoted || !isblank((unsigned char)*s)); s++) {
			bool escaped = !quoted && s[0] == '\\' && s[1];
			s += escaped;
			if (*s == '\'' && !escaped)
				quoted = !quoted;
			else if (*s == '%' && (quoted || escaped || !s[1] || !strchr("to", s[1])))
				buf_add_str(words, "%%");
			else
				buf_add(words, s, 1);
		}
		if (quoted)
			return err_set(err, -EINVAL, "a quote is not closed");
		buf_add_field(words, "");
	}
	return words->len ? 0 : err_set(err, -EINVAL, "expected task numbers and then a program");
}

static int parse_line(struct srun *srun, char *line, struct err *err)
{
	line = text_trim(line);
	if (!*line || *line == '#')
		return 0;
	const char *tasks = strsep(&line, " \t");
	VEC_PUSH(&srun->programs, (struct program){ 0 });
	struct program *program = &srun->programs.items[srun->programs.count - 1];
	if (!streq(tasks, "*") && indexes_parse(&program->tasks, tasks, NULL) < 0)
		return err_set(err, -EINVAL, "expected task numbers such as 0-3,7 or *, not '%s'", tasks);
	return split_words(line ? line : "", &program->words, err);
}

int programs_parse(struct srun *srun, struct span text, struct err *err)
{
	if (memchr(text.data, '\0', text.len))
		return err_set(err, -EINVAL, "it is not a text file");
	AUTO(buf_free) struct buf copy = { 0 };
	AUTO(buf_free) struct buf whole = { 0 };
	buf_add(&copy, text.data, text.len);
	text_drop_bom(&copy);
	size_t number = 0;
	for (char *rest = copy.data, *line; (line = strsep(&rest, "\n"));) {
		number++;
		size_t len = strcspn(line, "\r");
		bool goes_on = len && line[len - 1] == '\\' && rest;
		buf_add(&whole, line, len - goes_on);
		if (goes_on)
			continue;
		if (parse_line(srun, whole.data, err) < 0)
			return err_prefix(err, -EINVAL, "line %zu", number);
		buf_truncate(&whole, 0);
	}
	return srun->programs.count ? 0 : err_set(err, -EINVAL, "it names no program");
}

uint32_t programs_task_count(const struct srun *srun)
{
	uint32_t count = 0;
	VEC_EACH(program, &srun->programs)
		VEC_EACH(run, &program->tasks.runs)
			count = MAX(count, run->last + 1);
	return count;
}

static void expand(const struct program *program, uint32_t task, uint32_t offset, struct buf *out)
{
	for (const char *s = program->words.data; s < program->words.data + program->words.len; s++)
		if (*s == '%' && *++s != '%')
			buf_printf(out, "%u", *s == 't' ? task : offset);
		else
			buf_add(out, s, 1);
}

int programs_expand(const struct srun *srun, char **more, uint32_t count, struct buf commands[],
		    struct err *err)
{
	if (programs_task_count(srun) > count)
		return err_set(err, -EINVAL, "it names task %u, but there are only %u",
			       programs_task_count(srun) - 1, count);
	VEC_EACH(program, &srun->programs) {
		uint32_t offset = 0;
		INDEXES_EACH(task, &program->tasks) {
			if (!commands[task].len)
				expand(program, task, offset, &commands[task]);
			offset++;
		}
		for (uint32_t task = 0; !program->tasks.count && task < count; task++)
			if (!commands[task].len)
				expand(program, task, offset++, &commands[task]);
	}
	for (uint32_t task = 0; task < count; task++) {
		if (!commands[task].len)
			return err_set(err, -EINVAL, "no record for task id %u", task);
		for (char **word = more; *word; word++)
			buf_add_field(&commands[task], *word);
	}
	return 0;
}

void programs_free(struct srun *srun)
{
	VEC_EACH(program, &srun->programs) {
		indexes_free(&program->tasks);
		buf_free(&program->words);
	}
	VEC_FREE(&srun->programs);
}
