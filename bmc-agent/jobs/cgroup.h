/*
 * cgroup.h - cgroup v2. A cgroup is named by a descriptor of its folder.
 *
 *   ROOT/anchor                  a process that keeps systemd's scope alive
 *   ROOT/shepherds               out of reach of the jobs' limits
 *   ROOT/job_JOB.ATTEMPT         has the cores, the memory limit and the device filter
 *   ROOT/job_JOB.ATTEMPT/step_N  also step_batch, and step_extern for logins
 */
#pragma once

#include "bmc-agent/jobs/family.h"
#include "lib/buf.h"
#include "lib/err.h"

#define CGROUP_ANCHOR "anchor"
#define CGROUP_SHEPHERDS "shepherds"
#define CGROUP_LOGINS "step_extern"

/* These return a descriptor, or a negative errno. */
int cgroup_open(int parent_fd, const char *name, struct err *err);
int cgroup_make(int parent_fd, const char *name, struct err *err); /* it may exist already */

int cgroup_write(int fd, const char *file, struct err *err, const char *fmt, ...) PRINTF(4, 5);
/* 0 is the calling process. */
int cgroup_enter(int fd, pid_t pid, struct err *err);

/* The number after @key in @file, or with a NULL @key the file's only one. -1 if there is none. */
int64_t cgroup_number(int fd, const char *file, const char *key);
/* Appends the processes in it and in the cgroups within it. */
void cgroup_processes(int fd, pid_list *out);

void cgroup_kill(int fd);
/* Kills until no process is left, however long one that waits on a dead file server takes. */
void cgroup_empty(int fd);
/* Empties it and removes it, with the cgroups within it. It need not exist. */
void cgroup_remove(int parent_fd, const char *name);
