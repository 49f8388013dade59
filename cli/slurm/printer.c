#include "cli/slurm/printer.h"

#include "lib/file.h"

/* A longer line goes out in pieces. */
#define LINE_BYTES_MAX 65536

void printer_start(struct printer *printer, size_t task_count, bool label)
{
	*printer = (struct printer){
		.task_count = task_count,
		.label_width = label ? snprintf(NULL, 0, "%zu", task_count - 1) : 0,
		.partial = xcalloc(2 * task_count, sizeof(struct buf)),
	};
}

void printer_free(struct printer *printer)
{
	for (size_t i = 0; i < 2 * printer->task_count; i++)
		buf_free(&printer->partial[i]);
	free(printer->partial);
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
		fd_write_all(fd, out.data, out.len);
	else
		fd_write_all(fd, text->data, len);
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
