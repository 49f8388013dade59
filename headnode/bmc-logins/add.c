#include "headnode/bmc-logins/bmc-logins.h"
#include "lib/text.h"

static int check_login_text(const char *what, const char *text, size_t most, struct err *err)
{
	AUTO(freep) char *printable = text_printable(text, strlen(text));
	if (!*text || strlen(text) > most || !streq(text, printable))
		return err_set(err, -EINVAL, "an IPMI %s is 1 to %zu bytes of printable text", what, most);
	return 0;
}

/* The node that the BMC belongs to, or NULL if its machine has not been seen yet. */
static int find_owner(const struct cluster *cluster, uint32_t address, const char *name,
		      struct node **ret_node, struct err *err)
{
	struct node *owner = node_by(cluster, BY_BMC, format_address(address).s);
	struct node *named = node_by(cluster, BY_NAME, name);
	VEC_EACH(node, &cluster->nodes)
		if (!owner && !named && (*node)->reported_bmc == address)
			owner = *node;
	if (owner && name && owner != named)
		return err_set(err, -EEXIST, "the BMC at %s belongs to %s", format_address(address).s,
			       owner->name);
	if (name && !named &&
	    (!host_label_valid(name, strlen(name)) || strcasecmp(name, "all") == 0 ||
	     config_find_partition(cluster->config, name) >= 0))
		return err_set(err, -EINVAL,
			       "'%s' cannot name a node: expected a host name that no partition has", name);
	*ret_node = owner ? owner : named;
	return 0;
}

int method_bmc_add(struct step *step, const struct request *request, struct err *err)
{
	struct cluster *cluster = step->cluster;
	const char *user = js_str_or_empty(request->header, "user"), *name = js_str(request->header, "name");
	const char *password = js_str_or_empty(request->header, "password");
	uint32_t address = 0;
	struct node *node = NULL;
	int r = parse_address(js_str_or_empty(request->header, "address"), &address, err);
	if (r >= 0 && (!address || node_by(cluster, BY_ADDRESS, format_address(address).s) ||
		       range_has(cluster->config->pool, address)))
		r = err_set(err, -EINVAL, "%s cannot be a BMC's address: it is a node's, or in the pool",
			    format_address(address).s);
	r = r < 0 ? r : check_login_text("user name", user, 16, err);
	r = r < 0 ? r : check_login_text("password", password, 20, err);
	r = r < 0 ? r : find_owner(cluster, address, name, &node, err);
	if (r < 0)
		return r;

	if (!node)
		node = node_new(step, name);
	struct bmc_login login = { .address = address };
	text_copy(login.user, sizeof(login.user), user);
	text_copy(login.password, sizeof(login.password), password);
	bmc_set_login(step, node, &login);
	node_note(step, node, "has the BMC at %s, user %s", format_address(address).s, user);
	return reply(step, request->ticket, js_pack("{s:s}", "node", node->name), NULL);
}
