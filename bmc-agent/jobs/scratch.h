/* scratch.h - a job's temporary folder, STATE_DIR/tmp/job_JOB.ATTEMPT. Only root may write to its parent. */
#pragma once

#include <sys/types.h>

#include "lib/err.h"

#define SCRATCH_FOLDER "tmp"

int scratch_make(int parent_fd, const char *name, uid_t uid, gid_t gid, struct err *err);
/* Removes a tree of any depth. It follows no link, and enters no other mount. The tree need not exist. */
int scratch_remove(int parent_fd, const char *name, struct err *err);
