#include "cli/slurm/report/printer.h"

#include <limits.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "lib/err.h"

/* A longer line goes out in pieces. */
#define LINE_BYTES_MAX 65536

void printer_start(struct printer *printer, size_t task_count, bool label)
{
	printer->task_count = task_count;
	printer->label_width = label ? snprintf(NULL, 0, "%zu", task_count - 1) : 0;
	printer->partial = xcalloc(2 * task_count, sizeof(struct buf));
}

void printer_free(struct printer *printer)
{
	for (size_t i = 0; i < 2 * printer->task_count; i++)
		buf_free(&printer->partial[i]);
	free(printer->partial);
}

/* A pipe that polls as writable takes only PIPE_BUF bytes for certain. More could block, deaf to signals. */
static void put(struct printer *printer, int fd, const char *data, size_t len)
{
	struct stat st;
	size_t most = len > PIPE_BUF && fstat(fd, &st) == 0 && S_ISREG(st.st_mode) ? len : PIPE_BUF;
	for (size_t done = 0; done < len && !printer->error;) {
		struct pollfd fds[] = { { .fd = fd, .events = POLLOUT },
					{ .fd = printer->signal_fd, .events = POLLIN } };
		poll(fds, ARRAY_SIZE(fds), -1);
		ssize_t n = fds[0].revents ? write(fd, data + done, MIN(len - done, most)) : 0;
		if (n < 0 && errno != EAGAIN && errno != EINTR)
			printer->error = negative_errno();
		else if (fds[1].revents && printer->on_signal(printer->context))
			printer->error = -EINTR;
		done += MAX(n, 0);
	}
}

static void emit(struct printer *printer, size_t task, int fd, bool everything)
{
	struct buf *text = &printer->partial[2 * task + (fd == STDERR_FILENO)];
	const char *last = text->len ? memrchr(text->data, '\n', text->len) : NULL;
	size_t len = everything || text->len > LINE_BYTES_MAX + (last ? (size_t)(last - text->data) : 0)
			     ? text->len
		     : last ? (size_t)(last + 1 - text->data)
			    : 0;
	AUTO(buf_free) struct buf out = { 0 };
	for (size_t start = 0, end; printer->label_width && start < len; start = end + 1) {
		const char *newline = memchr(text->data + start, '\n', len - start);
		end = newline ? (size_t)(newline - text->data) : len;
		buf_printf(&out, "%*zu: ", printer->label_width, task);
		buf_add(&out, text->data + start, end - start);
		buf_add_str(&out, "\n");
	}
	if (printer->label_width)
		put(printer, fd, out.data, out.len);
	else
		put(printer, fd, text->data, len);
	buf_consume(text, len);
}

void printer_write(struct printer *printer, size_t task, int fd, struct span data)
{
	buf_add(&printer->partial[2 * task + (fd == STDERR_FILENO)], data.data, data.len);
	emit(printer, task, fd, printer->task_count == 1 && !printer->label_width);
}

void printer_finish(struct printer *printer, size_t task)
{
	emit(printer, task, STDOUT_FILENO, true);
	emit(printer, task, STDERR_FILENO, true);
}
