/*
 * spool.h - a step's folder, which is all that the agent and the step's shepherd share.
 *
 * Either may be restarted or upgraded under the other, so the files here are versioned. The folder is
 * STATE_DIR/steps/JOB.ATTEMPT.STEP, and only root may list or write it.
 */
#pragma once

#define SPOOL_FORMAT 1
#define SPOOL_FOLDER "steps"

/* The "step.launch" frame, as the agent got it. */
#define SPOOL_ORDER "order"
/* The job's script, readable by its user. */
#define SPOOL_SCRIPT "script"
/* {"format", "exit_code", "signal", "failure"}, written once no process of the step is left. */
#define SPOOL_RESULT "result"

/*
 * A FIFO that the shepherd inherits and holds for as long as it lives, so the agent learns of its end without
 * knowing its pid. It carries "signal N", "signal-main N" and "end STATE", each padded with NULs.
 */
#define SPOOL_CONTROL "control"
#define CONTROL_FD 3
#define CONTROL_BYTES 32
