/* Which consoles the core wants open, and what nodes are told to write to. */
#include "headnode/console/console.h"
#include "tests/unit/headnode/world.h"

static void learn(const struct machine *machine, struct bmc_traits traits)
{
	node_of(machine)->bmc.traits = traits;
	world_configure("");
}

TEST(the_target_follows_the_login_and_the_configuration)
{
	struct machine *machine = machine_ready("");
	const struct console_target *target = &node_of(machine)->console;
	learn(machine, (struct bmc_traits){ BMC_IPMI, .cipher_suite = 17, .workarounds = 5 });
	assert_int_equal(target->address, machine->bmc_address);
	assert_string_equal(target->password, node_of(machine)->bmc.password);
	assert_int_equal(target->cipher_suite, 17);
	assert_int_equal(target->workarounds, 5);
	assert_false(target->nul_keepalive);
	world_configure("[bmc]\nnul_keepalive_nodes = n1\n");
	assert_true(target->nul_keepalive);
	assert_success(admin("console.attach", "{'nodes': 'n1'}"));
}

TEST(a_node_without_a_console_says_why)
{
	static const char *const cases[][2] = {
		{ "[bmc]\nconsoles = no\n", "switched off by 'consoles'" },
		{ "[bmc]\nno_console_nodes = n1\n", "'no_console_nodes'" },
		{ "[bmc]\nredfish_nodes = n1\n", "through Redfish" },
	};
	struct machine *machine = machine_ready("");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		world_configure(cases[i][0]);
		assert_int_equal(node_of(machine)->console.address, 0);
		assert_refused(admin("console.attach", "{'nodes': 'n1'}"), -ENOTSUP, cases[i][1]);
	}
	learn(machine, (struct bmc_traits){ .protocol = BMC_REDFISH });
	assert_refused(admin("console.attach", "{'nodes': 'n1'}"), -ENOTSUP, "through Redfish");
	node_of(machine)->bmc = (struct bmc_login){ 0 };
	assert_refused(admin("console.attach", "{'nodes': 'n1'}"), -ENOTSUP, "no login for its BMC");
	world_configure("[power]\noutlet_command = /bin/pdu\noutlet_nodes = n1\n");
	assert_refused(admin("console.attach", "{'nodes': 'n1'}"), -ENOTSUP, "switched by an outlet");
}

TEST(nodes_write_to_a_serial_port_unless_the_site_names_their_consoles)
{
	assert_string_equal(world.config->kernel_arguments, "console=ttyS1,115200 console=tty0");
	world_configure("[nodes]\nkernel_arguments = netconsole=@/,@10.0.0.1/\n");
	assert_string_equal(world.config->kernel_arguments,
			    "console=ttyS1,115200 console=tty0 netconsole=@/,@10.0.0.1/");
	world_configure("[nodes]\nkernel_arguments = quiet console=ttyS0,57600\n");
	assert_string_equal(world.config->kernel_arguments, "quiet console=ttyS0,57600");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_target_follows_the_login_and_the_configuration),
		WORLD_TEST(a_node_without_a_console_says_why),
		WORLD_TEST(nodes_write_to_a_serial_port_unless_the_site_names_their_consoles),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
