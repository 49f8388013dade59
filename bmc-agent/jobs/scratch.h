/* scratch.h - a job's temporary folder, STATE_DIR/tmp/job_JOB.ATTEMPT. Only root may write to its parent. */
#pragma once

#include <sys/types.h>

#include "lib/err.h"

#define SCRATCH_FOLDER "tmp"

/* With a shepherd's pid after it: an empty folder that its last job left, kept for the same user's next. */
#define SCRATCH_SPARE "spare."

/* Renames @from to @to, if it is as scratch_make() left it. Both cost less than a new folder. */
bool scratch_move_if_unused(int parent_fd, const char *from, const char *to, uid_t uid, gid_t gid);
int scratch_make(int parent_fd, const char *name, uid_t uid, gid_t gid, struct err *err);
/* Removes a tree of any depth. It follows no link, and enters no other mount. The tree need not exist. */
int scratch_remove(int parent_fd, const char *name, struct err *err);
