/* filter.h - choosing jobs. The head node narrows a listing by most of a filter, and all of it is checked
 * here. */
#pragma once

#include "cli/slurm/report/job.h"
#include "lib/jobref.h"

/* Zero it to start. */
struct job_filter {
	/* As the user gave them: lists with commas, or NULL for any. */
	const char *ids, *users, *groups, *names, *partitions, *states, *nodes, *accounts, *qos, *wckeys;
	const char *reservations, *licenses;
	bool mine;

	/* Made by job_filter_prepare(). */
	VEC(struct job_ref) refs; /* by id */
	bool names_tasks, names_steps;
	uint32_t state_bits, own_uid;
	json_t *node_set, *query;
};

/* Checks the lists, and makes the query. Its "want" has the columns that the filter itself needs. */
int job_filter_prepare(struct job_filter *filter, struct err *err);
void job_filter_free(struct job_filter *filter);

/* Whether @ref names the job or array of the row, or one of its tasks. It ignores steps. */
bool job_ref_names(const struct job_ref *ref, row_t job);
/* Whether @ids lets the row through. Where they name only steps of a job, the job's own row is left out. */
bool job_filter_names(const struct job_filter *filter, row_t row);
/* Whether all but @ids and @states do. */
bool job_filter_matches(const struct job_filter *filter, row_t job);

/* Fetches "job.list", and appends the rows that pass all of the filter. They point into @ret_all. */
int jobs_select(const struct job_filter *filter, struct rows *ret_all, row_list *ret_chosen, struct err *err);

/* Calls @visit with each of the same rows. It may change the row, which lasts only for the call. */
typedef void job_visitor(void *context, const char **row);
int jobs_visit(const struct job_filter *filter, job_visitor *visit, void *context, struct err *err);

/* Whether the head node has the job or array of the first of @ids, in any state and with any tasks. */
bool job_filter_array_is_known(const struct job_filter *filter);

/* A job's name for the head node: a number where it is one, or else text. */
NONNULL_RESULT json_t *job_name_json(const char *text);
/* Makes a set, with the names of a host list as keys. */
int node_set_parse(const char *text, json_t **ret_set, struct err *err);
