/* The device for the next start. BMCs disagree on the request, so each form is tried and read back. */
#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"

#define TARGET "BootSourceOverrideTarget"
#define ENABLED "BootSourceOverrideEnabled"
#define MODE "BootSourceOverrideMode"

static const char *const targets[] = { [BMC_BOOT_UNCHANGED] = "None",
				       [BMC_BOOT_NETWORK] = "Pxe",
				       [BMC_BOOT_DISK] = "Hdd",
				       [BMC_BOOT_CD] = "Cd",
				       [BMC_BOOT_SETUP] = "BiosSetup" };

/* The first sends the mode only where it differs, since some BMCs start a BIOS job for it. */
static const uint32_t forms[] = { 0, REDFISH_BOOT_WITH_MODE, REDFISH_BOOT_CHANGES_ONLY };

static const char *const makers_that_want_the_mode[] = { "AMI", "American Megatrends", "ASRock",
							 "Supermicro" };

static size_t first_form(const struct redfish *rf, const json_t *system)
{
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		if (redfish_knows(rf, forms[i]))
			return i;
	for (size_t i = 0; i < ARRAY_SIZE(makers_that_want_the_mode); i++) {
		const char *maker = makers_that_want_the_mode[i];
		if (strncasecmp(js_str_or_empty(system, "Manufacturer"), maker, strlen(maker)) == 0 ||
		    redfish_is(rf->root, "Vendor", maker))
			return 1;
	}
	return 0;
}

/* The members of @wanted that @resource does not show. */
static json_t *changes(const json_t *resource, json_t *wanted)
{
	json_t *differing = json_object(), *value;
	const char *key;
	json_object_foreach(wanted, key, value)
		if (!redfish_is(json_object_get(resource, "Boot"), key, json_string_value(value)))
			json_object_set(differing, key, value);
	return differing;
}

/* Leaves in *@left what has not taken. */
static int send_boot(struct redfish *rf, const char *link, json_t *boot, json_t *wanted, json_t **left)
{
	AUTO_JSON *body = js_pack("{s:O}", "Boot", boot);
	AUTO_JSON *resource = NULL;
	int r = json_object_size(boot) ? redfish_patch(rf, link, body) : 0;
	r = r < 0 ? r : redfish_get(rf, link, &resource);
	json_decref(*left);
	*left = changes(resource, wanted);
	return r;
}

static int try_form(struct redfish *rf, const char *link, uint32_t form, json_t *wanted)
{
	AUTO_JSON *resource = NULL;
	int r = redfish_get(rf, link, &resource);
	if (r < 0)
		return r;
	AUTO_JSON *left = changes(resource, wanted);
	AUTO_JSON *boot = json_copy(form == REDFISH_BOOT_CHANGES_ONLY ? left : wanted);
	if (!form && !json_object_get(left, MODE))
		json_object_del(boot, MODE);
	r = send_boot(rf, link, boot, wanted, &left);
	/* A new device resets the mode on some. */
	if (r >= 0 && json_object_size(left) == 1 && json_object_get(left, MODE))
		r = send_boot(rf, link, left, wanted, &left);
	if (r >= 0 && json_object_size(left))
		return redfish_fail(rf, BMC_IGNORED,
				    "accepted the boot device, but nothing happened to its %s",
				    json_object_iter_key(json_object_iter(left)));
	return r;
}

int redfish_set_boot(void *session, struct bmc_errand *errand)
{
	struct redfish *rf = redfish_enter(session, errand);
	AUTO_JSON *system = NULL;
	int r = redfish_system(rf, &system);
	if (r < 0)
		return r;
	const json_t *boot = json_object_get(system, "Boot");
	const json_t *allowed = json_object_get(boot, TARGET "@Redfish.AllowableValues");
	const char *target = targets[errand->boot];
	if (errand->boot == BMC_BOOT_CD && !redfish_lists(allowed, target) && redfish_lists(allowed, "UsbCd"))
		target = "UsbCd";
	if (json_array_size(allowed) && !redfish_lists(allowed, target))
		return redfish_fail(rf, BMC_UNSUPPORTED, "does not offer the boot device %s", target);
	/* A node that is not known to use UEFI may never have been seen, so it keeps the mode that it has. */
	const char *mode = js_str(boot, MODE) && errand->uefi ? "UEFI" : js_str(boot, MODE);
	AUTO_JSON *wanted = js_pack("{s:s, s:s, s:s*}", TARGET, target, ENABLED, "Once", MODE, mode);

	const char *const links[] = { rf->system, redfish_link(json_object_get(system, "@Redfish.Settings"),
							       "SettingsObject") };
	size_t first = first_form(rf, system);
	int result = 0;
	struct err why = { 0 };
	for (size_t n = 0; n < 2 * ARRAY_SIZE(forms); n++) {
		bool settings = redfish_knows(rf, REDFISH_BOOT_SETTINGS) != (n >= ARRAY_SIZE(forms));
		uint32_t form = forms[(first + n) % ARRAY_SIZE(forms)];
		if (!links[settings])
			continue;
		r = try_form(rf, links[settings], form, wanted);
		if (r >= 0)
			redfish_learn(rf,
				      REDFISH_BOOT_WITH_MODE | REDFISH_BOOT_CHANGES_ONLY |
					      REDFISH_BOOT_SETTINGS,
				      form | (settings ? REDFISH_BOOT_SETTINGS : 0));
		if (r != BMC_UNSUPPORTED && r != BMC_IGNORED)
			return r;
		if (!result) {
			result = r;
			why = errand->err;
		}
	}
	errand->err = why;
	return result;
}
