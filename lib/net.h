/* net.h - IPv4 addresses, in host byte order, and MAC addresses. Nothing here looks up a name. */
#pragma once

#include <netinet/in.h>

#include "lib/err.h"

struct subnet {
	uint32_t base;
	int prefix;
};

struct address_range {
	uint32_t first, last;
};

struct address_text {
	char s[INET_ADDRSTRLEN];
};

#define MAC_TEXT_SIZE 18

int parse_address(const char *text, uint32_t *ret, struct err *err);
int parse_subnet(const char *text, struct subnet *ret, struct err *err);               /* "10.0.0.0/16" */
int parse_address_range(const char *text, struct address_range *ret, struct err *err); /* "FIRST-LAST" */

/* Takes colons or dashes in any case, and PXE's leading "01-". Gives lower case with colons. */
int parse_mac(const char *text, char ret[MAC_TEXT_SIZE], struct err *err);

struct address_text format_address(uint32_t address);
struct sockaddr_in socket_address(uint32_t address, uint16_t port);

enum tcp_reader {
	READER_PROMPT,    /* a daemon: data that it leaves untaken counts as death too */
	READER_MAY_PAUSE, /* a user's pipeline */
};

/* Makes the kernel send small writes at once, and notice a dead peer within about 40 seconds. */
void tcp_tune(int fd, enum tcp_reader reader);

static inline uint32_t prefix_mask(int prefix)
{
	return prefix ? ~(uint32_t)0 << (32 - prefix) : 0;
}

static inline bool subnet_has(struct subnet subnet, uint32_t address)
{
	return (address & prefix_mask(subnet.prefix)) == subnet.base;
}

static inline bool range_has(struct address_range range, uint32_t address)
{
	return range.first <= address && address <= range.last;
}

/* One label of a host name: letters, digits and inner hyphens, 63 at most. */
bool host_label_valid(const char *s, size_t len);
bool domain_valid(const char *s);
