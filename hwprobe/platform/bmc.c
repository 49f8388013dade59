#include "hwprobe/bmc.h"

#include <freeipmi/freeipmi.h>

#include "hwprobe/platform/ipmi.h"
#include "hwprobe/platform/platform.h"

#define LAST_CHANNEL 11
#define RECORD_TYPE_PROOF 0xe0
#define IPV4_BYTES 4

/* Returns 1 or 0, or a negative errno. A BMC refuses to describe a channel that it does not have. */
static int is_lan(const struct ipmi_line *line, uint8_t channel, struct err *err)
{
	struct ipmi_message reply, request = {
		.net_fn = IPMI_NET_FN_APP_RQ,
		.command = IPMI_CMD_GET_CHANNEL_INFO_COMMAND,
		.data = { channel },
		.len = 1,
	};
	int r = line->call(line->context, &request, &reply, err);
	if (r < 0)
		return r;
	/* The kernel's driver answers so for a BMC that is silent. */
	if (reply.completion == IPMI_COMP_CODE_COMMAND_TIMEOUT)
		return err_set(err, -ETIMEDOUT, "the BMC does not answer");
	return !reply.completion && reply.len >= 2 &&
	       (reply.data[1] & 0x7f) == IPMI_CHANNEL_MEDIUM_TYPE_LAN_802_3;
}

/* Returns 1 with @ret_value filled, 0 if the BMC does not say or says all zeros, or a negative errno. */
static int get_parameter(const struct ipmi_line *line, uint8_t channel, uint8_t parameter, uint8_t *ret_value,
			 size_t len, struct err *err)
{
	struct ipmi_message reply, request = {
		.net_fn = IPMI_NET_FN_TRANSPORT_RQ,
		.command = IPMI_CMD_GET_LAN_CONFIGURATION_PARAMETERS,
		.data = { channel, parameter },
		.len = 4,
	};
	int r = line->call(line->context, &request, &reply, err);
	if (r < 0)
		return r;
	if (reply.completion || reply.len < 1 + len)
		return 0;
	static const uint8_t zeros[MAC_BYTES];
	memcpy(ret_value, reply.data + 1, len); /* after the parameter's revision */
	return memcmp(ret_value, zeros, len) != 0;
}

static int read_channel(const struct ipmi_line *line, uint8_t channel, json_t *bmc, struct err *err)
{
	uint8_t ip[IPV4_BYTES], mac[MAC_BYTES];
	int has_ip = get_parameter(line, channel, IPMI_LAN_CONFIGURATION_PARAMETER_IP_ADDRESS, ip, sizeof(ip),
				   err);
	if (has_ip < 0)
		return has_ip;
	if (!has_ip && js_int(bmc, "channel"))
		return 0;
	int has_mac = get_parameter(line, channel, IPMI_LAN_CONFIGURATION_PARAMETER_MAC_ADDRESS, mac,
				    sizeof(mac), err);
	if (has_mac < 0)
		return has_mac;

	AUTO(freep) char *ip_text = has_ip ? xasprintf("%d.%d.%d.%d", ip[0], ip[1], ip[2], ip[3]) : NULL;
	AUTO(freep) char *mac_text = has_mac ? format_mac(mac) : NULL;
	js_set_int(bmc, "channel", channel);
	js_set_text(bmc, "address", ip_text);
	js_set_text(bmc, "mac", mac_text);
	return 0;
}

int bmc_read_lan(const struct ipmi_line *line, json_t *bmc, struct err *err)
{
	for (uint8_t channel = 1; channel <= LAST_CHANNEL && !js_str(bmc, "address"); channel++) {
		int r = is_lan(line, channel, err);
		if (r > 0)
			r = read_channel(line, channel, bmc, err);
		if (r < 0)
			return r;
	}
	return 0;
}

int probe_bmc(struct probe *probe, struct err *err)
{
	AUTO(ipmi_line_close) struct ipmi_line line = { 0 };
	int r = ipmi_line_open(&line, err);
	/* SMBIOS type 38 describes a BMC, so with one of those it is the driver that is missing. */
	if (r == -ENODEV && !sysfs_exists(probe->root_fd, "sys/firmware/dmi/entries/38-0"))
		return 0;
	json_t *bmc = js_pack("{sn sn sn}", "address", "mac", "channel");
	json_object_set_new(probe->report, "bmc", bmc);
	return r < 0 ? r : bmc_read_lan(&line, bmc, err);
}

int bmc_add_proof(const struct ipmi_line *line, const unsigned char secret[BMC_PROOF_BYTES],
		  uint16_t *ret_record_id, struct err *err)
{
	/* The first two bytes are the record's id, which the BMC chooses. */
	struct ipmi_message reply, request = {
		.net_fn = IPMI_NET_FN_STORAGE_RQ,
		.command = IPMI_CMD_ADD_SEL_ENTRY,
		.data = { 0, 0, RECORD_TYPE_PROOF },
		.len = 3 + BMC_PROOF_BYTES,
	};
	memcpy(request.data + 3, secret, BMC_PROOF_BYTES);
	int r = line->call(line->context, &request, &reply, err);
	if (r < 0)
		return r;
	if (reply.completion == IPMI_COMP_CODE_OUT_OF_SPACE)
		return err_set(err, -ENOSPC, "the BMC's event log is full; save it and clear it");
	if (reply.completion)
		return err_set(err, -EIO, "the BMC refused a new event log record, with code 0x%02x",
			       reply.completion);
	if (reply.len < 2)
		return err_set(err, -EBADMSG, "the BMC gave no id for the new event log record");
	*ret_record_id = reply.data[0] | reply.data[1] << 8;
	return 0;
}

int bmc_write_proof(const unsigned char secret[BMC_PROOF_BYTES], uint16_t *ret_record_id, struct err *err)
{
	AUTO(ipmi_line_close) struct ipmi_line line = { 0 };
	int r = ipmi_line_open(&line, err);
	return r < 0 ? r : bmc_add_proof(&line, secret, ret_record_id, err);
}
