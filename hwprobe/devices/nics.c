/* Ethernet ports with hardware behind them: no bridges, bonds, VLANs or veths. */
#include <linux/if_arp.h>
#include <linux/rtnetlink.h>
#include <netlink/msg.h>
#include <netlink/netlink.h>

#include "hwprobe/devices/devices.h"
#include "hwprobe/devices/lldp.h"
#include "hwprobe/devices/pcie.h"
#include "lib/text.h"

#define NET "sys/class/net"

DEFINE_CLEANUP(struct nl_sock *, nl_socket_free)

static void add_nic(const struct probe *probe, const char *name, const char *mac)
{
	int root_fd = probe->root_fd;
	if (!sysfs_exists(root_fd, NET "/%s/device", name))
		return;
	AUTO(freep) char *driver = sysfs_link_name(root_fd, NET "/%s/device/driver", name);
	/* The kernel gives neither of these for a port that is down. */
	int64_t carrier = sysfs_number(root_fd, NET "/%s/carrier", name);
	int64_t speed = sysfs_number(root_fd, NET "/%s/speed", name);
	json_t *nic = js_pack("{so ss? ss? so so}", "name", js_text(name), "mac", mac, "driver", driver,
			      "carrier", carrier < 0 ? json_null() : json_boolean(carrier), "speed_mbps",
			      positive_or_null(speed > INT32_MAX ? -1 : speed));
	pcie_describe(probe, NET, name, nic);
	json_object_set_new(nic, "lldp", lldp_neighbour(root_fd, name, probe->live));
	json_array_append_new(probe_key(probe, "nics"), nic);
}

static int on_link(struct nl_msg *message, void *probe)
{
	struct nla_policy policy[IFLA_MAX + 1] = { [IFLA_IFNAME] = { .type = NLA_STRING } };
	struct nlattr *attributes[IFLA_MAX + 1];
	struct nlmsghdr *header = nlmsg_hdr(message);
	const struct ifinfomsg *link = nlmsg_data(header);
	if (nlmsg_parse(header, sizeof(*link), attributes, IFLA_MAX, policy) < 0 ||
	    !attributes[IFLA_IFNAME] || link->ifi_type != ARPHRD_ETHER)
		return NL_SKIP;

	/* Bonding changes the current address, and a port whose address is random has no permanent one. */
	const struct nlattr *permanent = attributes[IFLA_PERM_ADDRESS];
	AUTO(freep)
	char *mac = permanent && nla_len(permanent) == MAC_BYTES ? format_mac(nla_data(permanent)) : NULL;
	add_nic(probe, nla_get_string(attributes[IFLA_IFNAME]), mac);
	return NL_OK;
}

/* libnl's link cache leaves out the permanent address, hence the plain messages. */
static int ask_kernel(struct probe *probe, struct err *err)
{
	AUTO(nl_socket_freep) struct nl_sock *sock = nl_socket_alloc();
	struct ifinfomsg request = { .ifi_family = AF_UNSPEC };
	int r = sock ? nl_connect(sock, NETLINK_ROUTE) : -NLE_NOMEM;
	if (r >= 0)
		r = nl_socket_modify_cb(sock, NL_CB_VALID, NL_CB_CUSTOM, on_link, probe);
	if (r >= 0)
		r = nl_send_simple(sock, RTM_GETLINK, NLM_F_DUMP, &request, sizeof(request));
	if (r >= 0)
		r = nl_recvmsgs_default(sock);
	return r < 0 ? err_set(err, -EIO, "cannot list the network links: %s", nl_geterror(r)) : 0;
}

static char *copied_mac(int root_fd, const char *name)
{
	char *before_bonding = sysfs_text(root_fd, NET "/%s/bonding_slave/perm_hwaddr", name);
	if (before_bonding || sysfs_number(root_fd, NET "/%s/addr_assign_type", name) > 0)
		return before_bonding;
	return sysfs_text(root_fd, NET "/%s/address", name);
}

static int read_copy(const struct probe *probe, struct err *err)
{
	AUTO(names_free) struct names names = { 0 };
	int r = sysfs_list(probe->root_fd, &names, err, NET);
	VEC_EACH(name, &names.list) {
		int64_t type = sysfs_number(probe->root_fd, NET "/%s/type", *name);
		if (type >= 0 && type != ARPHRD_ETHER)
			continue;
		AUTO(freep) char *mac = copied_mac(probe->root_fd, *name);
		add_nic(probe, *name, mac);
	}
	return r;
}

int probe_nics(struct probe *probe, struct err *err)
{
	return probe->live ? ask_kernel(probe, err) : read_copy(probe, err);
}
