#include "cli/slurm/report/listing.h"

#include <time.h>

#include "cli/slurm/report/values.h"
#include "lib/text.h"

static int take_interval(const char *value, void *member, struct err *err)
{
	return parse_int(value, 1, INT32_MAX, member, err);
}

int take_no_conversion(UNUSED const char *value, UNUSED void *member, UNUSED struct err *err)
{
	size_style.as_stored = true;
	return 0;
}

#define AT(member) offsetof(struct listing, member)

const struct option_row listing_options[] = {
	{ "format", 'o', "FORMAT", take_text, AT(letters),
	  .help = "the columns by letter, such as '%.9P %N'" },
	{ "Format", 'O', "NAMES", take_text, AT(names),
	  .help = "the columns by name, such as Partition:9,NodeList" },
	{ "helpFormat", 0, NULL, take_flag, AT(help_names), .help = "list those names" },
	{ "sort", 'S', "LETTERS", take_text, AT(order), .help = "the order, such as P,-t" },
	{ "long", 'l', NULL, take_flag, AT(long_form), .help = "more columns" },
	{ "noheader", 'h', NULL, take_flag, AT(no_header), .help = "no headings" },
	{ "iterate", 'i', "SECONDS", take_interval, AT(every_s), .help = "list again and again" },
	{ "noconvert", 0, NULL, take_no_conversion, .help = "sizes in MiB" },
	{ "clusters", 'M', "NAMES", take_text, AT(clusters), .help = "this cluster's name, or all" },
	/* There are no hidden partitions and no federations, and nothing more to tell, so these already hold.
	 */
	{ "hide", 0, NULL, take_flag, .offset = AT(ignored) },
	{ "local", 0, NULL, take_flag, .offset = AT(ignored) },
	{ "federation", 0, NULL, take_flag, .offset = AT(ignored) },
	{ "verbose", 'v', NULL, take_flag, .offset = AT(ignored) },
	{ 0 },
};

static const char *nonempty_variable(const char *prefix, const char *suffix)
{
	AUTO(freep) char *name = xasprintf("%s%s", prefix, suffix);
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

int take_variables(const struct option_variable *variables, const struct option_row *rows, void *target,
		   struct err *err)
{
	for (; variables->variable; variables++) {
		const char *value = nonempty_variable(variables->variable, "");
		bool on = true;
		for (const struct option_row *row = rows; value && row->name; row++) {
			if (!streq(row->name, variables->option))
				continue;
			if (!row->value)
				parse_bool(value, &on, NULL);
			int r = on ? options_take(row, value, target, err) : 0;
			if (r < 0)
				return err_prefix(err, r, "%s", variables->variable);
		}
	}
	return 0;
}

int listing_format(const struct listing *listing, const char *prefix, const struct table_field *fields,
		   const char *standard, bool insisted, const char *all, struct format *ret, struct err *err)
{
	const char *letters = listing->letters, *names = listing->names;
	if (letters && names)
		return err_set(err, -EINVAL, "-O (--Format) is incompatible with -o (--format)");
	if (!letters && !names && !insisted) {
		letters = nonempty_variable(prefix, "_FORMAT");
		names = letters ? NULL : nonempty_variable(prefix, "_FORMAT2");
	}
	if (names && strcasecmp(names, "all") != 0)
		return format_parse_names(names, fields, ret, err);
	return format_parse_letters(names ? all : letters ? letters : standard, fields, all, ret, err);
}

void listing_print_names(const struct table_field *fields)
{
	for (int i = 0; fields[i].name; i++)
		printf("%-19s%s", fields[i].name, i % 4 == 3 || !fields[i + 1].name ? "\n" : " ");
}

void listing_print_top(const struct listing *listing, const struct format *format)
{
	if (listing->no_header)
		return;
	if (listing->long_form || listing->every_s)
		fputs(ctime(&(time_t){ time(NULL) }), stdout);
	if (listing->clusters)
		printf("CLUSTER: %s\n", cluster_name());
	format_print(format, NULL);
}

int listing_repeat(const struct listing *listing, int (*list)(void *context), void *context)
{
	output_in_bulk();
	for (;;) {
		int status = list(context);
		if (status || !listing->every_s || puts("") < 0 || fflush(stdout) != 0)
			return status;
		sleep(listing->every_s);
	}
}

int check_clusters(const char *list, struct err *err)
{
	if (!list || text_list_has_any_case(list, "all") || streq(list, "-1"))
		return 0;
	/* Without a head node there is no name, and the next request will say so. */
	const char *name = cluster_name();
	if (!*name || text_list_has_any_case(list, name))
		return 0;
	return err_set(err, -ENOENT, "No cluster '%s' is known; this one is '%s'", list, name);
}
