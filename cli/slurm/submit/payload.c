/* What goes to the nodes unread by the head node: the script, its environment and its context. */
#include <limits.h>
#include <sys/stat.h>

#include "cli/slurm/submit/spec.h"
#include "lib/rlimits.h"
#include "lib/text.h"

static bool has_field(struct span fields, const char *entry)
{
	size_t name = strcspn(entry, "=") + 1;
	for (const char *field; (field = span_next_field(&fields));)
		if (strncmp(field, entry, name) == 0)
			return true;
	return false;
}

/* Adds what --export names, and returns whether everything else goes too. */
static bool add_exported(const char *list, struct buf *out)
{
	AUTO(freep) char *copy = xstrdup(list);
	bool all = false;
	for (char *rest = copy, *item; (item = strsep(&rest, ","));) {
		if (strchr(item, '=')) {
			buf_add_field(out, item);
		} else if (strcasecmp(item, "ALL") == 0) {
			all = true;
		} else if (getenv(item)) {
			buf_printf(out, "%s=", item);
			buf_add_field(out, getenv(item));
		}
	}
	return all;
}

static void add_environment(const struct spec *spec, const char *here, struct buf *out)
{
	bool all = add_exported(spec->export ? spec->export : "ALL", out);
	/* srun within a job leaves these as sbatch set them. */
	if (!spec->job) {
		char host[HOST_NAME_MAX + 1] = "";
		gethostname(host, sizeof(host) - 1);
		buf_printf(out, "SLURM_SUBMIT_DIR=%s", here);
		buf_add_field(out, "");
		buf_printf(out, "SLURM_SUBMIT_HOST=%s", host);
		buf_add_field(out, "");
	}
	size_t chosen = out->len;
	for (char **entry = environ; *entry; entry++)
		if ((all || text_after(*entry, "SLURM_")) &&
		    !has_field((struct span){ out->data, chosen }, *entry))
			buf_add_field(out, *entry);
}

char *spec_directory(const struct spec *spec, const char *here)
{
	if (spec->directory && spec->directory[0] != '/')
		return xasprintf("%s/%s", here, spec->directory);
	return xstrdup(spec->directory ? spec->directory : here);
}

int spec_payload(const struct spec *spec, struct span script, char **arguments, struct buf *out,
		 struct err *err)
{
	AUTO(freep) char *here = getcwd(NULL, 0);
	if (!here)
		return err_sys(err, "cannot tell the current directory");
	AUTO(buf_free) struct buf environment = { 0 };
	add_environment(spec, here, &environment);

	AUTO(buf_free) struct buf context = { 0 };
	AUTO(freep) char *directory = spec_directory(spec, here);
	buf_add_field(&context, directory);
	for (size_t i = 0; i < ARRAY_SIZE(spec->streams); i++)
		buf_add_field(&context, spec->streams[i] ? spec->streams[i] : "");
	mode_t mask = umask(0);
	umask(mask);
	AUTO_JSON *settings = spec->settings ? json_copy(spec->settings) : json_object();
	js_set_int(settings, "umask", mask);
	js_set_text(settings, "open_mode", spec->open_mode);
	json_object_set_new(settings, "limits", rlimits_get(spec->propagate ? spec->propagate : "ALL"));
	js_dump(settings, &context);
	buf_add_field(&context, "");
	while (*arguments)
		buf_add_field(&context, *arguments++);

	parts_add(out, script);
	parts_add(out, buf_span(&environment));
	parts_add(out, buf_span(&context));
	struct span parts[PART_COUNT];
	return launch_parts_split(buf_span(out), parts, err);
}
