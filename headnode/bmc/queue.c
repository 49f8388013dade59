#include "headnode/bmc/queue.h"

#include "headnode/jobs/engine.h"
#include "headnode/nodes/nodes.h"
#include "headnode/ops/operation.h"
#include "lib/text.h"
#include "lib/units.h"

#define POLL_INTERVAL_MS MINUTE_MS
/* Polls start only while fewer errands than this are out, so dead BMCs cannot crowd out an admin's. */
#define POLL_BUSY_MAX 16

void bmc_want(struct step *step, struct node *node, enum bmc_command command)
{
	node->bmc_wanted |= 1u << command;
	node_wake(step, node);
}

void bmc_cancel_power(struct node *node)
{
	node->bmc_wanted &= ~(1u << BMC_ON | 1u << BMC_OFF);
}

void bmc_dispatch(struct step *step, struct node *node)
{
	if (node->bmc_busy || !node->bmc_wanted)
		return;
	struct bmc_errand errand = {
		.node_id = node->id,
		.command = __builtin_ctz(node->bmc_wanted),
		.address = node->bmc_address,
		.boot = node->phase == PHASE_INSTALLING ? node->network_boot : BMC_BOOT_UNCHANGED,
	};
	text_copy(errand.user, sizeof(errand.user), node->bmc_user);
	text_copy(errand.password, sizeof(errand.password), node->bmc_password);
	if (errand.command == BMC_PROVE) {
		errand.record = node->proof->record;
		memcpy(errand.challenge, node->proof->caller.challenge, sizeof(errand.challenge));
	}
	node->bmc_wanted &= ~(1u << errand.command);
	node->bmc_busy = true;
	node->bmc_asked_ms = step->now_ms;
	node->bmc_asked_peer = node->peer;
	step_act(step, ACTION_BMC, 0, (struct msg){ 0 })->errand = errand;
}

static void learn_power(struct step *step, struct node *node, enum power_state power)
{
	if (power == POWER_UNKNOWN && node->peer)
		return;
	if (power != node->power && power != POWER_UNKNOWN)
		node_note(step, node, "power is %s", power_names[power]);
	node->power = power;
	if (power == POWER_OFF) {
		session_end(step, node, "it is powered off");
		step->cluster->engine->ops->node_off(step, node);
	}
}

void bmc_done(struct step *step, const struct bmc_errand *errand)
{
	struct node *node = node_by_id(step->cluster, errand->node_id);
	node->bmc_busy = false;
	node_wake(step, node);
	if (errand->command == BMC_PROVE) {
		enrol_proof_done(step, node, errand);
		return;
	}
	/* A reading from before the agent's hello must not requeue the jobs that have started since. */
	if (errand->command == BMC_STATUS && errand->power == POWER_OFF && node->peer &&
	    node->peer != node->bmc_asked_peer) {
		bmc_want(step, node, BMC_STATUS);
		return;
	}
	learn_power(step, node, errand->power);
	if (errand->command != BMC_STATUS) {
		operation_power_done(step, node, errand);
		return;
	}
	/* Whoever asked while this errand was out gets a newer answer. */
	if (node->bmc_wanted >> BMC_STATUS & 1)
		return;
	VEC_EACH(fanout, &node->status_waiters)
		fanout_finish(step, *fanout, node->name, errand->result < 0 ? errand->err.text : NULL,
			      js_pack("{s:s}", "outcome", power_names[errand->power]), NULL);
	VEC_FREE(&node->status_waiters);
}

void bmc_poll(struct step *step)
{
	size_t busy = 0;
	VEC_EACH(node, &step->cluster->nodes)
		busy += (*node)->bmc_busy;
	VEC_EACH(each, &step->cluster->nodes) {
		struct node *node = *each;
		bool due = step->now_ms - node->bmc_asked_ms >= POLL_INTERVAL_MS;
		if (busy < POLL_BUSY_MAX && due && node->bmc_address && !node->peer && !node->bmc_busy) {
			bmc_want(step, node, BMC_STATUS);
			busy++;
		}
	}
}

static void ask_status(struct step *step, struct node *node, struct fanout *fanout)
{
	if (node->bmc_address) {
		VEC_PUSH(&node->status_waiters, fanout);
		bmc_want(step, node, BMC_STATUS);
		return;
	}
	fanout_finish(step, fanout, node->name,
		      node->peer ? NULL : "it is not connected, and Drover has no login for its BMC",
		      js_pack("{s:s}", "outcome", power_names[node->power]), NULL);
}

int method_power_status(struct step *step, const struct request *request, struct err *err)
{
	return nodes_for_each(step, request, ask_status, err);
}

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
	r = r < 0 ? r : check_login_text("user name", user, BMC_USER_MAX, err);
	r = r < 0 ? r : check_login_text("password", password, BMC_PASSWORD_MAX, err);
	r = r < 0 ? r : find_owner(cluster, address, name, &node, err);
	if (r < 0)
		return r;

	if (!node)
		node = node_new(step, name);
	node_index(cluster, node, false);
	node->bmc_address = address;
	str_replace(&node->bmc_user, user);
	str_replace(&node->bmc_password, password);
	node_index(cluster, node, true);
	node_note(step, node, "has the BMC at %s, user %s", format_address(address).s, user);
	node_changed(step, node);
	return reply(step, request->ticket, js_pack("{s:s}", "node", node->name), NULL);
}
