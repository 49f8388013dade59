/*
 * meter.h - what a step or a job uses.
 *
 * A cgroup counts CPU time and its peak exactly, but the peak includes the page cache, which grows to the
 * limit in any job that reads much. Rare samples tell the two apart. Without a cgroup there are only the
 * samples, and what the kernel reports of reaped children.
 */
#pragma once

#include "bmc-agent/jobs/family.h"
#include "lib/json.h"

#define METER_THREADS_MAX 4096

struct meter {
	int64_t started_ms, sampled_ms;
	unsigned samples;
	int64_t user_ms, system_ms;
	int64_t largest_process_bytes; /* exact, of those that have been reaped */
	int64_t held_bytes;            /* the most seen at once, without the page cache */
	int64_t cache_bytes;           /* the most seen */
	VEC(int64_t) busy_ms;          /* for how long each number of threads wanted a CPU */
	uint64_t gpus_opened;
};

void meter_start(struct meter *meter);
void meter_free(struct meter *meter);

/* The time until the next sample, which grows with the age. 0 if it is due. */
int meter_pause_ms(const struct meter *meter);

/* The parts of one sample. meter_sampled() comes last. */
void meter_read_cgroup(struct meter *meter, int cgroup_fd);
void meter_read_memory(struct meter *meter, const pid_list *pids); /* where there is no cgroup */
void meter_read_threads(struct meter *meter, const pid_list *pids);
void meter_read_gpus(struct meter *meter, const pid_list *pids, const json_t *survey);
void meter_sampled(struct meter *meter);

/* The best estimate of the most memory needed, given a cgroup's own peak or -1. Makes no system call. */
int64_t meter_peak_bytes(const struct meter *meter, int64_t cgroup_peak_bytes, bool hit_limit);
/* The median over time, or -1 after too few samples. */
int meter_busy_threads(const struct meter *meter);
/* How many of the set @gpus were never seen open, or -1 after too few samples. */
int meter_idle_gpus(const struct meter *meter, uint64_t gpus);

/* The "usage" of a result, once all processes have ended. @cgroup_fd may be -1. */
json_t *meter_usage(struct meter *meter, int cgroup_fd);
