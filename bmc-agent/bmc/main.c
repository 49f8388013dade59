#include <poll.h>

#include "bmc-agent/agent.h"
#include "bmc-agent/bmc/set-up.h"
#include "lib/file.h"
#include "lib/units.h"

#define PASSWORD_FD 3

static void pause_a_second(void)
{
	poll(NULL, 0, SECOND_MS);
}

int bmc_main(UNUSED int argc, char **argv)
{
	AUTO_JSON *order = json_loads(argv[1], 0, NULL);
	AUTO(buf_free) struct buf password = { 0 };
	AUTO(ipmi_line_close) struct ipmi_line line = { 0 };
	struct err err = { "the order has no password that a BMC would take" };
	bool ready = fd_read_all(PASSWORD_FD, BMC_TEXT_BYTES, &password) >= 0 && password.len &&
		     ipmi_line_open(&line, &err) >= 0;
	AUTO_JSON *result =
		ready ? bmc_set_up(&(struct bmc_work){ &line, .pause = pause_a_second }, order, password.data)
		      : js_pack("{s:o}", "failure", js_text(err.text));
	return json_dumpf(result, stdout, JSON_COMPACT) < 0;
}
