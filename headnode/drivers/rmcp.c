/* The layouts are those of IPMI 2.0, sections 13.6, 13.17, 13.18, 13.22 and 22.13. */
#include "headnode/drivers/rmcp.h"

#include <poll.h>
#include <sys/socket.h>

#include "headnode/bmc/bmc.h"
#include "lib/net.h"

#define RMCP_HEADER 0x06, 0x00, 0xff, 0x07
#define NO_SESSION 0, 0, 0, 0, 0, 0, 0, 0, 0
#define TO_BMC 0x20, 0x18, 0xc8, 0x81, 0
#define GET_CAPABILITIES 0x38, 0x8e, 0x02
#define OFFER_TRIES 3
#define OFFER_WAIT_MS 1000

/* RMCP+, outside any session. Its payload starts at PLUS_BYTES. */
#define PLUS_HEADER(type, len) RMCP_HEADER, 0x06, (type), 0, 0, 0, 0, 0, 0, 0, 0, (len), 0
#define PLUS_BYTES 16
#define ALGORITHM(kind, number) (kind), 0, 0, 8, (number), 0, 0, 0

enum {
	OPEN_REQUEST = 0x10,
	OPEN_RESPONSE = 0x11,
	RAKP_3 = 0x14,
	NO_RESOURCES = 0x01,
	NO_RESOURCES_NOW = 0x0b,
	OPERATOR = 3,
};

struct span rmcp_hello(void)
{
	static const uint8_t hello[] = { RMCP_HEADER, NO_SESSION,       9,
					 TO_BMC,      GET_CAPABILITIES, 0xb7 /* the checksum */ };
	return (struct span){ (const char *)hello, sizeof(hello) };
}

/* A refusal will do as well as the capabilities. */
bool rmcp_answers_hello(const uint8_t *packet, size_t len)
{
	return len >= 22 && packet[0] == 0x06 && packet[3] == 0x07 && packet[4] == 0 &&
	       packet[15] >> 2 == 0x07 && packet[19] == 0x38;
}

/* An error in the third message of the key exchange has the BMC drop the session that it had begun. */
static void withdraw(int fd, const uint8_t session_id[4])
{
	uint8_t packet[PLUS_BYTES + 28] = { PLUS_HEADER(RAKP_3, 28), 0, NO_RESOURCES };
	memcpy(packet + PLUS_BYTES + 4, session_id, 4);
	send(fd, packet, sizeof(packet), 0);
}

int rmcp_offer_suite(uint32_t address, uint32_t suite)
{
	AUTO(closep) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_in peer = socket_address(address, RMCP_PORT);
	if (fd < 0 || connect(fd, (struct sockaddr *)&peer, sizeof(peer)) < 0)
		return BMC_UNREACHABLE;
	const uint8_t offer[] = {
		PLUS_HEADER(OPEN_REQUEST, 32),
		0,
		OPERATOR,
		0,
		0,
		1,
		0,
		0,
		0,                                 /* our id for the session */
		ALGORITHM(0, suite == 17 ? 3 : 1), /* authentication, by SHA-256 or SHA-1 */
		ALGORITHM(1, suite == 17 ? 4 : 1), /* integrity, likewise */
		ALGORITHM(2, 1),                   /* AES */
	};
	int r = BMC_UNREACHABLE;
	for (int i = 0; i < OFFER_TRIES; i++) {
		uint8_t packet[128], *payload = packet + PLUS_BYTES;
		send(fd, offer, sizeof(offer), 0);
		poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, OFFER_WAIT_MS);
		ssize_t len = recv(fd, packet, sizeof(packet), 0);
		if (len < 0)
			continue;
		r = BMC_NONSENSE;
		if (len < PLUS_BYTES + 2 || packet[4] != 0x06 || packet[5] != OPEN_RESPONSE)
			continue;
		if (payload[1])
			return payload[1] == NO_RESOURCES || payload[1] == NO_RESOURCES_NOW ? BMC_BUSY
											    : BMC_NO_CIPHER;
		if (len >= PLUS_BYTES + 12) {
			withdraw(fd, payload + 8);
			return 0;
		}
	}
	return r;
}
