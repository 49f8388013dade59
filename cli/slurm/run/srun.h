/* srun.h - what srun was asked for, and the job in which it runs its step. session.h has the step's life. */
#pragma once

#include <sys/socket.h>
#include <termios.h>

#include "cli/slurm/submit/spec.h"
#include "lib/indexes.h"
#include "lib/task-settings.h"

struct binding {
	enum cpu_bind unit;
	json_t *masks;
	bool verbose;
};

struct distribution {
	const char *text;
	int64_t plane; /* as layout_deal() takes it */
};

struct gpu_binding {
	bool off;
	int64_t gpus_per_task, tasks_per_gpu;
};

/* A line of a --multi-prog file. */
struct program {
	struct indexes tasks; /* empty for all that no earlier line has */
	struct buf words;     /* each ended by a NUL */
};

struct display {
	struct sockaddr_storage address;
	socklen_t address_len;
	struct buf cookie; /* empty if the server needs none */
};

struct srun {
	struct spec spec; /* first, for the offsets in spec_options */
	const char *prolog, *epilog, *task_prolog, *task_epilog;
	struct binding binding;
	struct distribution distribution;
	struct gpu_binding gpu_binding;
	enum mpi_support mpi;
	enum x11_nodes x11;
	int64_t relative, wait_s;
	bool unbuffered, pty, kill_on_bad_exit, multi_prog, overlap, preserve_env, external_launcher;
	bool disable_status, quit_on_interrupt;

	char **command;
	VEC(struct program) programs;
	struct display display;
	struct termios modes; /* of the terminal, before --pty made it raw */
	/* For each standard stream: the file that srun itself opens for it, and the task that has it. */
	const char *files[3];
	int64_t stream_tasks[3];

	int64_t job, step;
	bool owner, queued, named;
	bool explained; /* the user has been told why the step ended */
	int watch_fd;
	json_t *variables; /* the job's */
};

/* srun-options.c: reads srun's variables and its command line. Returns the index of the program in @argv. */
int srun_read_options(struct srun *srun, int argc, char **argv, struct err *err);

/* srun-values.c: each is a take() of struct option_row. */
int take_cpu_bind(const char *value, void *member, struct err *err);     /* struct binding */
int take_gpu_bind(const char *value, void *member, struct err *err);     /* struct gpu_binding */
int take_distribution(const char *value, void *member, struct err *err); /* struct distribution */
int take_mpi(const char *value, void *member, struct err *err);          /* enum mpi_support */
int take_x11(const char *value, void *member, struct err *err);          /* enum x11_nodes */

/* inherit.c: what a step takes from the job around it. */
/* The job that srun runs within, or 0. */
int inherit_job(int64_t *ret_job, struct err *err);
/* A step that does not fit is tried again without the job's counts of tasks and nodes, then without its -c.
 */
enum {
	WITHOUT_JOBS_TASKS = 1,
	WITHOUT_JOBS_CPUS = 2,
	WITHOUT_EITHER = 3,
};
void inherit_shape(const struct srun *srun, int without, struct spec *step);
/* Whether the step said that it wants none of them, as with --gres=none. */
bool inherit_no_gpus(const struct spec *step);
/* Whether waiting for other steps' CPUs could be a wait for ever. */
bool inherit_must_overlap(const struct srun *srun);
/* Drops from srun's own environment what an outer step told it about MPI. */
void inherit_forget_mpi(void);

/* lookup.c */
/* The job id of a running task, from a name such as "44_5". */
int lookup_task(const char *name, int64_t *ret_job, struct err *err);
/* Of srun's own step. NULL if the head node does not say. */
const char *lookup_step_state(const struct srun *srun);

/* multi-prog.c */
int programs_parse(struct srun *srun, struct span text, struct err *err);
/* How many tasks the lines name by number. */
uint32_t programs_task_count(const struct srun *srun);
/* Fills in the arguments of each of @count tasks, which end with @more. */
int programs_expand(const struct srun *srun, char **more, uint32_t count, struct buf commands[],
		    struct err *err);
void programs_free(struct srun *srun);

/* srun-files.c */
/* Decides who serves each stream. Leaves in the spec only the patterns that nodes are to open. */
int files_route(struct srun *srun, struct err *err);
/* Once the step has its number. A descriptor is srun's own where no file is named. */
int files_open(const struct srun *srun, int ret_fds[3], struct err *err);

/* terminal.c: for --pty. */
/* The step's "terminal" setting, or NULL if standard input is not one. */
json_t *terminal_describe(struct srun *srun);
uint32_t terminal_size(void);
void terminal_set_raw(const struct srun *srun, bool raw);

/* display.c: the X server that $DISPLAY names. */
int display_find(struct display *display, struct err *err);
/* Returns a socket, and in @ret_first the packet that takes the place of a client's @setup. */
int display_connect(const struct display *display, struct span setup, struct buf *ret_first, struct err *err);

/* step.c: starts the step and sees it through. Returns srun's exit status. */
int step_run(struct srun *srun, const char *address, struct err *err);

/* srun.c */
/* Prints the line, and exits if it is @fatal, should a call to the head node still wait after @seconds. */
void srun_set_alarm(int64_t seconds, bool fatal, const char *fmt, ...) PRINTF(3, 4);
bool srun_clear_alarm(void); /* true if it rang */

/* Says why the step ended, unless that has been said. True if @state is one in which tasks are killed. */
bool srun_explain(struct srun *srun, const char *state, const char *failure);

enum news {
	NEWS_NONE,
	NEWS_STEP_ENDING,
	NEWS_STEP_OVER,
	NEWS_STEP_LOST, /* a restart swallowed the order to start it; the user has not been told */
};
/*
 * Reads what the head node has sent about the job, and tells the user. Watches again if the link was lost.
 * @starting: some of the step's nodes have yet to connect.
 */
enum news srun_take_news(struct srun *srun, bool starting);
