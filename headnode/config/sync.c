/* [sync] and [unit NAME]: what a sync leaves alone, and what it restarts. */
#include <ctype.h>

#include "headnode/config/keys.h"
#include "lib/node-files.h"
#include "lib/text.h"

int parse_path_patterns(const char *value, void *member, struct err *err)
{
	json_t *list = *(json_t **)member = json_array();
	AUTO(freep) char *copy = xstrdup(value);
	for (char *rest = copy, *word; (word = strsep(&rest, ",; \t\"'"));) {
		AUTO(freep) char *path = NULL;
		if (*word && node_path_parse(word, &path, err) < 0)
			return -EINVAL;
		if (path)
			json_array_append_new(list, js_text(path));
	}
	return 0;
}

int unit_add(struct config *config, const char *name, const char *paths, struct err *err)
{
	bool good = isalnum((unsigned char)*name);
	for (const char *c = name; *c; c++)
		good &= isalnum((unsigned char)*c) || strchr("-_.@:\\", *c);
	if (!good)
		return err_set(err, -EINVAL, "expected one unit's name after [unit, not '%s'", name);
	if (text_list_has("drover-agent,drover-agent.service", name))
		return err_set(err, -EINVAL, "the agent runs the sync, and cannot be restarted by it");
	AUTO_JSON *list = NULL;
	int r = parse_path_patterns(paths, &list, err);
	if (!config->unit_paths)
		config->unit_paths = json_object();
	json_object_set(config->unit_paths, name, list);
	return r;
}
