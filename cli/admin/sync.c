/* drover node sync, and its recap. */
#include "cli/admin/admin.h"
#include "lib/text.h"

enum state {
	STATE_OK,
	STATE_CHANGED,
	STATE_FAILED,
	STATE_COUNT,
};

static enum state state_of(const json_t *answer)
{
	if (js_str(answer, "failure"))
		return STATE_FAILED;
	return text_after(js_str_or_empty(answer, "outcome"), "ok") ? STATE_OK : STATE_CHANGED;
}

/* The node wrote the paths, and its users may have chosen them. */
static void add_paths(const json_t *result, struct buf *text)
{
	const json_t *paths = json_object_get(result, "paths");
	size_t i;
	json_t *item;
	json_array_foreach(paths, i, item) {
		const char *change = js_str(item, "change"), *raw = js_str_or_empty(item, "path");
		AUTO(freep) char *path = text_printable(raw, strlen(raw));
		buf_printf(text, "\n  %c %s",
			   streq(change, "added")     ? '+'
			   : streq(change, "removed") ? '-'
						      : '~',
			   path);
	}
	uint64_t total = (uint64_t)js_int(result, "added") + (uint64_t)js_int(result, "changed") +
			 (uint64_t)js_int(result, "removed");
	if (total > json_array_size(paths))
		buf_printf(text, "\n  and %ju more", (uintmax_t)(total - json_array_size(paths)));
}

static void print_state(json_t *by_node, enum state state, bool with_paths)
{
	AUTO_JSON *texts = json_object();
	const char *node;
	json_t *answer;
	json_object_foreach(by_node, node, answer) {
		if (state_of(answer) != state)
			continue;
		AUTO(buf_free) struct buf text = { 0 };
		if (state == STATE_FAILED)
			buf_printf(&text, "failed: %s", js_str(answer, "failure"));
		else
			buf_add_str(&text, js_str_or_empty(answer, "outcome"));
		if (with_paths)
			add_paths(json_object_get(answer, "result"), &text);
		json_object_set_new(texts, node, json_string(buf_str(&text)));
	}
	fflush(stdout);
	print_grouped(state == STATE_FAILED ? stderr : stdout, texts);
}

static json_t *as_json(const char *node, const json_t *answer, const char *state)
{
	static const char *const keys[] = {
		"added", "changed", "removed", "bytes", "units", "notes", "paths"
	};
	const char *failure = js_str(answer, "failure");
	json_t *row = js_pack("{s:s, s:s, s:s?, s:s?, s:s?}", "node", node, "state", state, "outcome",
			      failure ? NULL : js_str(answer, "outcome"), "error", failure, "image",
			      js_str(answer, "image"));
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		json_object_set(row, keys[i],
				json_object_get(json_object_get(answer, "result"), keys[i]) ?: json_null());
	return row;
}

int verb_node_sync(const struct invocation *in, struct err *err)
{
	bool check = in->options[OPT_CHECK];
	const char *const names[STATE_COUNT] = { "ok", check ? "drifted" : "changed", "failed" };
	if (check && in->options[OPT_DRAIN])
		return err_set(err, -EINVAL, "--check changes nothing, and so has no use for --drain");
	AUTO_JSON *by_node = json_object();
	int r = operate_quietly("node.sync",
				js_pack("{s:b, s:b, s:b, s:b}", "check", check, "wait", true, "drain",
					in->options[OPT_DRAIN] != NULL, "force",
					in->options[OPT_FORCE] != NULL),
				in, by_node, err);
	if (r < 0)
		return r;

	size_t counts[STATE_COUNT] = { 0 };
	AUTO_JSON *list = json_array();
	const char *node;
	json_t *answer;
	json_object_foreach(by_node, node, answer) {
		counts[state_of(answer)]++;
		json_array_append_new(list, as_json(node, answer, names[state_of(answer)]));
	}
	if (in->options[OPT_JSON])
		print_json(list);
	for (enum state state = in->options[OPT_JSON] ? STATE_FAILED : STATE_OK; state < STATE_COUNT; state++)
		print_state(by_node, state, check && state == STATE_CHANGED);
	if (!in->options[OPT_JSON])
		printf("%zu ok, %zu %s, %zu failed\n", counts[STATE_OK], counts[STATE_CHANGED],
		       names[STATE_CHANGED], counts[STATE_FAILED]);
	return counts[STATE_FAILED] ? 1 : check && counts[STATE_CHANGED] ? 3 : 0;
}
