/*
 * task-settings.h - what srun tells its nodes' runners under CONTEXT_SETTINGS. Each key may be left out.
 *
 *   label, unbuffered          -l and -u
 *   streams                    for each standard stream, the one task that has it, or a value below. The
 * nodes open those that have a pattern in the context, and srun serves the rest terminal for --pty: "modes",
 * srun's struct termios in hex, and "size", as in RECORD_WINDOW bind                       an enum cpu_bind;
 * with it "bind_masks", a list of masks in hex, and "bind_verbose" cpus_per_task              for that
 *   gpus_per_task, tasks_per_gpu   how the step's GPUs are shared out
 *   task_prolog, task_epilog   programs
 *   mpi                        an enum mpi_support; with it "mpi_secret", which is the same on every node
 *   x11                        an enum x11_nodes
 *   variables                  more of them, which beat the head node's
 */
#pragma once

#define EVERY_TASK (-1)
#define NO_TASK (-2)

enum cpu_bind {
	BIND_IF_THEY_FIT, /* to threads, if several tasks need exactly the CPUs that there are */
	BIND_NONE,
	BIND_THREADS,
	BIND_CORES,
	BIND_SOCKETS,
	BIND_MASKS,
};

enum mpi_support {
	MPI_NONE,
	MPI_OFFERED,
	MPI_PMIX_NEEDED,
};

enum x11_nodes {
	X11_NONE,
	X11_ALL,
	X11_FIRST,
	X11_LAST,
};

/* An X client's first packet has this many bytes before its credentials. RECORD_CHANNEL_OPEN carries them. */
#define X11_SETUP_BYTES 12
#define X11_COOKIE_NAME "MIT-MAGIC-COOKIE-1"
#define X11_COOKIE_BYTES 16
#define X11_FIRST_PORT 6000
/* In an authority file, the family of an entry that holds for any address. */
#define X11_FAMILY_WILD 0xffff
