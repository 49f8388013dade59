/* Commands that do something to each of many nodes, and report for each. */
#include "cli/admin/admin.h"
#include "lib/text.h"
#include "lib/units.h"

struct answers {
	json_t *by_node; /* a retry may report a node twice */
	int64_t start_ms;
};

static bool collect(void *context, const struct msg *msg)
{
	struct answers *answers = context;
	const char *node = js_str_or_empty(msg->header, "node"), *note = js_str(msg->header, "note");
	if (note)
		print_progress(stderr, answers->start_ms, js_int(msg->header, "time_ms"), node, note);
	else
		json_object_set(answers->by_node, node, msg->header);
	return false;
}

/* Returns the exit status. */
static int report(json_t *by_node, bool json)
{
	AUTO_JSON *outcomes = json_object();
	AUTO_JSON *failures = json_object();
	AUTO_JSON *list = json_array();
	const char *node;
	json_t *answer;
	json_object_foreach(by_node, node, answer) {
		const char *failure = js_str(answer, "failure"),
			   *outcome = failure ? NULL : js_str_or_empty(answer, "outcome");
		js_set_text(failure ? failures : outcomes, node, failure ? failure : outcome);
		json_array_append_new(list, js_pack("{s:s, s:s?, s:s?}", "node", node, "outcome", outcome,
						    "error", failure));
	}
	if (json)
		print_json(list);
	else
		print_grouped(stdout, outcomes);
	fflush(stdout);
	print_grouped(stderr, failures);
	return json_object_size(failures) > 0;
}

int operate_quietly(const char *method, json_t *fields, const struct invocation *in, json_t *by_node,
		    struct err *err)
{
	js_set_text(fields, "nodes", in->operands[0]);
	client_add_request_id(fields);
	struct answers answers = { by_node, clock_wall_ms() };
	return client_call((struct call){ msg_call(MSG_REQUEST, method, fields), .on_partial = collect,
					  .context = &answers },
			   NULL, err);
}

int operate(const char *method, json_t *fields, const struct invocation *in, struct err *err)
{
	js_set_bool(fields, "wait", in->options[OPT_WAIT]);
	js_set_bool(fields, "force", in->options[OPT_FORCE]);
	AUTO_JSON *by_node = json_object();
	int r = operate_quietly(method, fields, in, by_node, err);
	return r < 0 ? r : report(by_node, in->options[OPT_JSON]);
}

int verb_node_operate(const struct invocation *in, struct err *err)
{
	AUTO(freep) char *method = xasprintf("node.%s", in->verb);
	return operate(method, js_pack("{s:o}", "disk", js_text(in->options[OPT_DISK])), in, err);
}

int verb_node_hold(const struct invocation *in, struct err *err)
{
	return client_ask("node.hold",
			  js_pack("{s:o, s:o, s:b}", "nodes", js_text(in->operands[0]), "reason",
				  js_text(in->options[OPT_REASON]), "release", streq(in->verb, "release")),
			  NULL, err);
}
