/* cores.h - which of a node's CPUs a job gets. A CPU is a hardware thread. */
#pragma once

#include "lib/json.h"

struct cpu {
	int id;
	int core; /* the lowest id among its core's threads */
	int numa;
	bool taken;  /* by another job */
	bool chosen; /* by cores_choose() */
};

typedef VEC(struct cpu) cpu_list;

static inline void cpu_list_free(cpu_list *cpus)
{
	VEC_FREE(cpus);
}

/* The online CPUs of the machine at @root_fd, as [[id, core, numa], ...] with each core's threads together.
 */
json_t *cores_survey(int root_fd);
/* Those of @survey that are in @allowed. It is a list as the kernel writes them, such as "0-3,8". */
cpu_list cores_from_survey(const json_t *survey, const char *allowed);
void cores_mark_taken(cpu_list *cpus, const char *list);

/*
 * Chooses @count CPUs: from cores that are wholly free before others, and from the NUMA nodes in @near by
 * turns, one entry for each GPU. Beyond those it keeps to as few NUMA nodes as it can. Only when no CPU is
 * free does it choose one that is taken. Makes no system call.
 */
void cores_choose(cpu_list *cpus, size_t count, const int *near, size_t near_count);
/* Appends the chosen ones, as a list for the kernel. */
void cores_format(const cpu_list *cpus, struct buf *out);
