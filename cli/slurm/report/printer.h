/* printer.h - puts tasks' output on srun's own, a whole line at a time where several tasks share it. */
#pragma once

#include "lib/buf.h"

struct printer {
	/* Set by the owner. While the output waits for its reader, @on_signal is called whenever @signal_fd
	 * is readable. It returns true to give up. */
	int signal_fd;
	bool (*on_signal)(void *context);
	void *context;

	int error; /* a negative errno once output has been lost; nothing is written after that */
	size_t task_count;
	int label_width;     /* 0 for no labels */
	struct buf *partial; /* two for each task */
};

void printer_start(struct printer *printer, size_t task_count, bool label);
void printer_free(struct printer *printer);

/* @fd is STDOUT_FILENO or STDERR_FILENO. */
void printer_write(struct printer *printer, size_t task, int fd, struct span data);
/* Writes what is left of a task's last lines. */
void printer_finish(struct printer *printer, size_t task);
