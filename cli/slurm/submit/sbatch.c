#include <inttypes.h>

#include "cli/slurm/submit/script.h"
#include "cli/slurm/submit/spec.h"
#include "lib/file.h"
#include "lib/text.h"

static const struct option_set sbatch_options = { "sbatch [OPTION...] [SCRIPT [ARGUMENT...]]", spec_options,
						  FOR_SBATCH, true, NULL };

static int read_script(const struct spec *spec, const char *path, struct buf *script, struct err *err)
{
	if (spec->wrap && path)
		return err_set(err, -EINVAL, "Script arguments not permitted with --wrap option");
	if (spec->wrap) {
		buf_printf(script, "#!/bin/sh\n%s\n", spec->wrap);
		return 0;
	}
	AUTO(closep) int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : dup(STDIN_FILENO);
	int r = fd < 0 ? negative_errno() : fd_read_all(fd, LAUNCH_PART_MAX, script);
	if (r == -EFBIG)
		return err_set(err, r, "the script is larger than the limit of %zu MiB",
			       LAUNCH_PART_MAX >> 20);
	if (r < 0)
		return err_set(err, r, "Unable to open file %s: %s", path ? path : "(standard input)",
			       strerror(-r));
	return script_clean(script, err);
}

static int take_variables(struct spec *spec, struct err *err)
{
	static const char *const variables[][2] = {
		{ "SBATCH_JOB_NAME", "job-name" },
		{ "SBATCH_PARTITION", "partition" },
		{ "SBATCH_TIMELIMIT", "time" },
		{ "SBATCH_MEM_PER_NODE", "mem" },
		{ "SBATCH_MEM_PER_CPU", "mem-per-cpu" },
		{ "SBATCH_GRES", "gres" },
		{ "SBATCH_EXPORT", "export" },
		{ "SBATCH_OUTPUT", "output" },
		{ "SBATCH_ERROR", "error" },
		{ "SBATCH_INPUT", "input" },
		{ "SBATCH_ACCOUNT", "account" },
		{ "SBATCH_QOS", "qos" },
		{ "SBATCH_CONSTRAINT", "constraint" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
		const char *value = getenv(variables[i][0]);
		for (const struct option_row *row = spec_options; value && *value && row->name; row++)
			if (streq(row->name, variables[i][1]) && options_take(row, value, spec, err) < 0)
				return err_prefix(err, -EINVAL, "$%s", variables[i][0]);
	}
	return 0;
}

static int take_directives(struct directives *directives, struct spec *spec, struct err *err)
{
	int count = (int)directives->words.count - 1;
	int first = options_parse(&sbatch_options, count, directives->words.items, spec, err);
	if (first < 0)
		return err_prefix(err, first, "in the script's #SBATCH lines");
	if (first < count)
		return err_set(err, -EINVAL, "Invalid directive found in batch script: %s",
			       directives->words.items[first]);
	return 0;
}

static int await_end(int64_t job)
{
	AUTO(msg_free) struct msg end = { 0 };
	struct err err;
	fflush(stdout);
	if (client_ask("job.watch", js_pack("{s:I}", "job", (json_int_t)job), &end, &err) < 0)
		return complain(1, "%s", err.text);
	if (js_str(end.header, "failure"))
		complain(1, "job %" PRId64 ": %s", job, js_str(end.header, "failure"));
	int code = js_int(end.header, "exit_code");
	return code ? code : !streq(js_str(end.header, "state"), "COMPLETED");
}

int sbatch_main(int argc, char **argv)
{
	struct spec spec = { 0 };
	struct err err;
	int first = options_parse(&sbatch_options, argc, argv, &spec, &err);
	if (first < 0)
		return complain(STATUS_BAD_OPTION, "%s", err.text);
	const char *path = argv[first];
	AUTO(buf_free) struct buf text = { 0 };
	if (read_script(&spec, path, &text, &err) < 0)
		return complain(1, "%s", err.text);

	/* The command line beats the environment, which beats the script, so it is read again, last. */
	AUTO(directives_free) struct directives directives = { 0 };
	struct span script = buf_span(&text);
	spec = (struct spec){ .name = spec.wrap ? "wrap" : path ? basename(path) : "sbatch" };
	int r = directives_read(script, &directives, &err);
	r = r < 0 ? r : take_directives(&directives, &spec, &err);
	r = r < 0 ? r : take_variables(&spec, &err);
	r = r < 0 ? r : options_parse(&sbatch_options, argc, argv, &spec, &err);
	if (r < 0 || spec_check(&spec, &err) < 0)
		return complain(STATUS_BAD_OPTION, "%s", err.text);

	int64_t job = 0;
	if (spec_submit(&spec, &script, argv + first + (path != NULL), &job, &err) < 0)
		return complain(1, "Batch job submission failed: %s", err.text);
	if (spec.parsable || !spec.quiet)
		printf("%s%" PRId64 "\n", spec.parsable ? "" : "Submitted batch job ", job);
	return spec.wait ? await_end(job) : 0;
}
