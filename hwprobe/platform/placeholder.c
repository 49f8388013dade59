/* What makers leave in firmware where a real value belongs. */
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
	"1234567890.",
	"Base Board Serial Number",
	"Chassis Serial Number",
	"Default string",
	"Empty",
	"N/A",
	"NO DIMM",
	"None",
	"Not Applicable",
	"Not Available",
	"Not Present",
	"Not Settable",
	"Not Specified",
	"System Serial Number",
	"To be filled by O.E.M.",
	"Undefined",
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

/* Firmware's sample text often names the field and numbers it: "SerNum03", "Dimm2_PartNum". */
static bool names_its_field(const char *text)
{
	static const char *const names[] = { "SerNum",     "SerialNum",    "PartNum",      "Part Num",
					     "Serial Num", "Manufacturer", "Product Name", "Asset Tag",
					     "AssetTag",   "O.E.M" };
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (strcasestr(text, names[i]))
			return true;
	return false;
}

void set_unless_placeholder(json_t *object, const char *key, const char *text)
{
	js_set_text(object, key, text && !id_is_placeholder(text) && !names_its_field(text) ? text : NULL);
}
