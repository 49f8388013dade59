#include "cli/slurm/options.h"

#include <getopt.h>

#include "lib/log.h"
#include "lib/text.h"

#define ROWS_MAX 256
/* What getopt_long() returns for the first row. */
#define FIRST_ROW 256
enum {
	HELP = FIRST_ROW - 1
};

int complain(int status, const char *fmt, ...)
{
	va_list ap;
	va_start(ap, fmt);
	AUTO(freep) char *text = xvasprintf(fmt, ap);
	va_end(ap);
	log_line("error: %s", text);
	return status;
}

const char *options_keep(char *text)
{
	static VEC(char *) kept;
	VEC_PUSH(&kept, text);
	return text;
}

static int arity(const struct option_row *row)
{
	return !row->value ? no_argument : *row->value == '?' ? optional_argument : required_argument;
}

int take_flag(UNUSED const char *value, void *member, UNUSED struct err *err)
{
	*(bool *)member = true;
	return 0;
}

int take_text(const char *value, void *member, UNUSED struct err *err)
{
	*(const char **)member = value;
	return 0;
}

static bool applies(const struct option_set *set, const struct option_row *row)
{
	return !row->only_for || (row->only_for & set->command);
}

static void print_help(const struct option_set *set)
{
	printf("usage: %s\n", set->usage);
	for (const struct option_row *row = set->rows; row->name; row++) {
		if (!applies(set, row) || !row->help)
			continue;
		char letter[] = { '-', row->letter, ',', '\0' };
		AUTO(freep)
		char *form = arity(row) == optional_argument
				     ? xasprintf("--%s[=%s]", row->name, row->value + 1)
				     : xasprintf("--%s%s%s", row->name, row->value ? "=" : "",
						 row->value ? row->value : "");
		printf("  %-3s %-22s %s\n", row->letter ? letter : "", form, row->help);
	}
}

int options_take(const struct option_row *row, const char *value, void *target, struct err *err)
{
	*err->text = '\0';
	int r = row->take(value, (char *)target + row->offset, err);
	/* Once for each option, although sbatch reads its command line twice. */
	static struct buf warned;
	if (r > 0 && !text_list_has(buf_str(&warned), row->name)) {
		log_line("warning: --%s %s", row->name,
			 *err->text ? err->text : "has no effect in this version of Drover");
		buf_printf(&warned, "%s,", row->name);
	}
	return r < 0 ? err_prefix(err, r, "Invalid --%s specification", row->name) : 0;
}

static const struct option_row *row_for(const struct option_set *set, int code)
{
	if (code >= FIRST_ROW)
		return &set->rows[code - FIRST_ROW];
	const struct option_row *row = set->rows;
	while (row->name && !(row->letter == code && applies(set, row)))
		row++;
	return row->name ? row : NULL;
}

static int refuse(int code, const char *word, struct err *err)
{
	if (code == ':')
		return err_set(err, -EINVAL, "option '%s' needs a value", word);
	char letter[] = { '-', (char)optopt, '\0' };
	return err_set(err, -EINVAL,
		       "unrecognized option '%s'; '%s --help' lists those that this version supports",
		       optopt > 0 && optopt < HELP ? letter : word, program_invocation_short_name);
}

static void merge_rows(const struct option_set *set, struct option_row rows[ROWS_MAX + 1])
{
	size_t own = 0;
	for (; set->own_rows && set->own_rows[own].name && own < ROWS_MAX; own++)
		rows[own] = set->own_rows[own];
	size_t count = own;
	for (const struct option_row *row = set->rows; row->name && count < ROWS_MAX; row++) {
		bool hidden = false;
		for (size_t i = 0; i < own; i++)
			hidden |= streq(rows[i].name, row->name) ||
				  (row->letter && rows[i].letter == row->letter);
		if (!hidden)
			rows[count++] = *row;
	}
	rows[count] = (struct option_row){ 0 };
}

int options_parse(const struct option_set *given, int argc, char **argv, void *target, struct err *err)
{
	struct option_row rows[ROWS_MAX + 1];
	struct option_set merged = *given, *set = &merged;
	merge_rows(given, rows);
	merged.rows = rows;
	struct option names[ROWS_MAX + 3] = { { "help", no_argument, NULL, HELP },
					      { "version", no_argument, NULL, 'V' } };
	AUTO(buf_free) struct buf letters = { 0 };
	buf_add_str(&letters, set->stop_at_operand ? "+:V" : ":V");
	size_t count = 2;
	for (const struct option_row *row = set->rows; row->name && count < ROWS_MAX + 2; row++) {
		if (!applies(set, row))
			continue;
		names[count++] =
			(struct option){ row->name, arity(row), NULL, FIRST_ROW + (int)(row - set->rows) };
		if (row->letter)
			buf_add(&letters, (char[]){ row->letter, ':', ':' }, 1 + arity(row));
	}

	optind = opterr = 0;
	for (int code; (code = getopt_long(argc, argv, letters.data, names, NULL)) != -1;) {
		if (code == HELP || (code == '?' && optopt == 'h')) {
			print_help(set);
			exit(0);
		}
		if (code == 'V') {
			puts("drover " DROVER_VERSION);
			exit(0);
		}
		const struct option_row *row = row_for(set, code);
		int r = row ? options_take(row, optarg, target, err) : refuse(code, argv[optind - 1], err);
		if (r < 0)
			return r;
	}
	return optind;
}
