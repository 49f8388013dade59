#include "lib/net.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <netinet/tcp.h>

#include "lib/text.h"
#include "lib/units.h"

int parse_address(const char *text, uint32_t *ret, struct err *err)
{
	struct in_addr address;
	if (inet_pton(AF_INET, text, &address) != 1)
		return err_set(err, -EINVAL, "expected an IPv4 address such as 10.0.0.1, not '%s'", text);
	*ret = ntohl(address.s_addr);
	return 0;
}

int parse_subnet(const char *text, struct subnet *ret, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	char *rest = copy, *address = strsep(&rest, "/");
	uint32_t base = 0;
	int64_t prefix = 0;
	if (!rest || parse_address(text_trim(address), &base, NULL) < 0 ||
	    parse_int(rest, 8, 30, &prefix, NULL) < 0)
		return err_set(err, -EINVAL,
			       "expected a subnet such as 10.0.0.0/16 (from /8 to /30), not '%s'", text);
	*ret = (struct subnet){ base & prefix_mask(prefix), prefix };
	return 0;
}

int parse_address_range(const char *text, struct address_range *ret, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(text);
	char *rest = copy, *first = strsep(&rest, "-,");
	struct address_range range = { 0 };
	if (!rest || parse_address(text_trim(first), &range.first, NULL) < 0 ||
	    parse_address(text_trim(rest), &range.last, NULL) < 0 || range.first > range.last)
		return err_set(err, -EINVAL,
			       "expected a rising range such as 10.0.0.100-10.0.0.200, not '%s'", text);
	*ret = range;
	return 0;
}

int parse_mac(const char *text, char ret[MAC_TEXT_SIZE], struct err *err)
{
	const char *s = strlen(text) == MAC_TEXT_SIZE + 2 && text_after(text, "01-") ? text + 3 : text;
	char mac[MAC_TEXT_SIZE] = "";
	bool good = strlen(s) == MAC_TEXT_SIZE - 1;
	for (size_t i = 0; good && s[i]; i++) {
		good = i % 3 == 2 ? s[i] == ':' || s[i] == '-' : isxdigit((unsigned char)s[i]);
		mac[i] = i % 3 == 2 ? ':' : tolower((unsigned char)s[i]);
	}
	if (!good)
		return err_set(err, -EINVAL, "expected a MAC address such as 52:54:00:12:34:56, not '%s'",
			       text);
	memcpy(ret, mac, sizeof(mac));
	return 0;
}

struct address_text format_address(uint32_t address)
{
	struct address_text text;
	inet_ntop(AF_INET, &(struct in_addr){ htonl(address) }, text.s, sizeof(text.s));
	return text;
}

struct sockaddr_in socket_address(uint32_t address, uint16_t port)
{
	return (struct sockaddr_in){ .sin_family = AF_INET,
				     .sin_port = htons(port),
				     .sin_addr = { htonl(address) } };
}

void tcp_tune(int fd, enum tcp_reader reader)
{
	const struct {
		int level, name, value;
	} options[] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 20 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 5 },
		{ IPPROTO_TCP, TCP_KEEPCNT, 4 },
		{ IPPROTO_TCP, TCP_USER_TIMEOUT, reader == READER_PROMPT ? 40000 : 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		setsockopt(fd, options[i].level, options[i].name, &options[i].value, sizeof(int));
}

bool host_label_valid(const char *s, size_t len)
{
	if (!len || len > 63 || s[0] == '-' || s[len - 1] == '-')
		return false;
	for (size_t i = 0; i < len; i++)
		if (!isalnum((unsigned char)s[i]) && s[i] != '-')
			return false;
	return true;
}

bool domain_valid(const char *s)
{
	if (strlen(s) > 180)
		return false;
	for (;; s++) {
		size_t len = strcspn(s, ".");
		if (!host_label_valid(s, len))
			return false;
		s += len;
		if (!*s)
			return true;
	}
}
