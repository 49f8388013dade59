/*
 * Opens IPMI 2.0 sessions, and learns which cipher suite and workarounds a BMC needs. A wrong password looks
 * like a missing workaround, and BMCs lock users out, so it is tried once where those are known, and at most
 * three times where they are not.
 */
#include "headnode/drivers/ipmi-login.h"

#include "headnode/drivers/ipmi-quirks.h"
#include "headnode/drivers/rmcp.h"
#include "lib/net.h"

#define SESSION_TIMEOUT_MS 10000
/* FreeIPMI drops a late answer once it has asked again, and a slow BMC would act twice. */
#define RETRANSMIT_MS 1000
#define SUITE_NEW 17
#define SUITE_OLD 3
/* Many BMCs need it, and without it they seem to refuse the password. */
#define QUIRKS_FIRST QUIRK_OPENSESSPRIV
#define REFUSALS_MAX 3
#define WAYS_MAX 8

struct way {
	uint32_t suite, quirks;
};

struct search {
	struct ipmi_session *session;
	struct bmc_errand *errand;
	const char *password;
	struct {
		struct way way;
		int errnum;
	} failed[WAYS_MAX];
	size_t count, refusals;
};

static unsigned library_flags(uint32_t quirks)
{
	return (quirks & QUIRK_AUTHCAP ? IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_AUTHENTICATION_CAPABILITIES
				       : 0) |
	       (quirks & QUIRK_INTEL20 ? IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_INTEL_2_0_SESSION : 0) |
	       (quirks & QUIRK_SUPERMICRO20 ? IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_SUPERMICRO_2_0_SESSION
					    : 0) |
	       (quirks & QUIRK_OPENSESSPRIV ? IPMI_WORKAROUND_FLAGS_OUTOFBAND_2_0_OPEN_SESSION_PRIVILEGE : 0);
}

static bool needs_administrator(const struct bmc_errand *errand)
{
	return errand->command == BMC_SET_PASSWORD || errand->command == BMC_RESTART;
}

static bool refuses_login(int errnum)
{
	return errnum == IPMI_ERR_PASSWORD_INVALID || errnum == IPMI_ERR_USERNAME_INVALID ||
	       errnum == IPMI_ERR_K_G_INVALID;
}

/* No other suite or workaround would change these. */
static bool ends_search(int errnum)
{
	return errnum == IPMI_ERR_SUCCESS || errnum == IPMI_ERR_CONNECTION_TIMEOUT ||
	       errnum == IPMI_ERR_BMC_BUSY || errnum == IPMI_ERR_IPMI_2_0_UNAVAILABLE ||
	       errnum == IPMI_ERR_SYSTEM_ERROR || errnum == IPMI_ERR_OUT_OF_MEMORY;
}

/* Gives FreeIPMI's error number. */
static int shake_hands(const struct search *search, struct way way)
{
	const struct bmc_login *login = &search->errand->login;
	uint8_t privilege = needs_administrator(search->errand) ? IPMI_PRIVILEGE_LEVEL_ADMIN
								: IPMI_PRIVILEGE_LEVEL_OPERATOR;
	if (ipmi_ctx_open_outofband_2_0(search->session->ctx, format_address(login->address).s, login->user,
					search->password, NULL, 0, privilege, way.suite, SESSION_TIMEOUT_MS,
					RETRANSMIT_MS, library_flags(way.quirks), IPMI_FLAGS_DEFAULT) == 0)
		return IPMI_ERR_SUCCESS;
	return ipmi_ctx_errnum(search->session->ctx) ?: IPMI_ERR_INTERNAL_ERROR;
}

/* Likewise. A way that has failed before is not tried again. */
static int try_way(struct search *search, struct way way)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->failed[i].way.suite == way.suite && search->failed[i].way.quirks == way.quirks)
			return search->failed[i].errnum;
	struct bmc_traits *traits = &search->errand->login.traits;
	int errnum = shake_hands(search, way);
	/* A BMC whose last answer of the handshake was lost may not repeat it. */
	if (errnum == IPMI_ERR_SESSION_TIMEOUT && way.suite == (traits->cipher_suite ?: SUITE_OLD))
		errnum = shake_hands(search, way);
	if (errnum == IPMI_ERR_SUCCESS) {
		traits->cipher_suite = way.suite;
		traits->workarounds = way.quirks;
	}
	search->refusals += refuses_login(errnum);
	search->failed[search->count].way = way;
	search->failed[search->count++].errnum = errnum;
	return errnum;
}

/* The workarounds to try after a failure with @quirks; the same if none is left. */
static uint32_t next_quirks(uint32_t quirks, int errnum)
{
	if (quirks & QUIRK_INTEL20 || !(quirks & QUIRK_OPENSESSPRIV))
		return quirks;
	if (errnum == IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED)
		return quirks & ~QUIRK_OPENSESSPRIV;
	if (!refuses_login(errnum))
		return quirks;
	/* Together with opensesspriv, supermicro20 does all that sun20 does. */
	uint32_t likely = errnum == IPMI_ERR_PASSWORD_INVALID ? QUIRK_SUPERMICRO20 : QUIRK_AUTHCAP;
	return quirks & likely ? (quirks & ~QUIRK_SUPERMICRO20) | QUIRK_INTEL20 : quirks | likely;
}

static bool may_go_on(const struct search *search, int errnum)
{
	return !ends_search(errnum) && search->refusals < REFUSALS_MAX && search->count < WAYS_MAX;
}

static int learn(struct search *search)
{
	struct way way = { SUITE_NEW, QUIRKS_FIRST };
	int errnum = try_way(search, way);
	/* FreeIPMI may have believed wrong capabilities, and not have asked at all. */
	if (errnum == IPMI_ERR_USERNAME_INVALID || errnum == IPMI_ERR_K_G_INVALID) {
		way.quirks |= QUIRK_AUTHCAP;
		errnum = try_way(search, way);
	}
	/* Some BMCs offer the new suite and then fail it, in any way at all. */
	way.suite = SUITE_OLD;
	/* One that got as far as the password with it is too young for the other workarounds. */
	bool young = errnum == IPMI_ERR_PASSWORD_INVALID;
	while (may_go_on(search, errnum)) {
		errnum = try_way(search, way);
		uint32_t quirks = next_quirks(way.quirks, errnum);
		if (young || quirks == way.quirks)
			break;
		way.quirks = quirks;
	}
	return errnum;
}

static int log_in(struct search *search)
{
	const struct bmc_traits *traits = &search->errand->login.traits;
	if (traits->cipher_suite != SUITE_NEW && traits->cipher_suite != SUITE_OLD)
		return learn(search);
	int errnum = try_way(search, (struct way){ traits->cipher_suite, traits->workarounds });
	/* Only intel20 makes a BMC that no longer needs it refuse a good login. */
	if (ends_search(errnum) || (refuses_login(errnum) && !(traits->workarounds & QUIRK_INTEL20)))
		return errnum;
	return learn(search);
}

static bool saw(const struct search *search, int errnum)
{
	for (size_t i = 0; i < search->count; i++)
		if (search->failed[i].errnum == errnum)
			return true;
	return false;
}

/*
 * FreeIPMI has the same errors for a refused suite as for a refused user or privilege, and cannot read the
 * short form of a refusal at all.
 */
static int check_suites(const struct search *search)
{
	int r = rmcp_offer_suite(search->errand->login.address, SUITE_OLD);
	return r == BMC_NO_CIPHER ? rmcp_offer_suite(search->errand->login.address, SUITE_NEW) : r;
}

static int explain(const struct search *search, int last)
{
	struct bmc_errand *errand = search->errand;
	struct address_text address = format_address(errand->login.address);
	const char *user = errand->login.user;
	if (saw(search, IPMI_ERR_PASSWORD_INVALID))
		return err_set(&errand->err, BMC_WRONG_LOGIN,
			       "the BMC at %s refused user '%s' (wrong password); check the login", address.s,
			       user);
	if (saw(search, IPMI_ERR_USERNAME_INVALID))
		return err_set(&errand->err, BMC_WRONG_LOGIN,
			       "the BMC at %s refused user '%s' (no such user); check the login", address.s,
			       user);
	if (saw(search, IPMI_ERR_K_G_INVALID))
		return err_set(&errand->err, BMC_WRONG_LOGIN,
			       "the BMC at %s wants a K_g key besides the password; clear that key",
			       address.s);
	if (last == IPMI_ERR_IPMI_2_0_UNAVAILABLE)
		return err_set(&errand->err, BMC_NO_CIPHER,
			       "the BMC at %s has no cipher suite, since it speaks only IPMI 1.5", address.s);
	if (ends_search(last) || last == IPMI_ERR_SESSION_TIMEOUT)
		return ipmi_explain(errand, last);
	int r = check_suites(search);
	if (r == BMC_NO_CIPHER)
		return err_set(&errand->err, r,
			       "the BMC at %s takes neither cipher suite 17 nor 3; enable one", address.s);
	if (r < 0)
		return ipmi_explain(errand, r == BMC_BUSY          ? IPMI_ERR_BMC_BUSY
					    : r == BMC_UNREACHABLE ? IPMI_ERR_SESSION_TIMEOUT
								   : IPMI_ERR_IPMI_ERROR);
	/* The login itself may be good. */
	if (last == IPMI_ERR_PRIVILEGE_LEVEL_CANNOT_BE_OBTAINED)
		return err_set(&errand->err, needs_administrator(errand) ? BMC_UNSUPPORTED : BMC_WRONG_LOGIN,
			       "the BMC at %s does not let user '%s' be an %s; raise its privilege",
			       address.s, user, needs_administrator(errand) ? "administrator" : "operator");
	if (last == IPMI_ERR_BAD_RMCPPLUS_STATUS_CODE || last == IPMI_ERR_CIPHER_SUITE_ID_UNAVAILABLE)
		return err_set(&errand->err, BMC_WRONG_LOGIN,
			       "the BMC at %s refused user '%s'; check the login", address.s, user);
	return ipmi_explain(errand, last);
}

int ipmi_open(struct bmc_errand *errand, const char *password, void **ret_session)
{
	if (strlen(errand->login.user) > IPMI_MAX_USER_NAME_LENGTH ||
	    strlen(password) > IPMI_2_0_MAX_PASSWORD_LENGTH)
		return err_set(
			&errand->err, BMC_WRONG_LOGIN,
			"the BMC at %s cannot take this login: IPMI has 16 bytes for a user and 20 for a "
			"password",
			format_address(errand->login.address).s);
	AUTO(ipmi_closep)
	void *session = xmemdup(&(struct ipmi_session){ ipmi_ctx_create() }, sizeof(struct ipmi_session));
	struct search search = { .session = session, .errand = errand, .password = password };
	if (!search.session->ctx)
		abort();
	int errnum = log_in(&search);
	if (errnum != IPMI_ERR_SUCCESS)
		return explain(&search, errnum);
	*ret_session = TAKE(session);
	return 0;
}

void ipmi_close(void *session)
{
	/* That logs out first. */
	ipmi_ctx_destroy(((struct ipmi_session *)session)->ctx);
	free(session);
}
