/* fields.h - what sacct can print. */
#pragma once

#include "cli/slurm/report/table.h"

/* In the order in which a shortened name is looked for. */
extern const struct table_field sacct_fields[];

/* Reads "JobID%-20,State". Gives each item the width and side that a table would have. */
int sacct_format_parse(const char *text, struct format *ret, struct err *err);
