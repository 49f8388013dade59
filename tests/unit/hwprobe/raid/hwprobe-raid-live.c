#include <sys/stat.h>

#include "hwprobe/tool.h"
#include "tests/unit/hwprobe/raid/fixtures.h"

static struct probe probe;
static struct err err;

static int set_up(void **state)
{
	int r = tree_make(state);
	AUTO(freep) char *path = xasprintf("%s/bin:/usr/bin:/bin", tree);
	setenv("PATH", path, true);
	probe = (struct probe){ tree, tree_fd, .live = true, .report = raid_subject.empty() };
	json_object_set_new(probe.report, "storage_controllers", json_array());
	return r;
}

static int tear_down(void **state)
{
	json_decref(probe.report);
	return tree_remove(state);
}

static void put_program(const char *name, const char *script)
{
	put("bin", name, script);
	AUTO(freep) char *path = tree_path("bin", name);
	assert_int_equal(chmod(path, 0700), 0);
}

/* @answers has pairs of arguments and output. Anything else is refused. */
static void stand_in(const char *name, const char *const answers[])
{
	AUTO(buf_free) struct buf script = { 0 };
	buf_add_str(&script, "#!/bin/sh\ncase \"$*\" in\n");
	for (; *answers; answers += 2)
		buf_printf(&script, "'%s') printf %%s '%s';;\n", answers[0], answers[1]);
	buf_add_str(&script, "*) echo refused >&2; exit 9;;\nesac");
	put_program(name, buf_str(&script));
}

static void add_card(const char *address, const char *id, const char *driver)
{
	json_array_append_new(probe_key(&probe, "storage_controllers"),
			      js_pack("{ss ss ss?}", "pci_address", address, "pci_id", id, "driver", driver));
	AUTO(freep) char *folder = xasprintf("sys/bus/pci/devices/%s", address);
	put(folder, "class", "0x010400");
}

static int run(const char *name)
{
	const struct section *section = raid_subject.sections;
	while (!streq(section->name, name))
		section++;
	return section->run(&probe, &err);
}

static void run_all(const char *const names[])
{
	for (; *names; names++)
		if (run(*names) < 0)
			fail_msg("%s", err.text);
}

TEST(storcli_is_asked_for_serials_and_progress_and_megacli_not_at_all)
{
	add_card("0000:3b:00.0", "1000:005d", "megaraid_sas");
	stand_in("storcli64", ARGS("/call show all J", STORCLI, "/c0/eall/sall show all J", STORCLI_SERIAL,
				   "/c0/eall/sall show rebuild J", STORCLI_REBUILD));
	stand_in("perccli64", ARGS("/call show all J", STORCLI));
	stand_in("MegaCli64", ARGS(NULL));
	run_all(ARGS("storcli", "perccli", "megacli", "raid"));
	assert_column(probe.report, "raid", "tool", "['storcli']");
	assert_column(first_controller(probe.report), "drives", "serial", "[null,'ZX2']");
	assert_rebuilding(probe.report);
}

TEST(megacli_is_asked_where_it_is_alone)
{
	stand_in("MegaCli64",
		 ARGS("-AdpCount -NoLog", "Controller Count: 1.\nExit Code: 0x01\n",
		      "-AdpAllInfo -aALL -NoLog", "Adapter #0\nProduct Name : Card\n" MEGACLI_END,
		      "-LdPdInfo -aALL -NoLog", MEGACLI_UNITS, "-PDList -aALL -NoLog", MEGACLI_DRIVES,
		      "-AdpBbuCmd -GetBbuStatus -aALL -NoLog", MEGACLI_BATTERY(""),
		      "-AdpGetPciInfo -aALL -NoLog",
		      "PCI information for Controller 0\nBus Number : 3b\nDevice Number : 0\nFunction Number "
		      ": 0\n" MEGACLI_END,
		      "-PDRbld -ShowProg -PhysDrv [8:1] -a0 -NoLog", MEGACLI_REBUILD));
	assert_int_equal(run("megacli"), 0);
	assert_rebuilding(probe.report);
	assert_column(probe.report, "raid", "pci_address", "['0000:3b:00.0']");
}

TEST(a_controller_without_an_address_accounts_for_one_card)
{
	const char *tables = TW_CLI_TABLES;
	add_card("0000:01:00.0", "13c1:1005", "3w-9xxx");
	stand_in("tw_cli", ARGS("show", TW_CLI_CONTROLLERS, "/c2 show", tables, "/c2/p1 show model",
				"/c2/p1 Model = ACME 2\n", "/c2/bbu show all",
				"/c2/bbu Battery Temperature Value = 31 C\n"));
	run_all(ARGS("tw_cli", "raid"));
	assert_column(probe.report, "raid", "bbu_temperature_c", "[31]");
	assert_column(first_controller(probe.report), "drives", "model", "[null,'ACME 2']");
	assert_rebuilding(probe.report);
}

TEST(arcconf_and_ssacli_are_asked)
{
	stand_in("arcconf", ARGS("getconfig 1 AL", ARCCONF, "getstatus 1", ARCCONF_TASK));
	stand_in("ssacli", ARGS("ctrl all show config detail", SSACLI));
	run_all(ARGS("arcconf", "ssacli"));
	assert_column(probe.report, "raid", "tool", "['arcconf','ssacli']");
	assert_rebuilding(probe.report);
}

TEST(a_tool_that_fails_or_hangs_leaves_its_card_unmonitored)
{
	add_card("0000:01:00.0", "103c:323b", "hpsa");
	stand_in("ssacli", ARGS(NULL));
	assert_true(run("ssacli") < 0);
	assert_contains(err.text, "status 9: refused");
	put_program("ssacli", "#!/bin/sh\nexec sleep 60");
	assert_int_equal(raid_query(&ssacli_tool, 100, &probe, &err), -ETIMEDOUT);
	assert_int_equal(run("raid"), 0);
	assert_column(probe.report, "raid", "monitored", "[false]");
	assert_column(probe.report, "raid", "missing_tool", "[null]");
}

TEST(a_copied_tree_gives_md_and_names_the_missing_tools)
{
	probe.live = false;
	add_card("0000:00:17.0", "8086:2826", "ahci");
	add_card("0000:01:00.0", "1000:0097", "mpt3sas");
	add_card("0000:02:00.0", "1000:005d", "megaraid_sas");
	add_card("0000:03:00.0", "1000:005d", "megaraid_sas");
	put("sys/bus/pci/devices/0000:03:00.0", "subsystem_vendor", "0x1028");
	add_card("0000:04:00.0", "13c1:1004", NULL);
	add_card("0000:05:00.0", "17d3:1880", "arcmsr");
	put("proc", "mdstat", MDSTAT);
	run_all(ARGS("raid", "md"));
	assert_column(probe.report, "raid", "missing_tool", "['storcli','perccli','tw_cli',null,null]");
	assert_column(probe.report, "raid", "bad_drives", "[null,null,null,null,1]");
}

TEST(the_kernel_log_is_read_only_where_there_is_raid)
{
	put("dev", "kmsg", "2,7,2500000,-;md/raid1:md3: Disk failure on vdc1, disabling device.");
	put("proc", "stat", "cpu 1\nbtime 1700000000");
	assert_int_equal(run("raid_events"), 0);
	assert_column(probe.report, "raid_events", "time_ms", "[]");
	put("proc", "mdstat", MDSTAT);
	assert_int_equal(run("md"), 0);
	assert_int_equal(run("raid_events"), 0);
	assert_column(probe.report, "raid_events", "time_ms", "[1700000002500]");
}

#define live_test(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		live_test(storcli_is_asked_for_serials_and_progress_and_megacli_not_at_all),
		live_test(megacli_is_asked_where_it_is_alone),
		live_test(a_controller_without_an_address_accounts_for_one_card),
		live_test(arcconf_and_ssacli_are_asked),
		live_test(a_tool_that_fails_or_hangs_leaves_its_card_unmonitored),
		live_test(a_copied_tree_gives_md_and_names_the_missing_tools),
		live_test(the_kernel_log_is_read_only_where_there_is_raid),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
