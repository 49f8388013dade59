/* IPMI 2.0 over LAN, through FreeIPMI. Every call blocks, so this runs on worker threads. */
#include <freeipmi/freeipmi.h>
#include <time.h>

#include "headnode/drivers/driver.h"
#include "lib/net.h"
#include "lib/units.h"

#define SESSION_TIMEOUT_MS 8000
#define RETRANSMIT_MS 500
#define CONFIRM_LIMIT_MS MINUTE_MS
#define CONFIRM_POLL_MS 250
#define REPLY_MAX 64

#define SEL_RECORD_BYTES 16
#define SEL_TYPE_PROOF 0xe0

DEFINE_CLEANUP(ipmi_ctx_t, ipmi_ctx_destroy)

int ipmi_start(struct err *err)
{
	return ipmi_rmcpplus_init() < 0 ? err_sys(err, "cannot start FreeIPMI") : 0;
}

static int fail(ipmi_ctx_t ipmi, struct bmc_errand *errand)
{
	struct address_text address = format_address(errand->login.address);
	switch (ipmi_ctx_errnum(ipmi)) {
	case IPMI_ERR_CONNECTION_TIMEOUT:
	case IPMI_ERR_SESSION_TIMEOUT:
	case IPMI_ERR_MESSAGE_TIMEOUT:
		return err_set(&errand->err, -ETIMEDOUT, "the BMC at %s does not answer", address.s);
	case IPMI_ERR_USERNAME_INVALID:
	case IPMI_ERR_PASSWORD_INVALID:
	case IPMI_ERR_PASSWORD_VERIFICATION_TIMEOUT:
		return err_set(&errand->err, -EACCES, "the BMC at %s refused user '%s' (%s); check the login",
			       address.s, errand->login.user, ipmi_ctx_errormsg(ipmi));
	default:
		return err_set(&errand->err, -EIO, "the BMC at %s: %s", address.s, ipmi_ctx_errormsg(ipmi));
	}
}

static int log_in(ipmi_ctx_t ipmi, struct bmc_errand *errand)
{
	/* Suite 3 has been on nearly every BMC; some newer ones take only 17. */
	static const uint8_t suites[] = { 3, 17 };
	int r = 0;
	for (size_t i = 0; i < ARRAY_SIZE(suites); i++) {
		/* Many BMCs need the workaround, and without it they seem to refuse the password. */
		if (ipmi_ctx_open_outofband_2_0(ipmi, format_address(errand->login.address).s,
						errand->login.user, errand->login.password, NULL, 0,
						IPMI_PRIVILEGE_LEVEL_OPERATOR, suites[i], SESSION_TIMEOUT_MS,
						RETRANSMIT_MS,
						IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_OPEN_SESSION_PRIVILEGE,
						IPMI_FLAGS_DEFAULT) == 0)
			return 0;
		r = fail(ipmi, errand);
		if (r != -EIO)
			break;
	}
	return r;
}

/* @request starts with the command. @ret_data gets the @need bytes that follow the completion code. */
static int ask(ipmi_ctx_t ipmi, struct bmc_errand *errand, uint8_t function, const uint8_t *request,
	       size_t len, uint8_t *ret_data, size_t need)
{
	uint8_t answer[REPLY_MAX] = { 0 };
	int got = ipmi_cmd_raw(ipmi, IPMI_BMC_IPMB_LUN_BMC, function, request, len, answer, sizeof(answer));
	if (got < 0)
		return fail(ipmi, errand);
	if (got < 2 + (int)need || answer[1] != IPMI_COMP_CODE_COMMAND_SUCCESS)
		return err_set(&errand->err, -EPROTO,
			       "the BMC at %s refused command 0x%02x (code 0x%02x, %d bytes)",
			       format_address(errand->login.address).s, request[0], answer[1], got);
	if (need)
		memcpy(ret_data, answer + 2, need);
	return 0;
}

#define BYTES(...) (const uint8_t[]){ __VA_ARGS__ }, sizeof((const uint8_t[]){ __VA_ARGS__ })

static int read_power(ipmi_ctx_t ipmi, struct bmc_errand *errand)
{
	uint8_t status = 0;
	int r = ask(ipmi, errand, IPMI_NET_FN_CHASSIS_RQ, BYTES(IPMI_CMD_GET_CHASSIS_STATUS), &status, 1);
	errand->power = r < 0 ? POWER_UNKNOWN : status & 1 ? POWER_ON : POWER_OFF;
	return r;
}

/* A BMC that refuses leaves the firmware's own boot order, which should have the network first anyway. */
static void boot_from_network_once(ipmi_ctx_t ipmi, struct bmc_errand *errand)
{
	enum {
		VALID = 0x80,
		EFI = 0x20,
		PXE = 0x04
	};
	uint8_t flags = VALID | (errand->uefi ? EFI : 0);
	ask(ipmi, errand, IPMI_NET_FN_CHASSIS_RQ,
	    BYTES(IPMI_CMD_SET_SYSTEM_BOOT_OPTIONS, IPMI_SYSTEM_BOOT_OPTION_PARAMETER_BOOT_FLAGS, flags, PXE,
		  0, 0, 0),
	    NULL, 0);
}

/* Read, act, confirm: "off" while off can be an error, and a BMC may accept a request and do nothing. */
static int switch_power(ipmi_ctx_t ipmi, struct bmc_errand *errand, enum power_state wanted)
{
	int r = read_power(ipmi, errand);
	if (r < 0 || errand->power == wanted)
		return r;
	if (wanted == POWER_ON && errand->boot != BMC_BOOT_UNCHANGED)
		boot_from_network_once(ipmi, errand);
	uint8_t control =
		wanted == POWER_ON ? IPMI_CHASSIS_CONTROL_POWER_UP : IPMI_CHASSIS_CONTROL_POWER_DOWN;
	errand->power = POWER_UNKNOWN;
	r = ask(ipmi, errand, IPMI_NET_FN_CHASSIS_RQ, BYTES(IPMI_CMD_CHASSIS_CONTROL, control), NULL, 0);

	for (int64_t deadline = clock_monotonic_ms() + CONFIRM_LIMIT_MS;
	     r >= 0 && clock_monotonic_ms() < deadline;) {
		r = read_power(ipmi, errand);
		if (errand->power == wanted)
			return 0;
		nanosleep(&(struct timespec){ .tv_nsec = CONFIRM_POLL_MS * 1000000 }, NULL);
	}
	if (r < 0)
		return r;
	return err_set(&errand->err, -EIO, "the BMC at %s accepted the request, but the power did not change",
		       format_address(errand->login.address).s);
}

static int check_proof(ipmi_ctx_t ipmi, struct bmc_errand *errand)
{
	/* The next record's id, then this record: its id, its type and its data. */
	uint8_t entry[2 + SEL_RECORD_BYTES], low = errand->record & 0xff, high = errand->record >> 8;
	int r = ask(ipmi, errand, IPMI_NET_FN_STORAGE_RQ,
		    BYTES(IPMI_CMD_GET_SEL_ENTRY, 0, 0, low, high, 0, 0xff), entry, sizeof(entry));
	if (r < 0)
		return r;
	if (entry[4] != SEL_TYPE_PROOF || memcmp(entry + 5, errand->challenge, BMC_CHALLENGE_BYTES) != 0)
		return err_set(&errand->err, -EACCES,
			       "the event log of the BMC at %s does not hold the secret",
			       format_address(errand->login.address).s);

	/* Not every BMC can delete one record, and one left behind does no harm. */
	uint8_t ticket[2] = { 0 };
	ask(ipmi, errand, IPMI_NET_FN_STORAGE_RQ, BYTES(IPMI_CMD_RESERVE_SEL), ticket, sizeof(ticket));
	ask(ipmi, errand, IPMI_NET_FN_STORAGE_RQ,
	    BYTES(IPMI_CMD_DELETE_SEL_ENTRY, ticket[0], ticket[1], entry[2], entry[3]), NULL, 0);
	return 0;
}

static int run(struct bmc_errand *errand)
{
	AUTO(ipmi_ctx_destroyp) ipmi_ctx_t ipmi = ipmi_ctx_create();
	if (!ipmi)
		return err_sys(&errand->err, "cannot start an IPMI session");
	int r = log_in(ipmi, errand);
	if (r < 0)
		return r;
	if (errand->command == BMC_PROVE)
		r = check_proof(ipmi, errand);
	else if (errand->command == BMC_STATUS)
		r = read_power(ipmi, errand);
	else if (errand->command > BMC_OFF)
		r = err_set(&errand->err, BMC_UNSUPPORTED, "this cannot be asked of a BMC over IPMI");
	else
		r = switch_power(ipmi, errand, errand->command == BMC_ON ? POWER_ON : POWER_OFF);
	ipmi_ctx_close(ipmi);
	return r;
}

void ipmi_run(struct bmc_errand *errand)
{
	errand->result = run(errand);
}
