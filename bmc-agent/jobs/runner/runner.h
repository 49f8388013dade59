/*
 * runner.h - the process that carries srun's tasks on one node. All of it runs as the user.
 *
 * tasks.c has the loop. In each round, every part names its descriptors in *_want(), and acts in *_serve().
 * lib/task-settings.h lists the options that they read.
 */
#pragma once

#include <sched.h>

#include "bmc-agent/jobs/launch.h"
#include "lib/channels.h"
#include "lib/layout.h"
#include "lib/task-settings.h"

struct output {
	int fd;   /* our end; -1 once closed, or if the task writes straight to its file */
	int file; /* where that goes; -1 for srun */
	struct buf line;
};

struct task {
	uint32_t number, local;
	pid_t pid; /* its own and then its epilog's; 0 once both have ended */
	bool exited;
	int status;
	struct buf command; /* empty for the step's */
	cpu_set_t *cpus;    /* NULL to leave it unbound */

	int theirs[3], input;
	size_t fed; /* of the current piece of input */
	struct output outputs[2];
	bool has_terminal;

	int pmi_fd;
	struct buf pmi_in;
};

struct pmi {
	json_t *values;
	struct buf news; /* what tasks have put since the last barrier */
	size_t waiting;
};

struct pmix {
	char *program, *name;
	uint16_t port;
	int listener, fd, errors; /* the first is -1 once drover-pmix has been started */
	struct buf in, out;
};

struct x11_caller {
	int fd;
	struct buf setup;
};

struct x11 {
	int listener;
	char *authority;
	unsigned char cookie[X11_COOKIE_BYTES];
	VEC(struct x11_caller) callers; /* who have yet to show it */
	channel_list channels;
	uint32_t next_id;
};

struct runner {
	const struct launch *launch;
	const json_t *settings;
	struct layout layout;
	uint32_t node;
	VEC(struct task) tasks;
	size_t running;

	int socket, signal_fd;
	struct stream stream;
	struct pollset polls;
	struct buf input;
	int failure; /* a negative errno once the step cannot go on, with the sentence in @err */
	struct err err;

	struct pmi pmi;
	struct pmix pmix;
	struct x11 x11;
};

/* start.c */
int task_start(struct runner *r, struct task *task, struct err *err);
/* False if there is none to wait for. */
bool task_start_epilog(const struct runner *r, struct task *task);
void task_set_variable(const struct runner *r, const char *name, const char *fmt, ...) PRINTF(3, 4);
/* A folder on this node for the step's own files. */
const char *runner_temporary_folder(const struct runner *r);

/* task-io.c */
int io_open(const struct runner *r, struct task *task, struct err *err);
void io_take(struct runner *r, const struct record *record);
void io_want(struct runner *r);
void io_serve(struct runner *r);
/* Passes on what an ended task has left, and closes its streams. */
void io_finish(struct runner *r, struct task *task);

/* bind.c */
#define CPUS_MAX 8192
#define CPU_SET_BYTES CPU_ALLOC_SIZE(CPUS_MAX)
int bind_choose(struct runner *r, struct err *err);
/* In the task's process: takes its CPUs and its GPUs. */
void bind_task(const struct runner *r, const struct task *task);

/* pmi.c: the PMI-1 wire protocol, which MPICH and its relatives speak. */
/* Returns the task's end of its socket, or -1. */
int pmi_open(const struct runner *r, struct task *task);
void pmi_enter(const struct runner *r, const struct task *task, int fd); /* in the task's process */
void pmi_take(struct runner *r, const struct record *record);
void pmi_want(struct runner *r);
void pmi_serve(struct runner *r);

/* pmix.c: the runner's side of drover-pmix. */
int pmix_open(struct runner *r, struct err *err);
void pmix_enter(const struct runner *r, const struct task *task); /* in the task's process */
void pmix_take(struct runner *r, const struct record *record);
void pmix_want(struct runner *r);
void pmix_serve(struct runner *r);
void pmix_close(struct runner *r);

/* x11.c */
int x11_open(struct runner *r, struct err *err);
void x11_want(struct runner *r);
void x11_serve(struct runner *r);
void x11_close(struct runner *r);
