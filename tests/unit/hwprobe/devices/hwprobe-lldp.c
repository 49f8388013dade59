#include <arpa/inet.h>
#include <net/ethernet.h>
#include <net/if.h>
#include <netpacket/packet.h>
#include <poll.h>
#include <sched.h>

#include "hwprobe/devices/lldp.h"
#include "lib/netlink.h"
#include "tests/unit/hwprobe/tree.h"

#include <netlink/route/link/veth.h>

#define CHASSIS "\002\007\004\002\000\000\000\000\001"
#define PORT "\004\005\005swp7"
#define TTL "\006\002\000\170"
#define FAREWELL "\006\002\000\000"
#define NAME "\012\005leaf1"
#define END "\000\000"
#define FRAME(bytes) ((struct span){ bytes, sizeof(bytes) - 1 })
#define PATIENCE_MS 5000

static void assert_heard(struct span frame, const char *expected)
{
	AUTO_JSON *heard = lldp_parse(frame);
	assert_non_null(heard);
	assert_json(heard, expected);
}

TEST(names_go_before_addresses)
{
	assert_heard(FRAME(CHASSIS PORT TTL "\376\002xx" NAME END "padding"),
		     "{'switch':'leaf1','port':'swp7','ttl_s':120}");
	assert_heard(FRAME(CHASSIS PORT TTL), "{'switch':'02:00:00:00:00:01','port':'swp7','ttl_s':120}");
	assert_heard(FRAME("\002\006\005\001\300\000\002\001"
			   "\004\007\003\002\000\000\000\000\002" TTL "\010\003ge1"),
		     "{'switch':'192.0.2.1','port':'ge1','ttl_s':120}");
}

TEST(odd_bytes_become_text)
{
	assert_heard(FRAME(CHASSIS PORT TTL "\012\004a\377\033b"),
		     "{'switch':'a??b','port':'swp7','ttl_s':120}");
}

TEST(a_cut_frame_is_dropped)
{
	struct span whole = FRAME(CHASSIS NAME PORT TTL);
	for (size_t len = 0; len < whole.len; len++) {
		AUTO(freep) char *copy = xmemdup(whole.data, len);
		assert_null(lldp_parse((struct span){ copy, len }));
	}
	assert_null(lldp_parse(FRAME(CHASSIS PORT TTL "\013\377x")));
}

static void bring_up(struct nl_sock *sock, const char *name)
{
	AUTO(rtnl_link_putp) struct rtnl_link *link = NULL;
	AUTO(rtnl_link_putp) struct rtnl_link *change = rtnl_link_alloc();
	rtnl_link_set_flags(change, IFF_UP);
	assert_int_equal(rtnl_link_get_kernel(sock, 0, name, &link), 0);
	assert_int_equal(rtnl_link_change(sock, link, change, 0), 0);
}

static void make_cable(void)
{
	AUTO(nl_socket_freep) struct nl_sock *sock = nl_socket_alloc();
	assert_int_equal(nl_connect(sock, NETLINK_ROUTE), 0);
	assert_int_equal(rtnl_link_veth_add(sock, "node", "switch", getpid()), 0);
	/* The end that comes up last can send at once. */
	bring_up(sock, "node");
	bring_up(sock, "switch");
}

/* Sends @frame from the switch's end, and says whether the listener saw a change. */
static bool announce(int listener, struct span frame)
{
	AUTO(closep) int fd = socket(AF_PACKET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct sockaddr_ll to = {
		.sll_family = AF_PACKET,
		.sll_protocol = htons(ETH_P_LLDP),
		.sll_ifindex = (int)if_nametoindex("switch"),
		.sll_halen = ETH_ALEN,
		.sll_addr = { 0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e },
	};
	assert_int_equal(sendto(fd, frame.data, frame.len, 0, (struct sockaddr *)&to, sizeof(to)), frame.len);
	assert_int_equal(poll(&(struct pollfd){ .fd = listener, .events = POLLIN }, 1, PATIENCE_MS), 1);
	AUTO(freep) char *folder = xasprintf("%s" LLDP_FOLDER, tree);
	return lldp_receive(listener, folder);
}

static void assert_neighbour(const char *port, const char *expected)
{
	AUTO_JSON *neighbour = js_pack("[o]", lldp_neighbour(tree_fd, port, true));
	assert_json(neighbour, expected);
}

TEST(the_listener_keeps_each_ports_neighbour_until_it_leaves)
{
	if (unshare(CLONE_NEWNET) < 0)
		skip();
	make_cable();
	AUTO(closep) int fd = lldp_listen(NULL);
	assert_true(fd >= 0);
	assert_false(lldp_receive(fd, tree));
	assert_true(announce(fd, FRAME(CHASSIS PORT TTL NAME END)));
	assert_false(announce(fd, FRAME(CHASSIS PORT TTL NAME END)));
	assert_false(announce(fd, FRAME(CHASSIS "\005\377")));
	assert_neighbour("node", "[{'switch':'leaf1','port':'swp7'}]");
	assert_neighbour("switch", "[null]");
	assert_true(announce(fd, FRAME(CHASSIS "\004\005\005swp8" TTL NAME END)));
	assert_true(announce(fd, FRAME(CHASSIS PORT FAREWELL END)));
	assert_neighbour("node", "[null]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(names_go_before_addresses),
		tree_test(odd_bytes_become_text),
		tree_test(a_cut_frame_is_dropped),
		tree_test(the_listener_keeps_each_ports_neighbour_until_it_leaves),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
