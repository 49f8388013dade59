/* The IPMI driver's commands. The layouts are those of IPMI 2.0, chapters 20, 22, 28 and 31. */
#include "headnode/drivers/ipmi-login.h"
#include "lib/net.h"

#define CHASSIS IPMI_NET_FN_CHASSIS_RQ
#define APP IPMI_NET_FN_APP_RQ
#define STORAGE IPMI_NET_FN_STORAGE_RQ

#define SEL_RECORD_BYTES 16
#define SEL_TYPE_PROOF 0xe0
#define USER_ID_MAX 63
/* A BMC may cut a longer one without a word, and then neither password would work. */
#define PASSWORD_BYTES 16

static int read_power(void *session, struct bmc_errand *errand)
{
	struct ipmi_reply reply;
	int r = ipmi_ask(session, errand, CHASSIS, IPMI_BYTES(IPMI_CMD_GET_CHASSIS_STATUS), 1, &reply);
	if (r >= 0)
		errand->power = reply.data[0] & 1 ? POWER_ON : POWER_OFF;
	return r;
}

static int control(void *session, struct bmc_errand *errand)
{
	static const uint8_t codes[BMC_COMMANDS] = {
		[BMC_ON] = IPMI_CHASSIS_CONTROL_POWER_UP,
		[BMC_OFF] = IPMI_CHASSIS_CONTROL_POWER_DOWN,
		[BMC_SOFT_OFF] = IPMI_CHASSIS_CONTROL_INITIATE_SOFT_SHUTDOWN,
		[BMC_RESET] = IPMI_CHASSIS_CONTROL_HARD_RESET,
	};
	return ipmi_ask(session, errand, CHASSIS,
			IPMI_BYTES(IPMI_CMD_CHASSIS_CONTROL, codes[errand->command]), 0, NULL);
}

static bool is_supermicro(void *session, struct bmc_errand *errand)
{
	struct ipmi_reply reply;
	if (ipmi_ask(session, errand, APP, IPMI_BYTES(IPMI_CMD_GET_DEVICE_ID), 9, &reply) < 0)
		return false;
	uint32_t maker = reply.data[6] | reply.data[7] << 8 | (reply.data[8] & 0x0f) << 16;
	return maker == IPMI_IANA_ENTERPRISE_ID_SUPERMICRO ||
	       maker == IPMI_IANA_ENTERPRISE_ID_SUPERMICRO_WORKAROUND;
}

static int set_boot(void *session, struct bmc_errand *errand)
{
	enum {
		KEEP_PAST_TIMER = 0x08,
		VALID = 0x80,
		EFI = 0x20,
		SUPERMICRO_EFI_DISK = 0x24,
	};
	static const uint8_t devices[] = { [BMC_BOOT_NETWORK] = 0x04,
					   [BMC_BOOT_DISK] = 0x08,
					   [BMC_BOOT_CD] = 0x14,
					   [BMC_BOOT_SETUP] = 0x18 };
	uint8_t device = devices[errand->boot];
	if (errand->boot == BMC_BOOT_DISK && errand->uefi && is_supermicro(session, errand))
		device = SUPERMICRO_EFI_DISK;
	/* The choice would lapse after a minute without a start. Some BMCs refuse to stop that timer. */
	int r = ipmi_ask(session, errand, CHASSIS,
			 IPMI_BYTES(IPMI_CMD_SET_SYSTEM_BOOT_OPTIONS,
				    IPMI_SYSTEM_BOOT_OPTION_PARAMETER_BMC_BOOT_FLAG_VALID_BIT_CLEARING,
				    KEEP_PAST_TIMER),
			 0, NULL);
	if (r == BMC_UNREACHABLE)
		return r;
	return ipmi_ask(session, errand, CHASSIS,
			IPMI_BYTES(IPMI_CMD_SET_SYSTEM_BOOT_OPTIONS,
				   IPMI_SYSTEM_BOOT_OPTION_PARAMETER_BOOT_FLAGS,
				   VALID | (errand->uefi ? EFI : 0), device, 0, 0, 0),
			0, NULL);
}

static int identify(void *session, struct bmc_errand *errand)
{
	/* The last byte, "stay on", is optional, and a BMC without it refuses even a 0 there. */
	bool stays = errand->light_s < 0;
	uint8_t request[] = { IPMI_CMD_CHASSIS_IDENTIFY,
			      stays || errand->light_s > UINT8_MAX ? UINT8_MAX : errand->light_s, 1 };
	return ipmi_ask(session, errand, CHASSIS, request, stays ? 3 : 2, 0, NULL);
}

static int restart(void *session, struct bmc_errand *errand)
{
	int r = ipmi_ask(session, errand, APP, IPMI_BYTES(IPMI_CMD_COLD_RESET), 0, NULL);
	/* It need not answer first, and it did answer the login. */
	return r == BMC_UNREACHABLE ? 0 : r;
}

static int prove(void *session, struct bmc_errand *errand)
{
	/* The next record's id, then this record: its id, its type and its data. */
	struct ipmi_reply entry, ticket;
	int r = ipmi_ask(
		session, errand, STORAGE,
		IPMI_BYTES(IPMI_CMD_GET_SEL_ENTRY, 0, 0, errand->record & 0xff, errand->record >> 8, 0, 0xff),
		2 + SEL_RECORD_BYTES, &entry);
	if (r < 0 && r != BMC_UNSUPPORTED)
		return r;
	if (r < 0 || entry.data[4] != SEL_TYPE_PROOF ||
	    memcmp(entry.data + 5, errand->challenge, BMC_CHALLENGE_BYTES) != 0)
		return err_set(&errand->err, -EACCES,
			       "the event log of the BMC at %s does not hold the secret",
			       format_address(errand->login.address).s);

	/* Not every BMC can delete one record, and one left behind does no harm. */
	ipmi_ask(session, errand, STORAGE, IPMI_BYTES(IPMI_CMD_RESERVE_SEL), 2, &ticket);
	ipmi_ask(session, errand, STORAGE,
		 IPMI_BYTES(IPMI_CMD_DELETE_SEL_ENTRY, ticket.data[0], ticket.data[1], entry.data[2],
			    entry.data[3]),
		 0, NULL);
	return 0;
}

/* 1 if that slot has the login's user, 0 if not, or a failure. */
static int is_own_slot(void *session, struct bmc_errand *errand, uint8_t slot)
{
	struct ipmi_reply name;
	int r = ipmi_ask(session, errand, APP, IPMI_BYTES(IPMI_CMD_GET_USER_NAME_COMMAND, slot),
			 IPMI_MAX_USER_NAME_LENGTH, &name);
	if (r < 0)
		return r == BMC_UNSUPPORTED ? 0 : r;
	return strncmp((const char *)name.data, errand->login.user, IPMI_MAX_USER_NAME_LENGTH) == 0;
}

/* The session should know it, but another user's password is at stake, so the name decides. */
static int find_own_slot(void *session, struct bmc_errand *errand)
{
	struct ipmi_reply info;
	int r = ipmi_ask(session, errand, APP, IPMI_BYTES(IPMI_CMD_GET_SESSION_INFO, 0), 4, &info);
	uint8_t slot = r < 0 ? 0 : info.data[3] & USER_ID_MAX;
	r = slot ? is_own_slot(session, errand, slot) : 0;
	for (uint8_t next = 2; r == 0 && next <= USER_ID_MAX; next++) {
		slot = next;
		r = is_own_slot(session, errand, slot);
	}
	if (r == 0)
		return err_set(&errand->err, BMC_UNSUPPORTED, "the BMC at %s does not list user '%s'",
			       format_address(errand->login.address).s, errand->login.user);
	return r < 0 ? r : slot;
}

static int set_password(void *session, struct bmc_errand *errand)
{
	struct address_text address = format_address(errand->login.address);
	size_t len = strlen(errand->login.next_password);
	if (len > PASSWORD_BYTES)
		return err_set(&errand->err, BMC_BAD_PASSWORD,
			       "the BMC at %s might cut a password of more than %d bytes", address.s,
			       PASSWORD_BYTES);
	int slot = find_own_slot(session, errand);
	if (slot < 0)
		return slot == BMC_WRONG_LOGIN ? BMC_UNSUPPORTED : slot;
	uint8_t request[3 + PASSWORD_BYTES] = { IPMI_CMD_SET_USER_PASSWORD_COMMAND, slot,
						IPMI_PASSWORD_OPERATION_SET_PASSWORD };
	memcpy(request + 3, errand->login.next_password, len);
	struct ipmi_reply reply;
	int r = ipmi_ask(session, errand, APP, request, sizeof(request), 0, &reply);
	explicit_bzero(request, sizeof(request));
	if (r == BMC_UNSUPPORTED && reply.code != IPMI_COMP_CODE_INVALID_COMMAND)
		return err_set(&errand->err, BMC_BAD_PASSWORD,
			       "the BMC at %s refused the new password (code 0x%02x)", address.s, reply.code);
	/* Within a session, that means too little privilege. */
	return r == BMC_WRONG_LOGIN ? BMC_UNSUPPORTED : r;
}

/* It needs no probe: only a BMC answers the runner's knock. */
const struct driver ipmi_driver = {
	.open = ipmi_open,
	.close = ipmi_close,
	.read_power = read_power,
	.control = control,
	.set_boot = set_boot,
	.identify = identify,
	.restart = restart,
	.prove = prove,
	.set_password = set_password,
	.read_sensors = ipmi_read_sensors,
	.read_events = ipmi_read_events,
};
