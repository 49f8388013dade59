/* Commands in an open IPMI session, and what their failures mean. */
#include "headnode/drivers/ipmi-login.h"
#include "lib/net.h"

int ipmi_start(struct err *err)
{
	return ipmi_rmcpplus_init() < 0 ? err_sys(err, "cannot start FreeIPMI") : 0;
}

int ipmi_explain(struct bmc_errand *errand, int errnum)
{
	struct address_text address = format_address(errand->login.address);
	struct err *err = &errand->err;
	switch (errnum) {
	case IPMI_ERR_CONNECTION_TIMEOUT:
	case IPMI_ERR_SESSION_TIMEOUT:
		return err_set(err, BMC_UNREACHABLE, "the BMC at %s does not answer", address.s);
	case IPMI_ERR_SYSTEM_ERROR:
	case IPMI_ERR_OUT_OF_MEMORY:
		return err_set(err, BMC_UNREACHABLE, "the BMC at %s cannot be reached: %s", address.s,
			       ipmi_ctx_strerror(errnum));
	case IPMI_ERR_BMC_BUSY:
	case IPMI_ERR_MESSAGE_TIMEOUT:
		return err_set(err, BMC_BUSY, "the BMC at %s is busy; try again later", address.s);
	case IPMI_ERR_PRIVILEGE_LEVEL_INSUFFICIENT:
		return err_set(err, BMC_WRONG_LOGIN,
			       "the BMC at %s does not let user '%s' do that; raise its privilege", address.s,
			       errand->login.user);
	case IPMI_ERR_COMMAND_INVALID_OR_UNSUPPORTED:
	case IPMI_ERR_BAD_COMPLETION_CODE:
		return err_set(err, BMC_UNSUPPORTED, "the BMC at %s refused the request", address.s);
	default:
		return err_set(err, BMC_NONSENSE, "the BMC at %s answers with nonsense", address.s);
	}
}

int ipmi_failure(const struct ipmi_session *session, struct bmc_errand *errand)
{
	return ipmi_explain(errand, ipmi_ctx_errnum(session->ctx));
}

static int refusal(struct bmc_errand *errand, uint8_t function, uint8_t command, uint8_t code)
{
	switch (code) {
	case IPMI_COMP_CODE_NODE_BUSY:
	case IPMI_COMP_CODE_COMMAND_TIMEOUT:
	case IPMI_COMP_CODE_OUT_OF_SPACE:
	case IPMI_COMP_CODE_SDR_REPOSITORY_IN_UPDATE_MODE:
	case IPMI_COMP_CODE_DEVICE_IN_FIRMWARE_UPDATE_MODE:
	case IPMI_COMP_CODE_BMC_INITIALIZATION_IN_PROGRESS:
		return ipmi_explain(errand, IPMI_ERR_BMC_BUSY);
	case IPMI_COMP_CODE_INSUFFICIENT_PRIVILEGE_LEVEL:
		return ipmi_explain(errand, IPMI_ERR_PRIVILEGE_LEVEL_INSUFFICIENT);
	default:
		return err_set(&errand->err, BMC_UNSUPPORTED, "the BMC at %s %s \"%s\" (code 0x%02x)",
			       format_address(errand->login.address).s,
			       code == IPMI_COMP_CODE_INVALID_COMMAND ? "lacks the command" : "refused",
			       ipmi_cmd_str(function, command), code);
	}
}

int ipmi_ask(struct ipmi_session *session, struct bmc_errand *errand, uint8_t function,
	     const uint8_t *request, size_t len, size_t need, struct ipmi_reply *ret_reply)
{
	struct ipmi_reply unwanted, *reply = ret_reply ? ret_reply : &unwanted;
	*reply = (struct ipmi_reply){ 0 };
	/* The command, the completion code and the data. */
	uint8_t answer[2 + sizeof(reply->data)];
	int got = ipmi_cmd_raw(session->ctx, IPMI_BMC_IPMB_LUN_BMC, function, request, len, answer,
			       sizeof(answer));
	if (got < 0)
		return ipmi_failure(session, errand);
	if (got < 2 || answer[0] != request[0])
		return ipmi_explain(errand, IPMI_ERR_IPMI_ERROR);
	reply->code = answer[1];
	reply->len = got - 2;
	memcpy(reply->data, answer + 2, reply->len);
	if (reply->code != IPMI_COMP_CODE_COMMAND_SUCCESS)
		return refusal(errand, function, request[0], reply->code);
	return reply->len < need ? ipmi_explain(errand, IPMI_ERR_IPMI_ERROR) : 0;
}
