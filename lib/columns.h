/*
 * columns.h - the head node's listings: rows of these fields, each ended by a NUL. New columns go at the end;
 * "columns" in the reply's header says how many there are.
 *
 * Times are milliseconds since 1970. An empty field means none or unknown; for a number, that reads as 0.
 */
#pragma once

/* Of "job.list" and "job.history". A step's row has its job's values, but for those marked (S). */
enum job_column {
	JOB_ID,
	JOB_PARTITION, /* with commas, while a job waits for one of several */
	JOB_NAME,      /* (S) */
	JOB_USER,
	JOB_UID,
	JOB_STATE,      /* (S) Slurm's long name */
	JOB_REASON,     /* Slurm's word, or the sentence that says why it could not run */
	JOB_ELAPSED_S,  /* (S) */
	JOB_LIMIT_S,    /* (S) TIME_UNLIMITED for none */
	JOB_NODE_COUNT, /* (S) these are estimates while it waits: nodes, CPUs, tasks, GPUs and total memory
			 */
	JOB_CPUS,       /* (S) */
	JOB_MEMORY_MB,  /* as asked for; see JOB_MEMORY_PER. 0 is all of a node's, or a share by CPUs */
	JOB_NODES,      /* (S) while it is completing, those that it still holds */
	JOB_SUBMIT_MS,
	JOB_START_MS, /* (S) */
	JOB_DIRECTORY,
	JOB_STEP,        /* empty for a job; else "batch" or a number */
	JOB_END_MS,      /* (S) once it has ended */
	JOB_ELIGIBLE_MS, /* its begin time; else empty while it is held or waits for another job */
	JOB_DEADLINE_MS,
	JOB_GID,
	JOB_ACCOUNT,
	JOB_QOS,
	JOB_COMMENT,
	JOB_WCKEY,
	JOB_ARRAY_ID,
	JOB_ARRAY_TASKS, /* see lib/indexes.h; one index for a task that has started */
	JOB_ARRAY_THROTTLE,
	JOB_DEPENDENCY, /* what is left of it, as Slurm prints it */
	JOB_PRIORITY,   /* 0 while it is held; empty in the history */
	JOB_NICE,
	JOB_TIME_MIN_S,
	JOB_EXIT_CODE, /* (S) */
	JOB_SIGNAL,    /* (S) */
	JOB_DERIVED_EXIT_CODE,
	JOB_DERIVED_SIGNAL,
	JOB_CANCELLED_BY, /* a uid */
	JOB_RESTARTS,
	JOB_REQUEUE, /* these three are 1 or 0 */
	JOB_BATCH,
	JOB_EXCLUSIVE,
	JOB_BATCH_HOST,
	JOB_MIN_NODES, /* these two are empty unless the user gave them */
	JOB_MAX_NODES,
	JOB_TASKS, /* (S) */
	JOB_TASKS_PER_NODE,
	JOB_CPUS_PER_TASK,
	JOB_MIN_CPUS,        /* on each node */
	JOB_MEMORY_PER,      /* "node", "cpu" or "gpu" */
	JOB_TOTAL_MEMORY_MB, /* over all of its nodes, like JOB_GPUS */
	JOB_GPUS,            /* (S) */
	JOB_GPU_TYPE,        /* these five as asked for */
	JOB_GPUS_PER_JOB,
	JOB_GPUS_PER_NODE,
	JOB_GPUS_PER_TASK,
	JOB_CPUS_PER_GPU,
	JOB_CONSTRAINT,
	JOB_REQUIRED,
	JOB_EXCLUDED,
	JOB_COMMAND,
	JOB_STDIN, /* these three are patterns as given; empty for the default */
	JOB_STDOUT,
	JOB_STDERR,
	JOB_MAIL_USER,
	JOB_MAIL_TYPES,
	JOB_SUBMIT_HOST,
	JOB_PEAK_BYTES, /* (S) these four once it has ended; the peak is that of the fullest node */
	JOB_PEAK_NODE,
	JOB_USER_MS, /* CPU time */
	JOB_SYSTEM_MS,
	JOB_GPU_COUNT_IMPLIED, /* 1 if a GPU was asked for without a count */
	JOB_EXPECTED_MS,       /* the start of a job that waits, where it can be foreseen */
	JOB_FAIR_SHARE_POINTS, /* these six, the parts of its priority, only while it may start */
	JOB_AGE_POINTS,
	JOB_BREVITY_POINTS,
	JOB_SIZE_POINTS,
	JOB_OVERDUE_POINTS,
	JOB_QOS_POINTS,
	JOB_RESERVATION,
	JOB_LICENCES, /* "name:count", with commas between */
	JOB_COLUMNS,
};

/* Of "job.history" with "totals". Those of the first three that it does not name are empty. */
enum total_column {
	TOTAL_USER,
	TOTAL_ACCOUNT,
	TOTAL_PARTITION,
	TOTAL_JOBS,
	TOTAL_CPU_MS, /* what was held, times how long; whole, but perhaps too large for an integer */
	TOTAL_GPU_MS,
	TOTAL_MEMORY_MB_MS,
	TOTAL_COLUMNS,
};

#define TOTAL_KEYS TOTAL_JOBS

/* Of "partition.nodes". */
enum node_column {
	NODE_NAME,
	NODE_PARTITIONS,
	NODE_STATE, /* Slurm's long name, with a '*' when the node does not respond */
	NODE_REASON,
	NODE_CPUS,
	NODE_CPUS_USED,
	NODE_MEMORY_MB,
	NODE_GRES,
	NODE_FEATURES,
	NODE_ADDRESS,
	NODE_SOCKETS,
	NODE_CORES, /* in all */
	NODE_MEMORY_USED_MB,
	NODE_GPUS,
	NODE_GPUS_USED,
	NODE_HOLD_OWNER, /* these two are of the hold that NODE_REASON is from */
	NODE_HOLD_MS,
	NODE_UNCONTAINED, /* why it cannot contain jobs, if it cannot */
	NODE_COLUMNS,
};
