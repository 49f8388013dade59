/* drover exec. With one node, output and exit status are the command's own; with more, lines are labelled. */
#include <sys/param.h>

#include "cli/admin/admin.h"
#include "lib/log.h"
#include "lib/text.h"

#define DEFAULT_TIMEOUT_S 600
#define STATUS_NOT_RUN 255

struct exec {
	json_t *results; /* NULL unless JSON was asked for */
	bool labelled;
	int worst;
};

static void print_output(FILE *to, const char *label, struct span text)
{
	while (label && text.len) {
		const char *end = memchr(text.data, '\n', text.len);
		size_t len = end ? (size_t)(end - text.data) : text.len;
		fprintf(to, "%s: ", label);
		fwrite(text.data, 1, len, to);
		fputc('\n', to);
		len += end != NULL;
		text = (struct span){ text.data + len, text.len - len };
	}
	if (text.len)
		fwrite(text.data, 1, text.len, to);
	fflush(to);
}

/* Output that is not UTF-8 loses its odd bytes, and keeps its lines. */
static json_t *as_json(struct span text)
{
	json_t *value = json_stringn(text.len ? text.data : "", text.len);
	if (value)
		return value;
	AUTO(freep) char *printable = text_printable(text.data, text.len);
	for (size_t i = 0; i < text.len; i++)
		if (text.data[i] == '\n' || text.data[i] == '\t')
			printable[i] = text.data[i];
	return json_string(printable);
}

static bool take_result(void *context, const struct msg *msg)
{
	struct exec *exec = context;
	const char *node = js_str_or_empty(msg->header, "node"), *failure = js_str(msg->header, "failure");
	struct span streams[2] = { { 0 } };
	parts_split(buf_span(&msg->payload), streams, ARRAY_SIZE(streams), NULL);
	int status = js_int(msg->header, "status");
	status = failure && !status ? STATUS_NOT_RUN : status;
	exec->worst = MAX(exec->worst, status);
	if (exec->results) {
		json_array_append_new(exec->results,
				      js_pack("{s:s, s:i, s:o, s:o, s:s?}", "node", node, "status", status,
					      "stdout", as_json(streams[0]), "stderr", as_json(streams[1]),
					      "error", failure));
		return false;
	}
	print_output(stdout, exec->labelled ? node : NULL, streams[0]);
	print_output(stderr, exec->labelled ? node : NULL, streams[1]);
	if (failure)
		log_line("%s: %s", node, failure);
	else if (status && exec->labelled)
		log_line("%s: exit status %d", node, status);
	return false;
}

int verb_exec(const struct invocation *in, struct err *err)
{
	int64_t timeout_s;
	AUTO_JSON *nodes = NULL;
	int r = option_timeout(in, DEFAULT_TIMEOUT_S, &timeout_s, err);
	r = r < 0 ? r : nodes_fetch(js_pack("{s:o}", "nodes", js_text(in->operands[0])), &nodes, err);
	if (r < 0)
		return r;

	/* The form of the output follows from what was typed, not from how many nodes a partition has today.
	 */
	bool one = json_array_size(nodes) == 1 &&
		   streq(js_str(json_array_get(nodes, 0), "name"), in->operands[0]);
	AUTO_JSON *results = in->options[OPT_JSON] ? json_array() : NULL;
	struct exec exec = { results, .labelled = !one };
	struct msg request = msg_call(
		MSG_REQUEST, "node.exec",
		js_pack("{s:o, s:I}", "nodes", js_text(in->operands[0]), "timeout_s", (json_int_t)timeout_s));
	for (char **word = in->operands + 1; *word; word++)
		buf_add_field(&request.payload, *word);
	r = client_call((struct call){ request, ASK_ONCE, take_result, .context = &exec }, NULL, err);
	if (r >= 0 && results)
		print_json(results);
	return r < 0 ? r : exec.worst;
}
