/* simulate.h - replays a trace in the Standard Workload Format through the scheduler. */
#pragma once

#include "lib/buf.h"
#include "sched/sched.h"

struct traced_job {
	int64_t submit_s, run_s, limit_s; /* it runs no longer than its limit */
	uint32_t cpus;
	int64_t user;
	size_t place; /* in the file */
};

struct trace {
	uint32_t cpus;
	uint32_t nodes;              /* by the header, or 0 */
	VEC(struct traced_job) jobs; /* in order of arrival */
	size_t never_ran, too_large; /* left out */
};

/* With @cpus 0, the header's MaxProcs counts, or else its MaxNodes. An error starts "line N: " where one line
 * is at fault. */
int trace_read(struct span text, uint32_t cpus, struct trace *ret_trace, struct err *err);
void trace_free(struct trace *trace);

struct simulation {
	double mean_wait_s, mean_bounded_slowdown;
	int64_t max_wait_s;
	double utilization; /* from the first arrival to the last end */
};

/* The CPUs are one pool, and users have equal shares. */
struct simulation simulate(const struct trace *trace, const struct sched_policy *policy);
