/* The password of the session's own user. */
#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"

#define ACCOUNTS_MAX 256

static int note_own(struct redfish *rf, json_t *account, UNUSED void *context)
{
	if (streq(js_str(account, "UserName"), rf->errand->login.user))
		str_replace(&rf->account, js_str(account, "@odata.id"));
	return rf->account != NULL;
}

static int find_account(struct redfish *rf)
{
	AUTO_JSON *service = NULL;
	int r = redfish_get(rf, redfish_link(rf->root, "AccountService"), &service);
	r = r < 0 ? r : redfish_each(rf, redfish_link(service, "Accounts"), ACCOUNTS_MAX, note_own, NULL);
	if (r >= 0 && !rf->account)
		return redfish_fail(rf, BMC_UNSUPPORTED, "shows no account of its own for user '%s'",
				    rf->errand->login.user);
	return r;
}

int redfish_set_password(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	int r = rf->account ? 0 : find_account(rf);
	if (r < 0)
		return r;
	AUTO(freep) char *account = xstrdup(rf->account);
	AUTO_JSON *body = json_pack("{s:s}", "Password", errand->login.next_password);
	if (!body)
		return redfish_fail(rf, BMC_BAD_PASSWORD, "takes only passwords in UTF-8");
	r = redfish_patch(rf, account, body);
	if (r == BMC_UNSUPPORTED && rf->reply.status == 400)
		return err_prefix(&errand->err, BMC_BAD_PASSWORD, "the new password breaks its rules");
	return r;
}
