/* protocol.h - what the head node, the agent and the commands agree on. docs/protocol.md has the methods. */
#pragma once

#include "lib/columns.h"
#include "lib/wire.h"

/* Raised when a peer that ignored a change would do harm. A new optional key needs no new version. */
#define PROTOCOL_VERSION 2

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
/* A step with no program, which only keeps the job's place on a node. */
#define STEP_EXTERN (-2)
/* The "failure" of a step that srun may start again. */
#define ORDER_LOST "the order to start it was lost"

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
	/* A JSON object that only the commands and the shepherd read. In format 1 stores, an octal umask. */
	CONTEXT_SETTINGS,
	CONTEXT_COUNT,
};

/* The limit on each part. */
#define LAUNCH_PART_MAX ((size_t)4 << 20)

/* Splits such a payload, and checks the size and the form of each part. */
int launch_parts_split(struct span payload, struct span ret_parts[PART_COUNT], struct err *err);

/* Opens a listening Unix socket that every user may connect to. Replaces a stale one, but no live one. */
int local_socket_listen(const char *path, struct err *err);
int local_socket_connect(const char *path, struct err *err);
