/* Fair share in the tree. */
#include "tests/unit/accounts/admin.h"

#define WHOLE "'shape': {'exclusive': true}, 'time_limit_s': 7200"

static int64_t used(const char *account, const char *user)
{
	return strtoll(account_cell(account, user, ACCOUNT_CPU_S), NULL, 10);
}

static struct job *running_job(void)
{
	const struct node_jobs *there = jobs_on_node(jobs_of(world.cluster), 1);
	assert_int_equal(there->jobs.count, 1);
	return there->jobs.items[0];
}

TEST(busy_accounts_with_shares_of_80_and_20_get_about_that)
{
	struct machine *machine = machine_ready("");
	change("add account big Fairshare=80");
	change("add account small Fairshare=20");
	change("add user u1000 @big");
	change("add user u1001 @small");
	submit(BOB, WHOLE ", 'array': '1-500'");
	submit(ALICE, WHOLE ", 'array': '1-500'");
	int turns = 0;
	for (int i = 0; i < 100; i++) {
		turns += running_job()->uid == ALICE;
		world_wait(10 * MINUTE_MS);
		machine_end_step(machine, running_job()->sched.id, STEP_BATCH, 0);
		if (i == 50)
			restart();
	}
	assert_in_range(turns, 75, 85);
	assert_string_equal(account_cell("big", "", ACCOUNT_PART), "0.800000");
}

TEST(usage_moves_with_an_account_and_can_be_cleared)
{
	struct machine *machine = machine_ready("");
	change("add account old");
	change("add account new");
	change("add account lab Parent=old");
	change("add user u1000 @lab");
	int64_t job = submit(ALICE, WHOLE);
	world_wait(10 * MINUTE_MS);
	change("modify account lab Parent=new");
	world_wait(10 * MINUTE_MS);
	restart();
	machine_end_step(machine, job, STEP_BATCH, 0);
	assert_in_range(used("old", ""), 0, 1);
	assert_in_range(used("new", ""), 4780, 4820);
	assert_in_range(used("lab", "u1000"), 4780, 4820);
	change("modify account lab RawUsage=0");
	restart();
	assert_in_range(used("new", "") + used("lab", "") + used("lab", "u1000"), 0, 1);
}

TEST(usage_that_was_stored_by_uid_carries_over)
{
	struct batch batch = { 0 };
	batch_put(&batch, RECORD_USAGE, ALICE,
		  literal("{'name': 'u1000', 'cpu_s': 5000, 'as_of_s': %lld}",
			  (long long)(world.now_ms / SECOND_MS)));
	assert_int_equal(store_commit(world.store, world.cluster->term, &batch, NULL), 0);
	batch_free(&batch);
	restart();
	assert_string_equal(account_cell("root", "u1000", ACCOUNT_UID), "1000");
	change("modify user u1000 Fairshare=3");
	restart();
	assert_in_range(used("root", "u1000"), 4990, 5000);
	change("modify user u1000 RawUsage=0");
	restart();
	assert_int_equal(used("root", "u1000"), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		WORLD_TEST(busy_accounts_with_shares_of_80_and_20_get_about_that),
		WORLD_TEST(usage_moves_with_an_account_and_can_be_cleared),
		WORLD_TEST(usage_that_was_stored_by_uid_carries_over),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
