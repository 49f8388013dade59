#include "cli/slurm/submit/spec.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "lib/log.h"
#include "lib/text.h"

int spec_check(struct spec *spec, struct err *err)
{
	if (spec->memory_per_node_mb && spec->memory_per_cpu_mb)
		return err_set(err, -EINVAL, "--mem and --mem-per-cpu are mutually exclusive");
	if (spec->memory_per_cpu_mb < 0) {
		spec->memory_per_node_mb = spec->memory_per_cpu_mb;
		spec->memory_per_cpu_mb = 0;
	}
	if (spec->tasks && spec->nodes.least > spec->tasks) {
		log_line("Warning: can't run %" PRId64 " processes on %" PRId64
			 " nodes, setting nnodes to %" PRId64,
			 spec->tasks, spec->nodes.least, spec->tasks);
		spec->nodes = (struct node_range){ spec->tasks, spec->tasks };
	}
	return 0;
}

json_t *spec_shape(const struct spec *spec)
{
	json_t *shape = json_object();
	js_set_int(shape, "min_nodes", spec->nodes.least);
	js_set_int(shape, "max_nodes", spec->nodes.most);
	js_set_int(shape, "tasks", spec->tasks);
	js_set_int(shape, "tasks_per_node", spec->tasks_per_node);
	js_set_int(shape, "cpus_per_task", spec->cpus_per_task);
	js_set_int(shape, "gpus_per_node", spec->gpus.per_node);
	js_set_text(shape, "gpu_type", *spec->gpus.type ? spec->gpus.type : NULL);
	js_set_text(shape, "constraint", spec->constraint && *spec->constraint ? spec->constraint : NULL);
	js_set_int(shape, "memory_per_node_mb", spec->memory_per_node_mb);
	js_set_int(shape, "memory_per_cpu_mb", spec->memory_per_cpu_mb);
	js_set_bool(shape, "exclusive", spec->exclusive);
	return js_pack("{s:o, s:o, s:o}", "shape", shape, "required", js_text(spec->required), "excluded",
		       js_text(spec->excluded));
}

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

static char *working_directory(const struct spec *spec, const char *here)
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
	AUTO(freep) char *directory = working_directory(spec, here);
	buf_add_field(&context, directory);
	for (size_t i = 0; i < ARRAY_SIZE(spec->streams); i++)
		buf_add_field(&context, spec->streams[i] ? spec->streams[i] : "");
	mode_t mask = umask(0);
	umask(mask);
	AUTO_JSON *settings = spec->settings ? json_copy(spec->settings) : json_object();
	js_set_int(settings, "umask", mask);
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

int spec_submit(const struct spec *spec, const struct span *script, char **arguments, int64_t *ret_job,
		struct err *err)
{
	AUTO(msg_free) struct msg request = msg_call(MSG_REQUEST, "job.submit", spec_shape(spec));
	int r = spec_payload(spec, script ? *script : (struct span){ 0 }, arguments, &request.payload, err);
	if (r < 0)
		return r;
	AUTO(freep) char *here = getcwd(NULL, 0);
	AUTO(freep) char *directory = working_directory(spec, here ? here : "");
	js_set_text(request.header, "name", spec->name);
	js_set_text(request.header, "partition", spec->partition);
	js_set_text(request.header, "directory", directory);
	js_set_int(request.header, "time_limit_s", spec->time_limit_s);
	js_set_bool(request.header, "held", spec->held);
	js_set_bool(request.header, "no_requeue", spec->no_requeue);
	js_set_bool(request.header, "interactive", !script);
	client_add_request_id(request.header);

	AUTO(msg_free) struct msg reply = { 0 };
	r = client_call((struct call){ .request = msg_take(&request) }, &reply, err);
	if (js_str(reply.header, "warning"))
		log_line("warning: %s", js_str(reply.header, "warning"));
	*ret_job = js_int(reply.header, "job");
	return r;
}
