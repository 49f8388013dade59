/* log.h - one line to standard error, after the program's name and, in a daemon, the time. */
#pragma once

#include "lib/mem.h"

void log_start(const char *program, bool timestamps);

/* Control characters are replaced, so text from a peer cannot forge a line. */
void log_line(const char *fmt, ...) PRINTF(1, 2);
