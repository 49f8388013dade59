/* How a login is searched for, with FreeIPMI's handshake replaced by a table of what each kind of BMC does.
 */
#include "headnode/drivers/ipmi-login.h"

#include "headnode/drivers/ipmi-quirks.h"
#include "tests/unit/unit.h"

#define FLAG(name) IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_##name

static struct bmc {
	int on_17, on_3; /* what each suite ends in, apart from the workarounds */
	unsigned needs, hates;
	int otherwise; /* without the one or with the other */
	int offer;
} bmc;
static struct bmc_errand errand;
static char suites[64];
static int errnum, refusals, privilege;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
__typeof__(ipmi_ctx_open_outofband_2_0) __wrap_ipmi_ctx_open_outofband_2_0;
int __wrap_ipmi_ctx_errnum(ipmi_ctx_t ctx);
int __wrap_rmcp_offer_suite(uint32_t address, uint32_t suite);

int __wrap_ipmi_ctx_open_outofband_2_0(UNUSED ipmi_ctx_t ctx, UNUSED const char *host,
				       UNUSED const char *user, UNUSED const char *password,
				       UNUSED const unsigned char *key, UNUSED unsigned key_len,
				       uint8_t level, uint8_t suite, UNUSED unsigned timeout,
				       UNUSED unsigned resend, unsigned workarounds, unsigned flags)
{
	assert_true(suite == 17 || suite == 3);
	assert_false(workarounds & FLAG(NO_CHECKSUM_CHECK) || flags);
	snprintf(suites + strlen(suites), sizeof(suites) - strlen(suites), "%s%d", *suites ? " " : "", suite);
	privilege = level;
	errnum = suite == 17 ? bmc.on_17 : bmc.on_3;
	if (!errnum && ((workarounds & bmc.needs) != bmc.needs || workarounds & bmc.hates))
		errnum = bmc.otherwise;
	refusals += errnum == IPMI_ERR_PASSWORD_INVALID || errnum == IPMI_ERR_USERNAME_INVALID;
	return errnum ? -1 : 0;
}

int __wrap_ipmi_ctx_errnum(UNUSED ipmi_ctx_t ctx)
{
	return errnum;
}

int __wrap_rmcp_offer_suite(UNUSED uint32_t address, UNUSED uint32_t suite)
{
	return bmc.offer;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static int start_afresh(UNUSED void **state)
{
	errand = (struct bmc_errand){ .login = { 0x0a000001, "drover", "secret" } };
	return 0;
}

static int log_in(struct bmc kind)
{
	bmc = kind;
	*suites = '\0';
	refusals = 0;
	AUTO(ipmi_closep) void *session = NULL;
	int r = ipmi_open(&errand, errand.login.password, &session);
	assert_null(strstr(errand.err.text, "secret"));
	return r;
}

static int meet(struct bmc kind)
{
	errand.login.traits = (struct bmc_traits){ 0 };
	return log_in(kind);
}

#define NO_SUITE IPMI_ERR_CIPHER_SUITE_ID_UNAVAILABLE

TEST(suite_17_is_preferred)
{
	assert_int_equal(meet((struct bmc){ 0 }), 0);
	assert_string_equal(suites, "17");
	assert_int_equal(errand.login.traits.cipher_suite, 17);
	assert_int_equal(errand.login.traits.workarounds, QUIRK_OPENSESSPRIV);
}

TEST(any_way_of_failing_17_leads_to_3_which_is_then_tried_first)
{
	static const int ways[] = { NO_SUITE,
				    IPMI_ERR_BAD_RMCPPLUS_STATUS_CODE,
				    IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED,
				    IPMI_ERR_SESSION_TIMEOUT,
				    IPMI_ERR_PASSWORD_INVALID,
				    IPMI_ERR_IPMI_ERROR };
	for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
		assert_int_equal(meet((struct bmc){ .on_17 = ways[i] }), 0);
		assert_string_equal(suites, "17 3");
		assert_int_equal(log_in(bmc), 0);
		assert_string_equal(suites, "3");
	}
}

TEST(a_stored_suite_that_stops_working_is_replaced)
{
	assert_int_equal(meet((struct bmc){ .on_17 = NO_SUITE }), 0);
	assert_int_equal(log_in((struct bmc){ .on_3 = NO_SUITE }), 0);
	assert_string_equal(suites, "3 17");
	assert_int_equal(log_in((struct bmc){ .on_17 = NO_SUITE }), 0);
	assert_string_equal(suites, "17 3");
	errand.login.traits.cipher_suite = 1;
	assert_int_equal(log_in((struct bmc){ 0 }), 0);
	assert_int_equal(errand.login.traits.cipher_suite, 17);
}

TEST(workarounds_are_learnt_and_then_cost_no_second_try)
{
	static const struct {
		unsigned needs, hates;
		int otherwise;
		uint32_t learnt;
	} kinds[] = {
		{ FLAG(AUTHENTICATION_CAPABILITIES), 0, IPMI_ERR_USERNAME_INVALID,
		  QUIRK_OPENSESSPRIV | QUIRK_AUTHCAP },
		{ FLAG(AUTHENTICATION_CAPABILITIES), 0, IPMI_ERR_K_G_INVALID,
		  QUIRK_OPENSESSPRIV | QUIRK_AUTHCAP },
		{ FLAG(SUPERMICRO_2_0_SESSION), 0, IPMI_ERR_PASSWORD_INVALID,
		  QUIRK_OPENSESSPRIV | QUIRK_SUPERMICRO20 },
		{ FLAG(INTEL_2_0_SESSION), 0, IPMI_ERR_PASSWORD_INVALID, QUIRK_OPENSESSPRIV | QUIRK_INTEL20 },
		{ 0, FLAG(OPEN_SESSION_PRIVILEGE), IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED, 0 },
	};
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		assert_int_equal(meet((struct bmc){ .on_17 = NO_SUITE,
						    0,
						    kinds[i].needs,
						    kinds[i].hates,
						    .otherwise = kinds[i].otherwise }),
				 0);
		assert_int_equal(errand.login.traits.workarounds, kinds[i].learnt);
		assert_int_equal(log_in(bmc), 0);
		assert_string_equal(suites, "3");
	}
}

/* FreeIPMI looks at the capabilities before it offers a suite. */
TEST(wrong_capabilities_cost_a_bmc_neither_its_login_nor_suite_17)
{
	struct bmc kind = { .needs = FLAG(AUTHENTICATION_CAPABILITIES),
			    .otherwise = IPMI_ERR_USERNAME_INVALID };
	assert_int_equal(meet(kind), 0);
	assert_int_equal(errand.login.traits.cipher_suite, 17);
}

TEST(a_workaround_that_has_become_harmful_is_dropped)
{
	errand.login.traits =
		(struct bmc_traits){ .cipher_suite = 3, .workarounds = QUIRK_OPENSESSPRIV | QUIRK_INTEL20 };
	assert_int_equal(log_in((struct bmc){ .on_17 = NO_SUITE,
					      .hates = FLAG(INTEL_2_0_SESSION),
					      .otherwise = IPMI_ERR_PASSWORD_INVALID }),
			 0);
	assert_int_equal(errand.login.traits.workarounds, QUIRK_OPENSESSPRIV);
}

TEST(a_wrong_password_is_tried_few_times_and_teaches_nothing)
{
	assert_int_equal(meet((struct bmc){ .on_17 = IPMI_ERR_PASSWORD_INVALID, IPMI_ERR_PASSWORD_INVALID }),
			 BMC_WRONG_LOGIN);
	assert_int_equal(refusals, 2);
	assert_int_equal(meet((struct bmc){ .on_17 = IPMI_ERR_PASSWORD_INVALID, NO_SUITE }), BMC_WRONG_LOGIN);
	assert_int_equal(meet((struct bmc){ .on_17 = NO_SUITE, IPMI_ERR_PASSWORD_INVALID }), BMC_WRONG_LOGIN);
	assert_int_equal(refusals, 3);
	assert_int_equal(errand.login.traits.cipher_suite, 0);

	assert_int_equal(meet((struct bmc){ .on_17 = NO_SUITE }), 0);
	assert_int_equal(log_in((struct bmc){ .on_17 = NO_SUITE, IPMI_ERR_PASSWORD_INVALID }),
			 BMC_WRONG_LOGIN);
	assert_string_equal(suites, "3");
	assert_int_equal(errand.login.traits.cipher_suite, 3);
}

TEST(a_refused_suite_is_told_from_a_refused_user)
{
	static const int vague[] = { IPMI_ERR_BAD_RMCPPLUS_STATUS_CODE,
				     IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED };
	for (size_t i = 0; i < ARRAY_SIZE(vague); i++) {
		assert_int_equal(meet((struct bmc){ .on_17 = vague[i], vague[i], .offer = BMC_NO_CIPHER }),
				 BMC_NO_CIPHER);
		assert_int_equal(meet((struct bmc){ .on_17 = vague[i], vague[i] }), BMC_WRONG_LOGIN);
	}
	assert_contains(errand.err.text, "be an operator");
	assert_int_equal(meet((struct bmc){ .on_17 = IPMI_ERR_IPMI_2_0_UNAVAILABLE }), BMC_NO_CIPHER);
}

TEST(silence_and_a_full_bmc_end_the_search)
{
	assert_int_equal(meet((struct bmc){ .on_17 = IPMI_ERR_CONNECTION_TIMEOUT }), BMC_UNREACHABLE);
	assert_int_equal(meet((struct bmc){ .on_17 = IPMI_ERR_BMC_BUSY }), BMC_BUSY);
	assert_string_equal(suites, "17");
}

TEST(only_what_needs_it_asks_to_be_an_administrator)
{
	assert_int_equal(meet((struct bmc){ 0 }), 0);
	assert_int_equal(privilege, IPMI_PRIVILEGE_LEVEL_OPERATOR);
	errand.command = BMC_SET_PASSWORD;
	int too_high = IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED;
	assert_int_equal(log_in((struct bmc){ .on_17 = too_high, too_high }), BMC_UNSUPPORTED);
	assert_int_equal(privilege, IPMI_PRIVILEGE_LEVEL_ADMIN);
}

TEST(a_login_too_long_for_ipmi_is_not_cut)
{
	memset(errand.login.password, 'x', 21);
	assert_int_equal(meet((struct bmc){ 0 }), BMC_WRONG_LOGIN);
	assert_string_equal(suites, "");
}

TEST(every_mixture_of_failures_ends_soon_with_a_sentence)
{
	for (int first = 1; first < IPMI_ERR_ERRNUMRANGE; first++)
		for (int second = 1; second < IPMI_ERR_ERRNUMRANGE; second++) {
			errand.err.text[0] = '\0';
			assert_true(meet((struct bmc){ .on_17 = first, second }) < 0);
			assert_in_range(refusals, 0, 3);
			assert_contains(errand.err.text, "the BMC at 10.0.0.1 ");
		}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(suite_17_is_preferred, start_afresh),
		cmocka_unit_test_setup(any_way_of_failing_17_leads_to_3_which_is_then_tried_first,
				       start_afresh),
		cmocka_unit_test_setup(a_stored_suite_that_stops_working_is_replaced, start_afresh),
		cmocka_unit_test_setup(workarounds_are_learnt_and_then_cost_no_second_try, start_afresh),
		cmocka_unit_test_setup(wrong_capabilities_cost_a_bmc_neither_its_login_nor_suite_17,
				       start_afresh),
		cmocka_unit_test_setup(a_workaround_that_has_become_harmful_is_dropped, start_afresh),
		cmocka_unit_test_setup(a_wrong_password_is_tried_few_times_and_teaches_nothing, start_afresh),
		cmocka_unit_test_setup(a_refused_suite_is_told_from_a_refused_user, start_afresh),
		cmocka_unit_test_setup(silence_and_a_full_bmc_end_the_search, start_afresh),
		cmocka_unit_test_setup(only_what_needs_it_asks_to_be_an_administrator, start_afresh),
		cmocka_unit_test_setup(a_login_too_long_for_ipmi_is_not_cut, start_afresh),
		cmocka_unit_test_setup(every_mixture_of_failures_ends_soon_with_a_sentence, start_afresh),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
