#include "bmc-agent/bmc/set-up.h"

#include "lib/net.h"

static bool is_passing(uint8_t completion)
{
	return completion == IPMI_COMP_CODE_NODE_BUSY || completion == IPMI_COMP_CODE_COMMAND_TIMEOUT ||
	       completion == IPMI_COMP_CODE_BMC_INITIALIZATION_IN_PROGRESS;
}

int bmc_try(struct bmc_work *work, struct ipmi_message request, struct err *err)
{
	for (int waited_s = 0;; waited_s++) {
		int r = work->line->call(work->line->context, &request, &work->reply, err);
		if (r < 0)
			return r;
		if (!is_passing(work->reply.completion))
			return work->reply.completion;
		if (waited_s == BMC_PATIENCE_S)
			return err_set(
				err, -EBUSY,
				"the BMC stays busy or silent (code 0x%02x); unplug the machine for a minute",
				work->reply.completion);
		work->pause();
	}
}

int bmc_do(struct bmc_work *work, struct ipmi_message request, size_t need, const char *what, struct err *err)
{
	int r = bmc_try(work, request, err);
	if (r > 0)
		return err_set(
			err, -EIO,
			"the BMC refused to %s (code 0x%02x); see whether its settings forbid that in-band",
			what, r);
	if (r == 0 && work->reply.len < need)
		return err_set(err, -EPROTO, "the BMC gave too short an answer when asked to %s", what);
	return r;
}

void bmc_warn(struct bmc_work *work, const char *text)
{
	buf_printf(&work->warnings, "%s%s", work->warnings.len ? "; " : "", text);
}

static int find_channel(struct bmc_work *work, struct err *err)
{
	AUTO_JSON *lan = json_object();
	int r = bmc_try(work, (struct ipmi_message){ IPMI_NET_FN_APP_RQ, .command = IPMI_CMD_GET_DEVICE_ID },
			err);
	r = r < 0 ? r : bmc_read_lan(work->line, lan, err);
	work->channel = js_int(lan, "channel");
	return r < 0 || work->channel ? r : err_set(err, -ENODEV, "the BMC has no LAN channel");
}

/* The address comes last, since a BMC may be deaf for a while after that has changed. */
json_t *bmc_set_up(struct bmc_work *work, const json_t *order, const char *password)
{
	struct err err;
	uint32_t address = 0;
	int r = find_channel(work, &err);
	r = r < 0 ? r : bmc_make_user(work, js_str_or_empty(order, "user"), password, &err);
	r = r < 0 ? r : bmc_open_lan(work, &err);
	if (r >= 0 && bmc_open_console(work, &err) < 0)
		bmc_warn(work, err.text);
	r = r < 0 ? r : bmc_place(work, order, &address, &err);

	json_t *result =
		r < 0 ? js_pack("{s:o, s:b}", "failure", js_text(err.text), "refused", work->password_refused)
		      : js_pack("{s:s}", "address", format_address(address).s);
	if (work->warnings.len)
		js_set_text(result, "warning", work->warnings.data);
	buf_free(&work->warnings);
	return result;
}
