/* ledger.h - the tables of sacct and sshare: fields by name, a rule under the headings, and parsable forms.
 */
#pragma once

#include "cli/slurm/report/table.h"

struct ledger_style {
	const char *delimiter;
	bool parsable, parsable2; /* with a delimiter after each field, or between them */
};

/* Reads "JobID%-20,State". Gives each item the width and side that a table would have. */
int ledger_parse(const char *text, const struct table_field *fields, struct format *ret, struct err *err);
void ledger_set_style(struct format *format, const struct ledger_style *style);
void ledger_print_headings(const struct format *format, const struct ledger_style *style);
