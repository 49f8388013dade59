#include "tests/unit/hwprobe/devices/devices.h"

#define RDMA "sys/class/infiniband"
#define NET "sys/class/net"
#define TO_DEVICES "../../../bus/pci/devices"

static const json_t *first(const json_t *report, const char *list)
{
	return json_array_get(json_object_get(report, list), 0);
}

TEST(ports_have_state_rate_guid_and_errors)
{
	put(RDMA "/mlx4_0/ports/1", "state", "4: ACTIVE");
	put(RDMA "/mlx4_0/ports/1", "rate", "56 Gb/sec (4X FDR)");
	put(RDMA "/mlx4_0/ports/1", "link_layer", "InfiniBand");
	put(RDMA "/mlx4_0/ports/1", "gids/0", "fe80:0000:0000:0000:0002:c903:0001:0203");
	put(RDMA "/mlx4_0/ports/1", "counters/symbol_error", "12");
	put(RDMA "/mlx4_0/ports/1", "counters/link_downed", "N/A (no PMA)");
	put(RDMA "/mlx4_0/ports/2", "state", "1: DOWN");
	put(RDMA "/mlx4_0/ports/2", "rate", "2.5 Gb/sec (1X SDR)");
	put(RDMA "/mlx4_0/ports/2", "link_layer", "Ethernet");
	put(RDMA "/mlx4_0/ports/2", "gids/0", "0000:0000:0000:0000:0000:0000:0000:0000");
	put_link(RDMA, "gone0", "../../devices/gone0");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "infiniband", "name", "['mlx4_0']");
	const json_t *adapter = first(report, "infiniband");
	assert_column(adapter, "ports", "state", "['active','down']");
	assert_column(adapter, "ports", "rate_gbps", "[56,2.5]");
	assert_column(adapter, "ports", "link_layer", "['infiniband','ethernet']");
	assert_column(adapter, "ports", "guid", "['0002:c903:0001:0203',null]");
	const json_t *errors = json_object_get(first(adapter, "ports"), "errors");
	assert_int_equal(js_int(errors, "symbol_error"), 12);
	assert_true(json_is_null(json_object_get(errors, "link_downed")));
}

TEST(an_adapter_is_listed_once_with_or_without_a_driver)
{
	put_device("0000:1a:00.0", "0x028000", "0x15b3", "0x1003", NULL);
	put_device("0000:3e:00.0", "0x020700", "0x15b3", "0x101b", "mlx5_core");
	put_pcie(DEVICES "/0000:3e:00.0", "8", "16.0 GT/s PCIe");
	put(RDMA "/mlx5_0/ports/1", "state", "2: INIT");
	put_link(RDMA "/mlx5_0", "device", TO_DEVICES "/0000:3e:00.0");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "infiniband", "name", "['mlx5_0',null]");
	assert_column(report, "infiniband", "pci_id", "['15b3:101b','15b3:1003']");
	assert_column(report, "infiniband", "pcie_width", "[8,null]");
}

TEST(a_copy_without_links_does_not_double_its_adapters)
{
	put_device("0000:3e:00.0", "0x020700", "0x15b3", "0x101b", NULL);
	put(RDMA "/mlx5_0/ports/1", "state", "4: ACTIVE");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "infiniband", "name", "['mlx5_0']");
}

TEST(nics_show_their_link_their_kind_and_their_neighbour)
{
	put_device("0000:18:00.0", "0x020000", "0x8086", "0x158b", "i40e");
	put_pcie(DEVICES "/0000:18:00.0", "4", "8.0 GT/s PCIe");
	put_device("0000:18:02.0", "0x020000", "0x8086", "0x154c", "iavf");
	put_pcie(DEVICES "/0000:18:02.0", "255", "Unknown");
	put_link(DEVICES "/0000:18:02.0", "physfn", "../0000:18:00.0");
	put_link(NET "/eth0", "device", TO_DEVICES "/0000:18:00.0");
	put_link(NET "/eth1", "device", TO_DEVICES "/0000:18:02.0");
	put_link("sys/devices/pci0000:00/0000:00:03.0/virtio0/net/eth2", "device", "../../../virtio0");
	put_link(NET, "eth2", "../../devices/pci0000:00/0000:00:03.0/virtio0/net/eth2");
	put("run/drover/lldp", "eth0", "{\"switch\": \"leaf1\", \"port\": \"Eth1/7\"}");
	put("run/drover/lldp", "eth1", "{\"switch\": ");
	AUTO_JSON *report = hwprobe_run(tree);
	assert_column(report, "nics", "pci_address", "['0000:18:00.0','0000:18:02.0','0000:00:03.0']");
	assert_column(report, "nics", "virtual_function", "[false,true,false]");
	assert_column(report, "nics", "pcie_width", "[4,null,null]");
	assert_column(report, "nics", "lldp", "[{'switch':'leaf1','port':'Eth1/7'},null,null]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		tree_test(ports_have_state_rate_guid_and_errors),
		tree_test(an_adapter_is_listed_once_with_or_without_a_driver),
		tree_test(a_copy_without_links_does_not_double_its_adapters),
		tree_test(nics_show_their_link_their_kind_and_their_neighbour),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
