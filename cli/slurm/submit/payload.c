/* What goes to the nodes unread by the head node: the script, its environment and its context. */
#include <sys/stat.h>

#include "cli/slurm/submit/spec.h"
#include "lib/rlimits.h"

char *spec_directory(const struct spec *spec)
{
	if (spec->directory && spec->directory[0] == '/')
		return xstrdup(spec->directory);
	AUTO(freep) char *here = getcwd(NULL, 0);
	if (spec->directory && *spec->directory)
		return xasprintf("%s/%s", here ? here : "", spec->directory);
	return xstrdup(here ? here : "");
}

static void add_settings(const struct spec *spec, bool batch, struct buf *out)
{
	AUTO_JSON *settings = spec->settings ? json_copy(spec->settings) : json_object();
	mode_t mask = umask(0);
	umask(mask);
	const char *chosen_mask = getenv("SLURM_UMASK");
	js_set_int(settings, "umask", chosen_mask && *chosen_mask ? strtol(chosen_mask, NULL, 8) : mask);
	js_set_text(settings, "open_mode", spec->open_mode);
	json_object_set_new(settings, "limits", rlimits_get(spec->propagate ? spec->propagate : "ALL"));
	if (spec->login_timeout_s || (batch && spec_implies_login(spec)))
		js_set_int(settings, "login_timeout_s",
			   spec->login_timeout_s ? spec->login_timeout_s : DEFAULT_LOGIN_TIMEOUT_S);
	js_dump(settings, out);
	buf_add_field(out, "");
}

int spec_payload(const struct spec *spec, struct span script, char **arguments, struct buf *out,
		 struct err *err)
{
	AUTO(buf_free) struct buf environment = { 0 };
	int r = spec->allocation ? 0 : spec_environment(spec, script.len, &environment, err);
	if (r < 0)
		return r;

	AUTO(buf_free) struct buf context = { 0 };
	AUTO(freep) char *directory = spec_directory(spec);
	buf_add_field(&context, directory);
	for (size_t i = 0; i < ARRAY_SIZE(spec->streams); i++)
		buf_add_field(&context, spec->streams[i] ? spec->streams[i] : "");
	add_settings(spec, script.len, &context);
	while (*arguments)
		buf_add_field(&context, *arguments++);

	parts_add(out, script);
	parts_add(out, buf_span(&environment));
	parts_add(out, buf_span(&context));
	struct span parts[PART_COUNT];
	return launch_parts_split(buf_span(out), parts, err);
}
