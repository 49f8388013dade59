/* Small commands for setting a cluster up. */
#include "cli/admin/admin.h"

int verb_cluster_pin(UNUSED const struct invocation *in, struct err *err)
{
	AUTO(msg_free) struct msg reply = { 0 };
	int r = client_ask("cluster.ping", NULL, &reply, err);
	if (r >= 0)
		puts(js_str_or_empty(reply.header, "pin"));
	return r;
}

int verb_config_reload(UNUSED const struct invocation *in, struct err *err)
{
	return client_ask("config.reload", NULL, NULL, err);
}
