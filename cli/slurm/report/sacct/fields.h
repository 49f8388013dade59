/* fields.h - what sacct can print. */
#pragma once

#include "cli/slurm/report/ledger.h"

/* In the order in which a shortened name is looked for. */
extern const struct table_field sacct_fields[];
