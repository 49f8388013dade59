/* A BMC's login, as part of its node's record. */
#include "headnode/bmc/queue.h"
#include "lib/text.h"

const char *const bmc_protocol_names[BMC_PROTOCOLS] = {
	[BMC_ANY] = "unknown", [BMC_IPMI] = "ipmi", [BMC_REDFISH] = "redfish", [BMC_OUTLET] = "outlet"
};

void bmc_set_login(struct step *step, struct node *node, const struct bmc_login *login)
{
	/* What an errand that is out brings back is of the old BMC, or of what was known of it. */
	node->bmc_replaced |= node->bmc_busy;
	node->bmc_refused_ms = 0;
	node_index(step->cluster, node, false);
	node->bmc = *login;
	node_index(step->cluster, node, true);
	node_changed(step, node);
}

void bmc_login_write(const struct bmc_login *login, json_t *record)
{
	if (!login->address)
		return;
	js_set_int(record, "bmc_address", login->address);
	js_set_text(record, "bmc_user", login->user);
	js_set_text(record, "bmc_password", login->password);
	js_set_text(record, "bmc_next_password", login->next_password);
	js_set_text(record, "bmc_protocol", bmc_protocol_names[login->traits.protocol]);
	js_set_int(record, "bmc_cipher_suite", login->traits.cipher_suite);
	js_set_int(record, "bmc_workarounds", login->traits.workarounds);
	js_set_text(record, "bmc_pin", login->traits.pin);
}

#define READ_TEXT(member, key) text_copy(member, sizeof(member), js_str_or_empty(record, key))

int bmc_login_read(const json_t *record, struct bmc_login *ret_login, struct err *err)
{
	int protocol =
		text_index(bmc_protocol_names, BMC_PROTOCOLS, js_str(record, "bmc_protocol") ?: "unknown");
	*ret_login = (struct bmc_login){ js_int(record, "bmc_address"),
					 .traits = { protocol < 0 ? BMC_ANY : protocol,
						     js_int(record, "bmc_cipher_suite"),
						     js_int(record, "bmc_workarounds") } };
	bool whole = READ_TEXT(ret_login->user, "bmc_user") &&
		     READ_TEXT(ret_login->password, "bmc_password") &&
		     READ_TEXT(ret_login->next_password, "bmc_next_password") &&
		     READ_TEXT(ret_login->traits.pin, "bmc_pin");
	if (!whole || (ret_login->address && (!*ret_login->user || !*ret_login->password)))
		return err_set(err, -EBADMSG, "its BMC has no login");
	return 0;
}
