/* protocol.h - what the head node, the agent and the commands agree on. docs/protocol.md has the methods. */
#pragma once

#include "lib/wire.h"

/* Raised when a peer that ignored a change would do harm. A new optional key needs no new version. */
#define PROTOCOL_VERSION 1

#define RUN_DIR "/run/drover"
#define HEADNODE_SOCKET_NAME "headnode.sock"
#define AGENT_SOCKET_NAME "agent.sock"
#define DEFAULT_CONFIG_FILE "/etc/drover/drover.conf"

enum agent_mode {
	MODE_INITRAMFS,
	MODE_INSTALLED,
	MODE_STATELESS,
	MODE_COUNT,
};

extern const char *const agent_mode_names[MODE_COUNT];

/* The step that runs a job's script. srun's steps count from 0. */
#define STEP_BATCH (-1)

/* The parts of the payload of "job.submit", "step.start" and "step.launch". */
enum launch_part {
	PART_SCRIPT,      /* empty for srun */
	PART_ENVIRONMENT, /* NAME=value fields, each ended by a NUL */
	PART_CONTEXT,     /* the fields below, then the arguments, each ended by a NUL */
	PART_COUNT,
};

enum context_field {
	CONTEXT_DIRECTORY,
	CONTEXT_STDIN, /* file name patterns; empty for the default */
	CONTEXT_STDOUT,
	CONTEXT_STDERR,
	CONTEXT_UMASK, /* octal */
	CONTEXT_COUNT,
};

/* The limit on each part. */
#define LAUNCH_PART_MAX ((size_t)4 << 20)

/* Splits such a payload, and checks the size and the form of each part. */
int launch_parts_split(struct span payload, struct span ret_parts[PART_COUNT], struct err *err);

/*
 * The payload of a reply to "job.list" is rows of these fields, each ended by a NUL. New columns go at the
 * end; "columns" in the header says how many there are.
 */
enum job_column {
	JOB_ID,
	JOB_PARTITION,
	JOB_NAME,
	JOB_USER,
	JOB_UID,
	JOB_STATE,
	JOB_REASON,
	JOB_ELAPSED_S,
	JOB_LIMIT_S,
	JOB_NODE_COUNT,
	JOB_CPUS,
	JOB_MEMORY_MB,
	JOB_NODES,
	JOB_SUBMIT_MS,
	JOB_START_MS,
	JOB_DIRECTORY,
	JOB_COLUMNS,
};

/* Likewise for "partition.nodes", with a row for each node. */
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
	NODE_COLUMNS,
};

/* Opens a listening Unix socket that every user may connect to. Replaces a stale one, but no live one. */
int local_socket_listen(const char *path, struct err *err);
int local_socket_connect(const char *path, struct err *err);
