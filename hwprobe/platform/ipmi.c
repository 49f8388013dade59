/* Uses FreeIPMI's OpenIPMI driver alone: its general interface would link in port I/O and name look-ups. */
#include "hwprobe/platform/ipmi.h"

#include <freeipmi/freeipmi.h>

DEFINE_CLEANUP(fiid_obj_t, fiid_obj_destroy)
DEFINE_CLEANUP(ipmi_openipmi_ctx_t, ipmi_openipmi_ctx_destroy)

/* The command, in a reply the completion code, and then the data. */
#define PACKET_BYTES (2 + sizeof((struct ipmi_message){ 0 }.data))

static fiid_template_t packet_template = {
	{ 8 * PACKET_BYTES, "bytes", FIID_FIELD_OPTIONAL | FIID_FIELD_LENGTH_VARIABLE },
	{ 0, "", 0 },
};

static int call(void *driver, const struct ipmi_message *request, struct ipmi_message *ret_reply,
		struct err *err)
{
	uint8_t packet[PACKET_BYTES] = { request->command };
	memcpy(packet + 1, request->data, request->len);
	AUTO(fiid_obj_destroyp) fiid_obj_t out = fiid_obj_create(packet_template);
	AUTO(fiid_obj_destroyp) fiid_obj_t in = fiid_obj_create(packet_template);
	if (!out || !in || fiid_obj_set_all(out, packet, 1 + request->len) < 0)
		return err_set(err, -ENOMEM, "cannot build an IPMI request");
	if (ipmi_openipmi_cmd(driver, IPMI_BMC_IPMB_LUN_BMC, request->net_fn, out, in) < 0)
		return err_set(err, -EIO, "the BMC does not answer: %s", ipmi_openipmi_ctx_errormsg(driver));

	int len = fiid_obj_get_all(in, packet, sizeof(packet));
	if (len < 2)
		return err_set(err, -EBADMSG, "the BMC's reply has no completion code");
	*ret_reply = (struct ipmi_message){ .command = packet[0], .completion = packet[1], .len = len - 2 };
	memcpy(ret_reply->data, packet + 2, ret_reply->len);
	return 0;
}

int ipmi_line_open(struct ipmi_line *ret_line, struct err *err)
{
	if (access(IPMI_DEVICE, F_OK) < 0 && errno == ENOENT)
		return err_set(err, -ENODEV,
			       "there is no " IPMI_DEVICE "; are ipmi_si and ipmi_devintf loaded?");
	AUTO(ipmi_openipmi_ctx_destroyp) ipmi_openipmi_ctx_t driver = ipmi_openipmi_ctx_create();
	if (!driver)
		return err_sys(err, "cannot start FreeIPMI");
	if (ipmi_openipmi_ctx_set_driver_device(driver, IPMI_DEVICE) < 0 ||
	    ipmi_openipmi_ctx_io_init(driver) < 0)
		return err_set(err, -EIO, "cannot open " IPMI_DEVICE ": %s",
			       ipmi_openipmi_ctx_errormsg(driver));
	*ret_line = (struct ipmi_line){ .call = call, .context = TAKE(driver) };
	return 0;
}

void ipmi_line_close(struct ipmi_line *line)
{
	if (line->context)
		ipmi_openipmi_ctx_destroy(TAKE(line->context));
}
