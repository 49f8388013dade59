/* The bytes of each IPMI command, which the simulator partly ignores, and what is made of the answers. */
#include "headnode/drivers/ipmi.h"
#include "lib/text.h"
#include "tests/unit/unit.h"

/* A request is its network function and its bytes, and an answer its code and data, all in hex. */
static struct exchange {
	const char *request, *answer;
} const *script;
static struct ipmi_session session;
static struct bmc_errand errand;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(ipmi_cmd_raw) __wrap_ipmi_cmd_raw;

int __wrap_ipmi_cmd_raw(UNUSED ipmi_ctx_t ctx, UNUSED uint8_t lun, uint8_t function, const void *request,
			unsigned len, void *answer, UNUSED unsigned room)
{
	char text[128];
	text_hex(text, &function, 1);
	text_hex(text + 2, request, len);
	assert_string_equal(text, script->request ?: "nothing more");
	size_t got = strlen(script->answer) / 2;
	memcpy(answer, request, 1);
	assert_true(text_unhex((char *)answer + 1, got, script++->answer));
	return 1 + (int)got;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int play(driver_fn *fn, const struct exchange *exchanges)
{
	script = exchanges;
	int r = fn(&session, &errand);
	assert_null(script->request);
	return r;
}

#define PLAY(name, ...) play(ipmi_driver.name, (const struct exchange[]){ __VA_ARGS__, { 0 } })

static int start_afresh(UNUSED void **state)
{
	errand = (struct bmc_errand){ .login = { 0x0a000001, "me", "old", "new" } };
	return 0;
}

TEST(each_switch_has_its_code)
{
	static const char *const requests[] = {
		[BMC_ON] = "000201", [BMC_OFF] = "000200", [BMC_SOFT_OFF] = "000205", [BMC_RESET] = "000203"
	};
	for (errand.command = BMC_ON; errand.command <= BMC_RESET; errand.command++)
		assert_int_equal(PLAY(control, { requests[errand.command], "00" }), 0);
}

TEST(a_short_answer_is_nonsense_and_not_off)
{
	assert_int_equal(PLAY(read_power, { "0001", "00" }), BMC_NONSENSE);
	assert_int_equal(PLAY(read_power, { "0001", "" }), BMC_NONSENSE);
	assert_int_equal(errand.power, POWER_UNKNOWN);
	assert_int_equal(PLAY(read_power, { "0001", "00610000" }), 0);
	assert_int_equal(errand.power, POWER_ON);
}

TEST(refusals_that_pass_are_busy)
{
	static const char *const codes[] = { "c0", "c3", "c4", "d1", "d2" };
	for (size_t i = 0; i < ARRAY_SIZE(codes); i++)
		assert_int_equal(PLAY(read_power, { "0001", codes[i] }), BMC_BUSY);
	assert_int_equal(PLAY(restart, { "0602", "c1" }), BMC_UNSUPPORTED);
	assert_string_equal(errand.err.text,
			    "the BMC at 10.0.0.1 lacks the command \"Cold Reset\" (code 0xc1)");
}

TEST(the_boot_device_is_for_one_start_even_if_the_timer_cannot_be_stopped)
{
	errand.boot = BMC_BOOT_NETWORK;
	assert_int_equal(PLAY(set_boot, { "00080308", "80" }, { "0008058004000000", "00" }), 0);
	errand.boot = BMC_BOOT_DISK;
	assert_int_equal(PLAY(set_boot, { "00080308", "00" }, { "0008058008000000", "00" }), 0);
	errand.uefi = true;
	errand.boot = BMC_BOOT_CD;
	assert_int_equal(PLAY(set_boot, { "00080308", "00" }, { "000805a014000000", "00" }), 0);
	errand.boot = BMC_BOOT_SETUP;
	assert_int_equal(PLAY(set_boot, { "00080308", "00" }, { "000805a018000000", "cc" }), BMC_UNSUPPORTED);
}

TEST(supermicro_has_its_own_code_for_a_disk_under_uefi)
{
	errand.boot = BMC_BOOT_DISK;
	errand.uefi = true;
	assert_int_equal(PLAY(set_boot, { "0601", "002001010202bf7c2a003708" }, { "00080308", "00" },
			      { "000805a024000000", "00" }),
			 0);
	assert_int_equal(PLAY(set_boot, { "0601", "002001010202bfa202000001" }, { "00080308", "00" },
			      { "000805a008000000", "00" }),
			 0);
}

TEST(the_light_is_off_timed_or_on)
{
	assert_int_equal(PLAY(identify, { "000400", "00" }), 0);
	errand.light_s = 30;
	assert_int_equal(PLAY(identify, { "00041e", "00" }), 0);
	errand.light_s = -1;
	assert_int_equal(PLAY(identify, { "0004ff01", "00" }), 0);
}

#define GET_RECORD "0a430000020100ff"
#define RECORD(type, last) "00ffff0201" type "070707070707070707070707" last

TEST(only_the_whole_challenge_proves_and_is_deleted)
{
	errand.record = 0x0102;
	memset(errand.challenge, 7, sizeof(errand.challenge));
	assert_int_equal(PLAY(prove, { GET_RECORD, RECORD("e0", "07") }, { "0a42", "003412" },
			      { "0a4634120201", "c1" }),
			 0);
	assert_int_equal(PLAY(prove, { GET_RECORD, RECORD("e0", "08") }), -EACCES);
	assert_int_equal(PLAY(prove, { GET_RECORD, RECORD("02", "07") }), -EACCES);
	assert_int_equal(PLAY(prove, { GET_RECORD, "cb" }), -EACCES);
	/* "Unsupported" would excuse it from the proof. */
	assert_int_equal(PLAY(prove, { GET_RECORD, "cc" }), -EACCES);
}

#define PADDING "00000000000000000000000000"
#define ME "006d6500" PADDING
#define MEG "006d6567" PADDING
#define SESSION_OF_5 "00010401050411"

TEST(only_the_own_users_password_is_set)
{
	assert_int_equal(PLAY(set_password, { "063d00", SESSION_OF_5 }, { "064605", ME },
			      { "064705026e6577" PADDING, "00" }),
			 0);
	assert_int_equal(PLAY(set_password, { "063d00", SESSION_OF_5 }, { "064605", MEG }, { "064602", "cc" },
			      { "064603", ME }, { "064703026e6577" PADDING, "00" }),
			 0);
}

TEST(a_password_that_is_refused_or_might_be_cut_is_bad)
{
	assert_int_equal(
		PLAY(set_password, { "063d00", "c1" }, { "064602", ME }, { "064702026e6577" PADDING, "cc" }),
		BMC_BAD_PASSWORD);
	assert_int_equal(
		PLAY(set_password, { "063d00", "c1" }, { "064602", ME }, { "064702026e6577" PADDING, "d4" }),
		BMC_UNSUPPORTED);
	memset(errand.login.next_password, 'x', 17);
	assert_int_equal(PLAY(set_password, { 0 }), BMC_BAD_PASSWORD);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(each_switch_has_its_code, start_afresh),
		cmocka_unit_test_setup(a_short_answer_is_nonsense_and_not_off, start_afresh),
		cmocka_unit_test_setup(refusals_that_pass_are_busy, start_afresh),
		cmocka_unit_test_setup(the_boot_device_is_for_one_start_even_if_the_timer_cannot_be_stopped,
				       start_afresh),
		cmocka_unit_test_setup(supermicro_has_its_own_code_for_a_disk_under_uefi, start_afresh),
		cmocka_unit_test_setup(the_light_is_off_timed_or_on, start_afresh),
		cmocka_unit_test_setup(only_the_whole_challenge_proves_and_is_deleted, start_afresh),
		cmocka_unit_test_setup(only_the_own_users_password_is_set, start_afresh),
		cmocka_unit_test_setup(a_password_that_is_refused_or_might_be_cut_is_bad, start_afresh),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
