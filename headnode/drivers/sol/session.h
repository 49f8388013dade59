/* session.h - one serial-over-LAN session, through libipmiconsole. No call waits for a BMC. */
#pragma once

#include "headnode/console/retry.h"
#include "headnode/console/target.h"

/* What the library opens for each. */
#define SOL_DESCRIPTORS 5

struct sol_session {
	struct ipmiconsole_ctx *ctx;
	int fd; /* it does not block. One byte says that the console is open, and its output follows */
	bool closing;
};

/* Once, and while descriptors are still below FD_SETSIZE. */
int sol_start(struct err *err);

/* With @take, it ends any other session that has the console. Fails only for a cause on this machine. */
int sol_open(struct sol_session *ret_session, const struct console_target *target,
	     const struct console_retry *retry, bool take, struct err *err);
void sol_send_break(const struct sol_session *session);

/* Starts logging out, after which the descriptor comes to its end. */
void sol_hang_up(struct sol_session *session);
/* Only at the descriptor's end: until then the library's thread uses what this frees. */
enum console_end sol_finish(struct sol_session *session, const struct console_target *target,
			    struct err *ret_why);
