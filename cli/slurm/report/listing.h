/* listing.h - the options that squeue, sinfo and their kin have in common. */
#pragma once

#include "cli/slurm/options.h"
#include "cli/slurm/report/table.h"

struct listing {
	const char *letters, *names, *order, *clusters; /* of -o, -O, -S and -M */
	int64_t every_s;
	bool no_header, long_form, help_names, ignored;
};

/* For a struct that starts with a struct listing. */
extern const struct option_row listing_options[];

int take_no_conversion(const char *value, void *member, struct err *err); /* --noconvert */

/* A variable that stands for an option. The command line beats it. */
struct option_variable {
	const char *variable, *option; /* NULL ends the table */
};

int take_variables(const struct option_variable *variables, const struct option_row *rows, void *target,
		   struct err *err);

/* Reads -o or -O, or else $PREFIX_FORMAT or $PREFIX_FORMAT2 unless @insisted, or else @standard. */
int listing_format(const struct listing *listing, const char *prefix, const struct table_field *fields,
		   const char *standard, bool insisted, const char *all, struct format *ret, struct err *err);

/* Prints the names of @fields, four to a line. */
void listing_print_names(const struct table_field *fields);
/* Prints what comes before the rows. */
void listing_print_top(const struct listing *listing, const struct format *format);
/* Calls @list, which returns an exit status: once, or as often as --iterate says. */
int listing_repeat(const struct listing *listing, int (*list)(void *context), void *context);

/* Refuses a list of clusters, which may be NULL, that leaves this one out. */
int check_clusters(const char *list, struct err *err);
