/* Drover's own user. BMCs insist on the order: name, password, enable, privilege, messaging. */
#include "bmc-agent/bmc/set-up.h"
#include "lib/text.h"

#define FIRST_NAMED_SLOT 2
#define SLOT_MASK 0x3f
#define STATUS_ENABLED 1
#define ACCESS_CHANGE 0x80
#define ACCESS_LINK 0x20
#define ACCESS_MESSAGING 0x10

static struct ipmi_message with_text(struct ipmi_message request, const char *text)
{
	memcpy(request.data + request.len, text, strnlen(text, BMC_TEXT_BYTES));
	request.len += BMC_TEXT_BYTES;
	return request;
}

static int read_access(struct bmc_work *work, uint8_t slot, struct err *err)
{
	return bmc_do(work, BMC_REQUEST(APP, GET_USER_ACCESS_COMMAND, work->channel, slot), 4,
		      "list its users", err);
}

/* An unused slot reads as "", whichever way the BMC says so. */
static int read_name(struct bmc_work *work, uint8_t slot, char ret_name[BMC_TEXT_BYTES + 1], struct err *err)
{
	int r = bmc_do(work, BMC_REQUEST(APP, GET_USER_NAME_COMMAND, slot), BMC_TEXT_BYTES, "list its users",
		       err);
	*ret_name = '\0';
	if (r < 0)
		return work->reply.completion == IPMI_COMP_CODE_INVALID_DATA_FIELD_IN_REQUEST ? 0 : r;
	work->reply.data[BMC_TEXT_BYTES] = '\0';
	if (work->reply.data[0] != 0xff && !streq((char *)work->reply.data, "(Empty User)"))
		memcpy(ret_name, work->reply.data, BMC_TEXT_BYTES + 1);
	return 0;
}

/* Returns 1 if the user is there already, and 0 for a free slot. */
static int find_slot(struct bmc_work *work, const char *wanted, struct err *err)
{
	int r = read_access(work, 1, err);
	int slots = work->reply.data[0] & SLOT_MASK, fixed = work->reply.data[2] & SLOT_MASK;
	work->slot = 0;
	for (int slot = FIRST_NAMED_SLOT; r >= 0 && slot <= slots; slot++) {
		char name[BMC_TEXT_BYTES + 1];
		r = read_name(work, slot, name, err);
		if (r >= 0 && streq(name, wanted)) {
			work->slot = slot;
			return 1;
		}
		if (r < 0 || *name || work->slot || slot <= fixed)
			continue;
		/* Someone may log in without a name. Some BMCs say nothing of an unused slot. */
		if (read_access(work, slot, NULL) < 0 || work->reply.data[1] >> 6 != STATUS_ENABLED ||
		    !(work->reply.data[3] & ACCESS_MESSAGING))
			work->slot = slot;
	}
	if (r >= 0 && !work->slot)
		return err_set(err, -ENOSPC, "the BMC has no room for another user; delete one of its %d",
			       slots);
	return r;
}

static struct ipmi_message user_request(const struct bmc_work *work, uint8_t operation)
{
	return BMC_REQUEST(APP, SET_USER_PASSWORD_COMMAND, work->slot, operation);
}

/* By the standard these two take no password, but some BMCs want the room for one. */
static int switch_user(struct bmc_work *work, uint8_t operation, struct err *err)
{
	int r = bmc_try(work, user_request(work, operation), err);
	return r > 0 ? bmc_do(work, with_text(user_request(work, operation), ""), 0, "enable the user", err)
		     : r;
}

static int set_password(struct bmc_work *work, const char *password, struct err *err)
{
	int r = bmc_try(work, with_text(user_request(work, IPMI_PASSWORD_OPERATION_SET_PASSWORD), password),
			err);
	work->password_refused = r > 0;
	return r > 0 ? err_set(err, -EINVAL,
			       "the BMC refused the password (code 0x%02x); see its rules for them", r)
		     : r;
}

static int set_access(struct bmc_work *work, uint8_t bits, struct err *err)
{
	return bmc_do(work,
		      BMC_REQUEST(APP, SET_USER_ACCESS_COMMAND, bits | work->channel, work->slot,
				  IPMI_PRIVILEGE_LEVEL_ADMIN, 0),
		      0, "let the user in over LAN", err);
}

int bmc_make_user(struct bmc_work *work, const char *name, const char *password, struct err *err)
{
	int r = find_slot(work, name, err);
	if (r == 0) {
		/* Or a password that an earlier user left in the slot would work under the new name. */
		switch_user(work, IPMI_PASSWORD_OPERATION_DISABLE_USER, NULL);
		r = bmc_do(work, with_text(BMC_REQUEST(APP, SET_USER_NAME, work->slot), name), 0,
			   "add a user", err);
	}
	r = r < 0 ? r : set_password(work, password, err);
	r = r < 0 ? r : switch_user(work, IPMI_PASSWORD_OPERATION_ENABLE_USER, err);
	r = r < 0 ? r : set_access(work, 0, err);
	if (r < 0)
		return r;
	/* Some BMCs need link authentication for a login, and some do not have it. */
	r = set_access(work, ACCESS_CHANGE | ACCESS_LINK | ACCESS_MESSAGING, err);
	return r == -EIO ? set_access(work, ACCESS_CHANGE | ACCESS_MESSAGING, err) : r;
}
