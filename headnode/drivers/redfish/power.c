/* The power of a system, the restart of its manager, and the driver's table. */
#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"

#define TOGGLE "PushPowerButton"

/* Each command's reset types, the best first. */
static const struct {
	const char *types[4], *lack;
	enum power_state goal;
} resets[] = {
	[BMC_ON] = { { "On", "ForceOn", TOGGLE }, "power the machine on", POWER_ON },
	[BMC_OFF] = { { "ForceOff" }, "cut the machine's power", POWER_OFF },
	[BMC_SOFT_OFF] = { { "GracefulShutdown", TOGGLE }, "shut the machine down", POWER_OFF },
	[BMC_RESET] = { { "ForceRestart", "PowerCycle" }, "reset the machine; see 'drover power cycle'" },
	[BMC_RESTART] = { { "GracefulRestart", "ForceRestart" }, "restart itself" },
};

static enum power_state power_of(const json_t *system)
{
	if (redfish_is(system, "PowerState", "On") || redfish_is(system, "PowerState", "Paused"))
		return POWER_ON;
	return redfish_is(system, "PowerState", "Off") ? POWER_OFF : POWER_UNKNOWN;
}

static int read_power(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	AUTO_JSON *system = NULL;
	int r = redfish_system(rf, &system);
	if (r < 0)
		return r;
	errand->power = power_of(system);
	if (errand->power == POWER_UNKNOWN && !json_is_null(json_object_get(system, "PowerState")) &&
	    !text_list_has_any_case("PoweringOn,PoweringOff,Reset,Unknown",
				    js_str(system, "PowerState") ?: "?"))
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense: the power state '%s'",
				    js_str_or_empty(system, "PowerState"));
	return 0;
}

/* NULL if the BMC does not say. */
static json_t *allowed_types(struct redfish *rf, const json_t *action)
{
	json_t *types = json_object_get(action, "ResetType@Redfish.AllowableValues"), *parameter;
	AUTO_JSON *info = NULL;
	size_t i;
	if (!json_array_size(types) && redfish_get(rf, js_str(action, "@Redfish.ActionInfo"), &info) >= 0)
		json_array_foreach(json_object_get(info, "Parameters"), i, parameter)
			if (redfish_is(parameter, "Name", "ResetType"))
				types = json_object_get(parameter, "AllowableValues");
	return json_array_size(types) ? json_incref(types) : NULL;
}

static int reset(struct redfish *rf, json_t *resource, const char *name, enum bmc_command command)
{
	const json_t *action = json_object_get(json_object_get(resource, "Actions"), name);
	const char *target = js_str(action, "target");
	AUTO_JSON *allowed = allowed_types(rf, action);
	AUTO_JSON *system = json_incref(resource);
	enum power_state goal = resets[command].goal;
	int r = redfish_fail(rf, BMC_UNSUPPORTED, "offers no way to %s", resets[command].lack);
	for (const char *const *type = resets[command].types; target && *type; type++) {
		if (allowed && !redfish_lists(allowed, *type))
			continue;
		if (streq(*type, TOGGLE) && power_of(system) == goal)
			return 0;
		if (streq(*type, TOGGLE) && power_of(system) == POWER_UNKNOWN)
			return redfish_fail(rf, BMC_BUSY, "is busy: the machine's power is changing");
		AUTO_JSON *body = js_pack("{s:s}", "ResetType", *type);
		r = redfish_post(rf, target, body);
		/* A BMC that restarts finishes no task, and perhaps not even its answer. */
		if (command == BMC_RESTART && (r >= 0 || rf->reply.hung_up))
			return 0;
		r = r < 0 ? r : redfish_await(rf);
		if (r != BMC_UNSUPPORTED && r != BMC_BUSY)
			return r;
		bool try_another = r == BMC_UNSUPPORTED && rf->reply.status == 400;
		/* Many refuse to switch a machine that is there already. */
		int read = goal ? redfish_system(rf, &system) : 0;
		if (read < 0 || (goal && power_of(system) == goal))
			return read;
		if (!try_another)
			break;
	}
	return r;
}

static int control(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	AUTO_JSON *system = NULL;
	int r = redfish_system(rf, &system);
	return r < 0 ? r : reset(rf, system, "#ComputerSystem.Reset", errand->command);
}

static int restart(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	AUTO_JSON *system = NULL;
	AUTO_JSON *manager = NULL;
	int r = redfish_system(rf, &system);
	/* A BMC that has lost sight of its system is one that needs a restart. */
	if (r >= 0 || rf->reply.status)
		r = redfish_related(rf, system, "ManagedBy", "Managers", &manager);
	return r < 0 ? r : reset(rf, manager, "#Manager.Reset", BMC_RESTART);
}

/* It cannot prove, since Redfish does not show the bytes of an event log record. */
const struct driver redfish_driver = {
	.probe = redfish_probe,
	.open = redfish_open,
	.close = redfish_close,
	.read_power = read_power,
	.control = control,
	.set_boot = redfish_set_boot,
	.identify = redfish_identify,
	.restart = restart,
	.set_password = redfish_set_password,
	.read_sensors = redfish_read_sensors,
	.read_events = redfish_read_events,
};
