/* An LLDP frame (IEEE 802.1AB) is a run of fields, each led by 7 bits of type and 9 bits of length. */
#include <arpa/inet.h>

#include "hwprobe/devices/lldp.h"
#include "hwprobe/probe.h"

enum field {
	END,
	CHASSIS_ID,
	PORT_ID,
	TIME_TO_LIVE,
	PORT_DESCRIPTION,
	SYSTEM_NAME,
	FIELD_COUNT
};

/* An id's first byte says what it is. In both fields, the code for a network address follows the MAC's. */
#define CHASSIS_IS_MAC 4
#define PORT_IS_MAC 3
#define FAMILY_IPV4 1
#define FAMILY_IPV6 2

static unsigned get_u16(const char *bytes)
{
	return (unsigned char)bytes[0] << 8 | (unsigned char)bytes[1];
}

static bool split(struct span rest, struct span fields[FIELD_COUNT])
{
	while (rest.len) {
		if (rest.len < 2)
			return false;
		size_t type = get_u16(rest.data) >> 9, len = get_u16(rest.data) & 0x1ff;
		if (type == END)
			break;
		if (len > rest.len - 2)
			return false;
		if (type < FIELD_COUNT)
			fields[type] = (struct span){ rest.data + 2, len };
		rest = (struct span){ rest.data + 2 + len, rest.len - 2 - len };
	}
	return fields[CHASSIS_ID].len >= 2 && fields[PORT_ID].len >= 2 && fields[TIME_TO_LIVE].len >= 2;
}

static char *field_text(struct span field)
{
	return field.len ? sysfs_clean(field.data, field.len) : NULL;
}

static char *address_text(struct span address)
{
	char text[INET6_ADDRSTRLEN];
	bool v4 = address.len == 1 + sizeof(struct in_addr) && address.data[0] == FAMILY_IPV4;
	bool v6 = address.len == 1 + sizeof(struct in6_addr) && address.data[0] == FAMILY_IPV6;
	if ((v4 || v6) && inet_ntop(v4 ? AF_INET : AF_INET6, address.data + 1, text, sizeof(text)))
		return xstrdup(text);
	return field_text(address);
}

static char *id_text(struct span field, int mac_code)
{
	struct span id = { field.data + 1, field.len - 1 };
	if (field.data[0] == mac_code && id.len == MAC_BYTES)
		return format_mac((const unsigned char *)id.data);
	return field.data[0] == mac_code + 1 ? address_text(id) : field_text(id);
}

json_t *lldp_parse(struct span frame)
{
	struct span fields[FIELD_COUNT] = { 0 };
	if (!split(frame, fields))
		return NULL;
	/* Names are what is printed on the switch, so they go before addresses. */
	AUTO(freep) char *name = field_text(fields[SYSTEM_NAME]);
	AUTO(freep)
	char *port = fields[PORT_ID].data[0] == PORT_IS_MAC ? field_text(fields[PORT_DESCRIPTION]) : NULL;
	if (!name)
		name = id_text(fields[CHASSIS_ID], CHASSIS_IS_MAC);
	if (!port)
		port = id_text(fields[PORT_ID], PORT_IS_MAC);
	if (!name || !port)
		return NULL;
	return js_pack("{ss ss si}", "switch", name, "port", port, "ttl_s",
		       (int)get_u16(fields[TIME_TO_LIVE].data));
}
