/* fields.h - what squeue can print of a job, and of a step. */
#pragma once

#include "cli/slurm/report/table.h"

extern const struct table_field squeue_job_fields[], squeue_step_fields[];
