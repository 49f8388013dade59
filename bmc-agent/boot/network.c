#include "bmc-agent/boot/network.h"

#include <linux/if.h>

#include "lib/buf.h"
#include "lib/netlink.h"
#include "lib/text.h"

/* Within this file, errors are libnl's. */

static struct nl_addr *ipv4(uint32_t address, int prefix)
{
	address = htonl(address);
	struct nl_addr *result = nl_addr_build(AF_INET, &address, sizeof(address));
	if (!result)
		abort();
	nl_addr_set_prefixlen(result, prefix);
	return result;
}

/* Brings both links up, and returns the index of the one with @mac. */
static int raise_links(struct nl_sock *socket, const char *mac)
{
	AUTO(nl_cache_freep) struct nl_cache *links = NULL;
	AUTO(rtnl_link_putp) struct rtnl_link *up = rtnl_link_alloc();
	rtnl_link_set_flags(up, IFF_UP);
	int r = rtnl_link_alloc_cache(socket, AF_UNSPEC, &links), index = 0;
	for (struct nl_object *o = r < 0 ? NULL : nl_cache_get_first(links); o && r >= 0;
	     o = nl_cache_get_next(o)) {
		struct rtnl_link *link = (struct rtnl_link *)o;
		char text[128];
		bool wanted = !index && streq(nl_addr2str(rtnl_link_get_addr(link), text, sizeof(text)), mac);
		if (wanted)
			index = rtnl_link_get_ifindex(link);
		if (wanted || (rtnl_link_get_flags(link) & IFF_LOOPBACK))
			r = rtnl_link_change(socket, link, up, 0);
	}
	return r < 0 ? r : index ? index : -NLE_NODEV;
}

static int drop_other_addresses(struct nl_sock *socket, int index, const struct network *network)
{
	struct subnet subnet = { network->address & prefix_mask(network->prefix), network->prefix };
	AUTO(nl_cache_freep) struct nl_cache *addresses = NULL;
	int r = rtnl_addr_alloc_cache(socket, &addresses);
	for (struct nl_object *o = r < 0 ? NULL : nl_cache_get_first(addresses); o;
	     o = nl_cache_get_next(o)) {
		struct rtnl_addr *entry = (struct rtnl_addr *)o;
		if (rtnl_addr_get_ifindex(entry) != index || rtnl_addr_get_family(entry) != AF_INET)
			continue;
		uint32_t address = get_u32(nl_addr_get_binary_addr(rtnl_addr_get_local(entry)));
		if (address != network->address && subnet_has(subnet, address))
			rtnl_addr_delete(socket, entry, 0);
	}
	return r;
}

static int add_address(struct nl_sock *socket, int index, const struct network *network)
{
	AUTO(nl_addr_putp) struct nl_addr *local = ipv4(network->address, network->prefix);
	AUTO(nl_addr_putp)
	struct nl_addr *broadcast = ipv4(network->address | ~prefix_mask(network->prefix), 32);
	AUTO(rtnl_addr_putp) struct rtnl_addr *entry = rtnl_addr_alloc();
	rtnl_addr_set_ifindex(entry, index);
	rtnl_addr_set_local(entry, local);
	rtnl_addr_set_broadcast(entry, broadcast);
	return rtnl_addr_add(socket, entry, NLM_F_REPLACE);
}

/* A default route that the system has set by itself stays. */
static int add_default_route(struct nl_sock *socket, int index, uint32_t gateway)
{
	AUTO(nl_addr_putp) struct nl_addr *anywhere = ipv4(INADDR_ANY, 0);
	AUTO(nl_addr_putp) struct nl_addr *via = ipv4(gateway, 32);
	AUTO(rtnl_route_putp) struct rtnl_route *route = rtnl_route_alloc();
	struct rtnl_nexthop *hop = rtnl_route_nh_alloc();
	rtnl_route_nh_set_ifindex(hop, index);
	rtnl_route_nh_set_gateway(hop, via);
	rtnl_route_add_nexthop(route, hop);
	rtnl_route_set_dst(route, anywhere);
	int r = rtnl_route_add(socket, route, NLM_F_EXCL);
	return r == -NLE_EXIST ? 0 : r;
}

int network_apply(const struct network *network, struct err *err)
{
	AUTO(nl_socket_freep) struct nl_sock *socket = nl_socket_alloc();
	int r = socket ? nl_connect(socket, NETLINK_ROUTE) : -NLE_NOMEM;
	int index = r = r < 0 ? r : raise_links(socket, network->mac);
	if (r == -NLE_NODEV)
		return err_set(err, -ENODEV,
			       "no network interface has the MAC address %s; is its driver missing?",
			       network->mac);
	r = r < 0 ? r : drop_other_addresses(socket, index, network);
	r = r < 0 ? r : add_address(socket, index, network);
	if (r >= 0 && network->gateway)
		r = add_default_route(socket, index, network->gateway);
	if (r < 0)
		return err_set(err, -EIO, "cannot give the interface %s the address %s: %s", network->mac,
			       format_address(network->address).s, nl_geterror(r));
	return 0;
}
