/* Switches a node by the site's command, which gets powerman's arguments: --on, --off or --query, and NODE.
 */
#include "headnode/drivers/driver.h"
#include "headnode/host/program.h"
#include "lib/text.h"
#include "lib/units.h"

#define COMMAND_LIMIT_MS MINUTE_MS
#define COMMAND_SIZE sizeof(((struct bmc_errand *)NULL)->outlet_command)

/* Splits in place, at spaces outside quotes. Returns the count of words, or -1 if a quote is left open. */
static int split(char *command, const char **words)
{
	int count = 0;
	char quote = 0, *to = command;
	bool in_word = false;
	for (const char *from = command; *from; from++) {
		bool space = !quote && (*from == ' ' || *from == '\t');
		if (!space && !in_word)
			words[count++] = to;
		if (quote ? *from == quote : *from == '"' || *from == '\'')
			quote = quote ? 0 : *from;
		else if (!space || in_word)
			*to++ = space ? '\0' : *from;
		in_word = !space;
	}
	*to = '\0';
	return quote ? -1 : count;
}

static int run(struct bmc_errand *errand, const char *option, struct buf *ret_output)
{
	char command[COMMAND_SIZE];
	const char *argv[COMMAND_SIZE / 2 + 3] = { 0 };
	text_copy(command, sizeof(command), errand->outlet_command);
	int count = split(command, argv);
	if (count <= 0)
		return err_set(
			&errand->err, BMC_UNSUPPORTED,
			"expected outlet_command in [power] to name a program, and to close its quotes");
	argv[count] = option;
	argv[count + 1] = errand->node_name;
	AUTO(program_free) struct program program = { .argv = argv, .limit_ms = COMMAND_LIMIT_MS };
	int r = program_run(&program, &errand->err);
	/* A switch that has reported its failure is not waited for, but one that hung may yet happen. */
	if (r < 0)
		return err_prefix(&errand->err,
				  ret_output || r == -ETIMEDOUT ? BMC_UNREACHABLE : BMC_UNSUPPORTED,
				  "its outlet command failed");
	if (ret_output)
		buf_add(ret_output, buf_str(&program.output), program.output.len);
	return 0;
}

/* The state in "on", "NODE: on" or powerman's "on: NAMES". Others give "" or some other word. */
static const char *state_in(char *line, const char *node)
{
	char *colon = strchr(line, ':');
	if (!colon)
		return text_trim(line);
	*colon = '\0';
	const char *before = text_trim(line), *after = text_trim(colon + 1);
	return streq(before, node) ? after : *after ? before : "";
}

/* A node may have several outlets. "Off" lets its jobs run elsewhere, so it takes all of them. */
static int read_power(UNUSED void *session, struct bmc_errand *errand)
{
	AUTO(buf_free) struct buf output = { 0 };
	int r = run(errand, "--query", &output);
	if (r < 0)
		return r;
	AUTO(freep) char *start = text_printable(output.data, strnlen(output.data, 80));
	bool on = false, off = false, unknown = false, whole = output.len < PROGRAM_OUTPUT_MAX;
	whole &= strlen(output.data) == output.len;
	for (char *rest = output.data, *line; (line = strsep(&rest, "\n"));) {
		const char *state = state_in(line, errand->node_name);
		on |= strcasecmp(state, "on") == 0;
		off |= strcasecmp(state, "off") == 0;
		unknown |= strcasecmp(state, "unknown") == 0;
	}
	if (!on && unknown)
		return err_set(&errand->err, BMC_UNREACHABLE,
			       "its outlet command says that the state is unknown");
	if (!on && !(off && whole))
		return err_set(&errand->err, BMC_NONSENSE,
			       "expected its outlet command to print on or off, not '%s'", start);
	errand->power = on ? POWER_ON : POWER_OFF;
	return 0;
}

static int control(UNUSED void *session, struct bmc_errand *errand)
{
	if (errand->command != BMC_ON && errand->command != BMC_OFF)
		return err_set(&errand->err, BMC_UNSUPPORTED,
			       "it has only an outlet, which can be switched on, off, or off and on");
	return run(errand, errand->command == BMC_ON ? "--on" : "--off", NULL);
}

const struct driver outlet_driver = { .read_power = read_power, .control = control };
