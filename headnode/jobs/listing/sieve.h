/* sieve.h - which jobs a listing asks for. It needs no cluster, so it serves for the history too. */
#pragma once

#include "headnode/jobs/job.h"

/* A list that was not given lets any job through, and an empty one none. */
struct word_list {
	bool given;
	VEC(const char *) words; /* in the request's header */
};

enum sieve_list {
	SIEVE_NAMES,
	SIEVE_USERS,
	SIEVE_PARTITIONS,
	SIEVE_ACCOUNTS,
	SIEVE_QOS,
	SIEVE_RESERVATIONS,
	SIEVE_LICENCES,
	SIEVE_LISTS,
};

/* Zero it to start. */
struct sieve {
	job_refs refs;   /* by id */
	uint32_t states; /* a bit for each */
	bool by_uid;
	VEC(uint32_t) uids;
	struct word_list lists[SIEVE_LISTS];
	size_t first_read; /* the offset in a job of what is tried next after its state */
	size_t cost;       /* of trying one job: 1, or more where the lists are long */
};

/* Without "states" in @asked, it takes @usual_states. */
int sieve_read(struct sieve *sieve, const json_t *asked, uint32_t usual_states, struct err *err);
void sieve_free(struct sieve *sieve);

/* By everything but @refs. */
bool sieve_passes(const struct sieve *sieve, const struct job *job);
/* By @refs. If only some of the job's tasks are named, they go into @ret_tasks. */
bool sieve_names(const struct sieve *sieve, const struct job *job, struct indexes *ret_tasks);
