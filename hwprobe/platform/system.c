/* Who made the machine and which one it is, from the kernel's reading of SMBIOS. */
#include <ctype.h>

#include "hwprobe/platform/platform.h"
#include "lib/text.h"

static const char *const placeholders[] = {
	"03000200-0400-0500-0006-000700080009",
	"00020003-0004-0005-0006-000700080009",
	"00112233-4455-6677-8899-aabbccddeeff",
	"33221100-5544-7766-8899-aabbccddeeff",
	"20202020-2020-2020-2020-202020202020",
	"0123456789",
	"0123456789ABCDEF",
	"123456789",
	"1234567890",
	"Default string",
	"Empty",
	"N/A",
	"None",
	"Not Applicable",
	"Not Available",
	"Not Present",
	"Not Settable",
	"Not Specified",
	"System Serial Number",
	"To be filled by O.E.M.",
	"Unknown",
};

static bool made_of(const char *s, const char *characters)
{
	return s[strspn(s, characters)] == '\0';
}

bool id_is_placeholder(const char *id)
{
	return made_of(id, "0-. ") || made_of(id, "fF-") || made_of(id, "xX?") ||
	       text_index(placeholders, ARRAY_SIZE(placeholders), id) >= 0;
}

static const char *firmware_mode(const struct probe *probe)
{
	if (sysfs_exists(probe->root_fd, "sys/firmware/efi"))
		return "uefi";
	/* Every PC has this folder. A copy without it may have left out the one above too. */
	return probe->live || sysfs_exists(probe->root_fd, "sys/firmware/memmap") ? "bios" : NULL;
}

int probe_system(struct probe *probe, UNUSED struct err *err)
{
	static const struct {
		const char *key, *file;
		bool is_id;
	} fields[] = {
		{ "vendor", "sys_vendor", false },
		{ "product", "product_name", false },
		{ "serial", "product_serial", true },
		{ "uuid", "product_uuid", true },
	};
	json_t *system = probe_key(probe, "system");
	for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
		AUTO(freep) char *text = sysfs_text(probe->root_fd, "sys/class/dmi/id/%s", fields[i].file);
		if (!text || (fields[i].is_id && id_is_placeholder(text)))
			continue;
		/* Kernels before 4.17 wrote it in upper case. */
		for (char *c = text; *c && streq(fields[i].key, "uuid"); c++)
			*c = (char)tolower((unsigned char)*c);
		js_set_text(system, fields[i].key, text);
	}
	js_set_text(system, "firmware", firmware_mode(probe));
	return 0;
}
