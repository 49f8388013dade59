/*
 * -i, -o and -e. A file that is named after a task or a node is opened there. One that nodes would share is
 * opened here, since a network file system does not keep their appends apart.
 */
#include <ctype.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "cli/slurm/run/srun.h"
#include "lib/file.h"
#include "lib/text.h"
#include "lib/units.h"

#define PADDING_MAX 10
#define NO_ARRAY_INDEX "4294967294"

static const char *const stream_names[] = { "input", "output", "error" };

/* The letter of the "%3t" or the like at @s, or 0. *@ret_len is that of either, or of a "\%". */
static char letter_at(const char *s, size_t *ret_len)
{
	size_t digits = *s == '%' ? strspn(s + 1, "0123456789") : 0;
	char letter = *s == '%' ? s[1 + digits] : '\0';
	*ret_len = letter ? 2 + digits : text_after(s, "\\%") ? 2 : 1;
	return letter;
}

static bool differs_by_node(const char *pattern)
{
	for (size_t len; *pattern; pattern += len) {
		char letter = letter_at(pattern, &len);
		if (letter && strchr("tnN", letter))
			return true;
	}
	return false;
}

int files_route(struct srun *srun, struct err *err)
{
	const char **streams = srun->spec.streams;
	if (!streams[STDERR_FILENO])
		streams[STDERR_FILENO] = streams[STDOUT_FILENO];
	for (int i = 0; i < 3; i++) {
		const char *text = TAKE(streams[i]);
		srun->stream_tasks[i] = srun->pty ? 0 : EVERY_TASK;
		if (!text || !*text || strcasecmp(text, "all") == 0 || streq(text, "-"))
			continue;
		if (srun->pty)
			return err_set(err, -EINVAL,
				       "--%s cannot go with --pty, which takes over the streams",
				       stream_names[i]);
		if (strcasecmp(text, "none") == 0 || streq(text, "/dev/null"))
			srun->stream_tasks[i] = NO_TASK;
		else if (differs_by_node(text))
			streams[i] = text;
		else if (!isdigit((unsigned char)*text) ||
			 parse_int(text, 0, INT32_MAX, &srun->stream_tasks[i], NULL) < 0)
			srun->files[i] = text;
	}
	return 0;
}

/* NULL for a letter that stays as it is. The caller frees it. */
static char *meaning(const struct srun *srun, char letter)
{
	const char *array = js_str(srun->variables, "SLURM_ARRAY_JOB_ID");
	const char *index = js_str(srun->variables, "SLURM_ARRAY_TASK_ID");
	index = index ? index : NO_ARRAY_INDEX;
	switch (letter) {
	case 'A':
	case 'j':
		return letter == 'A' && array ? xstrdup(array) : xasprintf("%" PRId64, srun->job);
	case 'J':
		return xasprintf("%" PRId64 ".%" PRId64, srun->job, srun->step);
	case 's':
		return xasprintf("%" PRId64, srun->step);
	case 'a':
	case 'b':
		return xstrdup(letter == 'b' && *index ? index + strlen(index) - 1 : index);
	case 'u':
	case 'x':
		return xstrdup(js_str_or_empty(srun->variables,
					       letter == 'u' ? "SLURM_JOB_USER" : "SLURM_JOB_NAME"));
	default:
		return letter == '%' ? xstrdup("%") : NULL;
	}
}

static void expand(const struct srun *srun, const char *pattern, struct buf *out)
{
	for (size_t len; *pattern; pattern += len) {
		char letter = letter_at(pattern, &len);
		AUTO(freep) char *text = meaning(srun, letter);
		if (!text) {
			bool escape = !letter && len == 2;
			buf_add(out, pattern + escape, len - escape);
			continue;
		}
		long width = strchr("ux%", letter) ? 0 : MIN(strtol(pattern + 1, NULL, 10), PADDING_MAX);
		for (long have = strspn(text, "0123456789"); have < width; have++)
			buf_add_str(out, "0");
		buf_add_str(out, text);
	}
}

static void make_folders(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		mkdir(path, 0777);
		*slash = '/';
	}
}

static int open_file(const struct srun *srun, int which, struct err *err)
{
	AUTO(buf_free) struct buf path = { 0 };
	if (srun->spec.directory && srun->files[which][0] != '/')
		buf_printf(&path, "%s/", srun->spec.directory);
	expand(srun, srun->files[which], &path);
	/* Always O_APPEND, in case the two outputs name one file. */
	int flags = which == STDIN_FILENO ? O_RDONLY
					  : O_WRONLY | O_CREAT | O_APPEND |
						    (streq(srun->spec.open_mode, "append") ? 0 : O_TRUNC);
	int fd = open(buf_str(&path), flags | O_CLOEXEC | O_NOCTTY, 0666);
	if (fd < 0 && errno == ENOENT && which != STDIN_FILENO && path.len) {
		make_folders(path.data);
		fd = open(buf_str(&path), flags | O_CLOEXEC | O_NOCTTY, 0666);
	}
	struct stat st;
	if (fd >= 0 && fstat(fd, &st) == 0 && S_ISDIR(st.st_mode)) {
		closep(&fd);
		errno = EISDIR;
	}
	return fd < 0 ? err_sys(err, "cannot open %s for --%s", buf_str(&path), stream_names[which]) : fd;
}

int files_open(const struct srun *srun, int ret_fds[3], struct err *err)
{
	for (int i = 0; i < 3; i++) {
		ret_fds[i] = srun->files[i] ? open_file(srun, i, err) : i;
		if (ret_fds[i] < 0)
			return ret_fds[i];
	}
	return 0;
}
