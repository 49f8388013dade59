/* Changing accounts, users and QOS. */
#include "tests/unit/accounts/admin.h"

#define GRP_CPUS ACCOUNT_LIMIT(SCOPE_GROUP, MEASURE_CPUS)
#define MAX_JOBS ACCOUNT_LIMIT(SCOPE_USER, MEASURE_JOBS)

static void plant(void)
{
	change("add account lab MaxJobs=3 GrpCPUs=8");
	change("add account Uni Fairshare=5");
	change("modify account lab Parent=uni");
	change("add qos high Priority=10");
	change("add user u1000 @lab GrpTRES=cpu=2,mem=1.5G DefaultQOS=high");
}

TEST(the_tree_outlasts_a_crash_and_only_max_limits_are_handed_down)
{
	plant();
	change("add user u1001 @lab @uni");
	restart();
	assert_string_equal(account_cell("lab", "", ACCOUNT_PARENT), "uni");
	assert_string_equal(account_cell("uni", "", ACCOUNT_SHARES), "5");
	assert_string_equal(account_cell("lab", "u1000", ACCOUNT_LIMIT(SCOPE_GROUP, MEASURE_MEMORY_MB)),
			    "1536");
	assert_string_equal(account_cell("lab", "u1001", MAX_JOBS), "3");
	assert_string_equal(account_cell("lab", "u1001", GRP_CPUS), "");
	assert_string_equal(account_cell("uni", "u1001", MAX_JOBS), "");
	assert_string_equal(account_cell("uni", "u1001", ACCOUNT_DEFAULT_ACCOUNT), "lab");
	assert_true(accounts_within(world.cluster, "LAB", "x,uni"));
	assert_false(accounts_within(world.cluster, "uni", "lab"));
	change("modify user u1000 grptres=cpu=-1");
	assert_string_equal(account_cell("lab", "u1000", GRP_CPUS), "");
}

TEST(a_refused_change_names_its_cause_and_leaves_all_as_it_was)
{
	static const struct {
		const char *words;
		int code;
		const char *cause;
	} refusals[] = {
		{ "modify account uni GrpCPUs=1 Parent=lab", -ELOOP, "cycle" },
		{ "modify account uni Parent=uni", -ELOOP, "cycle" },
		{ "modify account root Parent=uni", -ELOOP, "cycle" },
		{ "add account new Parent=new", -ELOOP, "cycle" },
		{ "add account new Parent=nope", -ENOENT, "account 'nope' doesn't exist" },
		{ "add account a:b", -EINVAL, "cannot name" },
		{ "add user u1001 @lab @nope", -ENOENT, "account 'nope' doesn't exist" },
		{ "add user u1001", -EINVAL, "Need name of account" },
		{ "modify user u1001 GrpCPUs=many", -EINVAL, "GrpCPUs=many" },
		{ "modify user u1000 MaxJobs=1 QOS+=nope", -ENOENT, "qos 'nope' doesn't exist" },
		{ "modify user u1000 QOS=normal", -EINVAL, "DefaultQOS=high, but no right" },
		{ "modify user u1000 DefaultAccount=uni", -ENOENT, "not in account 'uni'" },
		{ "modify user u1000 GrpTRES=cpu=9,billing=1", -EINVAL, "not 'billing'" },
		{ "modify user u1000 GrpTRESMins=cpu=9", -ENOTSUP, "Unknown option: GrpTRESMins" },
		{ "modify user u1000 Grp=9", -EINVAL, "Ambiguous" },
		{ "modify user u1000 GrpCPUs+=9", -EINVAL, "not a list" },
		{ "modify user u1000 MaxWall=0", -ERANGE, "above 0" },
		{ "modify user u1000 Fairshare=parent", -ENOTSUP, "Fairshare=parent" },
		{ "modify user u1000 AdminLevel=Operator", -ENOTSUP, "AdminLevel" },
		{ "modify account root GrpCPUs=9", -ENOTSUP, "whole cluster" },
		{ "modify qos high Flags=NoReserve", -ENOTSUP, "NoReserve" },
		{ "delete account uni", -ENOTEMPTY, "account lab in it" },
		{ "delete account lab", -ENOTEMPTY, "user u1000 in it" },
		{ "delete account root", -EPERM, "built in" },
		{ "delete qos normal", -EPERM, "built in" },
		{ "delete qos high", -EBUSY, "DefaultQOS of user u1000" },
	};
	plant();
	const struct buf *before = &admin("account.list", "{}")->reply.payload;
	for (size_t i = 0; i < ARRAY_SIZE(refusals); i++) {
		assert_refused(try_change(refusals[i].words), refusals[i].code, refusals[i].cause);
		const struct buf *after = &admin("account.list", "{}")->reply.payload;
		assert_int_equal(after->len, before->len);
		assert_memory_equal(after->data, before->data, before->len);
	}
	assert_refused(ask(as_user(ALICE), "account.change", "{'changes': []}"), -EPERM, "only root");
}

TEST(what_has_live_jobs_is_not_deleted)
{
	struct machine *machine = machine_ready("");
	plant();
	int64_t job = submit(ALICE, "'shape': {'memory_per_node_mb': 100}");
	assert_refused(try_change("delete user u1000"), -EBUSY, "1 waiting or running job");
	assert_refused(try_change("delete qos high"), -EBUSY, "1 waiting or running job");
	machine_end_step(machine, job, STEP_BATCH, 0);
	change("delete user u1000");
	change("delete account lab");
	change("delete qos high");
	restart();
	assert_false(accounts_have(world.cluster, "lab") || accounts_have_qos(world.cluster, "high"));
	change("add account lab");
	assert_string_equal(account_cell("lab", "", GRP_CPUS), "");
	assert_null(account_cell("lab", "u1000", ACCOUNT_ID));
}

TEST(a_list_of_qos_is_amended_or_replaced)
{
	change("add account lab");
	change("add user u1000 @lab");
	change("add qos a");
	change("add qos b");
	static const char *const steps[][2] = {
		{ "modify account root QOS+=a", "a,b,normal" },
		{ "modify account lab QOS-=a,b", "normal" },
		{ "modify user u1000 QOS+=b", "b,normal" },
		{ "modify user u1000 QOS=b,a", "a,b" },
		{ "modify user u1000 QOS-=b", "a" },
		{ "modify user u1000 QOS=-1", "normal" },
		{ "modify account lab QOS=+b,-normal", "a,b" },
		{ "delete qos b", "a" },
		{ "add qos b", "a,b" },
	};
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		change(steps[i][0]);
		assert_string_equal(account_cell("lab", "u1000", ACCOUNT_QOS), steps[i][1]);
	}
}

static void add_and_delete(unsigned fuse)
{
	world.fuse = fuse;
	assert_int_equal(js_int(try_change("add account lab")->reply.header, "changed"), 1);
	assert_int_equal(js_int(try_change("add user u1000 @lab")->reply.header, "changed"), 2);
	assert_int_equal(js_int(try_change("add account lab")->reply.header, "changed"), 0);
	assert_int_equal(js_int(try_change("delete user u1000")->reply.header, "changed"), 2);
	assert_null(account_cell("lab", "u1000", ACCOUNT_ID));
}

TEST(a_change_that_is_repeated_after_a_crash_gets_the_same_answer)
{
	crash_everywhere(add_and_delete);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(the_tree_outlasts_a_crash_and_only_max_limits_are_handed_down),
		WORLD_TEST(a_refused_change_names_its_cause_and_leaves_all_as_it_was),
		WORLD_TEST(what_has_live_jobs_is_not_deleted),
		WORLD_TEST(a_list_of_qos_is_amended_or_replaced),
		WORLD_TEST(a_change_that_is_repeated_after_a_crash_gets_the_same_answer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
