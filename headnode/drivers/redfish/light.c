/* The identify light, which has an old property and a new one, on the system or its chassis. */
#include <poll.h>

#include "headnode/drivers/redfish/redfish.h"

#define NEW "LocationIndicatorActive"
#define OLD "IndicatorLED"
#define READINGS_MAX 4

static int set_light(struct redfish *rf, const char *link, const char *key, json_t *value, bool on)
{
	AUTO_JSON *body = js_pack("{s:o}", key, value);
	AUTO_JSON *resource = NULL;
	int r = redfish_patch(rf, link, body);
	for (int i = 0; r >= 0 && i < READINGS_MAX; i++) {
		poll(NULL, 0, i * 300);
		r = redfish_get(rf, link, &resource);
		if (r >= 0 && on == (js_bool(resource, key) || redfish_is(resource, key, "Lit") ||
				     redfish_is(resource, key, "Blinking")))
			return 0;
	}
	return r < 0 ? r
		     : redfish_fail(rf, BMC_IGNORED,
				    "accepted the request, but nothing happened to its light");
}

static int switch_light(struct redfish *rf, const char *link, const json_t *resource, bool on)
{
	int r = BMC_UNSUPPORTED;
	if (json_is_boolean(json_object_get(resource, NEW)))
		r = set_light(rf, link, NEW, json_boolean(on), on);
	if (r == BMC_UNSUPPORTED && js_str(resource, OLD))
		r = set_light(rf, link, OLD, json_string(on ? "Blinking" : "Off"), on);
	if (r == BMC_UNSUPPORTED && js_str(resource, OLD) && on)
		r = set_light(rf, link, OLD, json_string("Lit"), on);
	return r;
}

int redfish_identify(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	if (errand->light_s > 0)
		return redfish_fail(
			rf, BMC_UNSUPPORTED,
			"speaks Redfish, which has no timer for the light: switch it on, and later off");
	AUTO_JSON *system = NULL;
	AUTO_JSON *chassis = NULL;
	int r = redfish_system(rf, &system);
	if (r < 0)
		return r;
	redfish_explain(rf, "has no identify light");
	r = switch_light(rf, rf->system, system, errand->light_s);
	if (r != BMC_UNSUPPORTED)
		return r;
	r = redfish_related(rf, system, "Chassis", "Chassis", &chassis);
	return r < 0 ? r : switch_light(rf, js_str(chassis, "@odata.id"), chassis, errand->light_s);
}
