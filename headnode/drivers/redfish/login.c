/* Logging in and out. Basic authentication comes first, since it leaves nothing behind after a crash. */
#include <poll.h>

#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"
#include "lib/units.h"

#define SERVICE_ROOT "/redfish/v1/"
#define LOGOUT_TRIES 4
#define LOGOUT_LIMIT_MS (15 * SECOND_MS)

DEFINE_CLEANUP(void *, redfish_close)

/* Returns 0 with no rf->root for a service that wants a login even there. */
static int read_root(struct redfish *rf)
{
	int r = redfish_get(rf, SERVICE_ROOT, &rf->root);
	const json_t *error = json_object_get(rf->reply.body, "error");
	if (r == BMC_WRONG_LOGIN && json_object_get(error, "@Message.ExtendedInfo"))
		r = 0;
	else if (r >= 0 ? !js_str(rf->root, "RedfishVersion") && !redfish_link(rf->root, "Systems")
			: r == BMC_WRONG_LOGIN || r == BMC_UNSUPPORTED)
		r = redfish_fail(rf, BMC_NONSENSE, "answered nonsense: it has no Redfish service root");
	if (r >= 0)
		memcpy(rf->errand->login.traits.pin, rf->pin, sizeof(rf->pin));
	return r;
}

int redfish_probe(struct bmc_errand *errand)
{
	AUTO(redfish_closep) void *rf = redfish_new(errand);
	return read_root(rf);
}

/* A BMC has only a few sessions, and takes up to half an hour to forget one. */
static void end_session(struct redfish *rf)
{
	for (int i = 0; rf->session && i < LOGOUT_TRIES; i++) {
		poll(NULL, 0, i * 500);
		int r = redfish_exchange(rf, "DELETE", rf->session, NULL, NULL);
		if (r < 0 ? !rf->reply.hung_up : redfish_judge(rf, "DELETE", rf->session, true) != BMC_BUSY)
			break;
	}
	str_replace(&rf->session, NULL);
	str_replace(&rf->token, NULL);
}

static const char *sessions_link(const struct redfish *rf)
{
	return redfish_link(json_object_get(rf->root, "Links"), "Sessions");
}

int redfish_new_session(struct redfish *rf)
{
	end_session(rf);
	rf->sends_password = false;
	const char *link = sessions_link(rf);
	AUTO_JSON *login =
		json_pack("{s:s, s:s}", "UserName", rf->errand->login.user, "Password", rf->password);
	if (!link || !login)
		return redfish_fail(rf, BMC_UNSUPPORTED, "offers no session for this login");
	int r = redfish_exchange(rf, "POST", link, login, NULL);
	r = r < 0 ? r : redfish_judge(rf, "POST", link, true);
	if (r < 0)
		return r;
	/* The host in a Location may be the BMC's name for itself. */
	str_replace(&rf->session,
		    redfish_path_of(rf->reply.location ?: js_str_or_empty(rf->reply.body, "@odata.id")));
	str_replace(&rf->token, rf->reply.token);
	if (!rf->token || !rf->session)
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense: a session without a %s",
				    rf->token ? "location" : "token");
	return 0;
}

static int log_in(struct redfish *rf, bool by_session)
{
	rf->sends_password = !by_session;
	int r = by_session ? redfish_new_session(rf) : 0;
	if (r >= 0 && !rf->root)
		r = redfish_get(rf, SERVICE_ROOT, &rf->root);
	if (r >= 0 && !redfish_link(rf->root, "Systems"))
		return redfish_fail(rf, BMC_UNSUPPORTED, "manages no computer system");
	r = r < 0 ? r : redfish_get(rf, redfish_link(rf->root, "Systems"), &rf->systems);
	if (r >= 0 || r == BMC_MUST_CHANGE_PASSWORD)
		redfish_learn(rf, REDFISH_SESSION, by_session ? REDFISH_SESSION : 0);
	return r;
}

int redfish_open(struct bmc_errand *errand, const char *password, void **ret_session)
{
	AUTO(redfish_closep) void *session = redfish_new(errand);
	struct redfish *rf = session;
	text_copy(rf->password, sizeof(rf->password), password);
	int r = read_root(rf);
	if (r < 0)
		return r;
	bool by_session = redfish_knows(rf, REDFISH_SESSION);
	r = log_in(rf, by_session);
	if (by_session && r == BMC_UNSUPPORTED && !rf->token) {
		r = log_in(rf, false);
	} else if (!by_session && r == BMC_WRONG_LOGIN && rf->reply.status == 401 &&
		   !rf->reply.offers_basic) {
		/* Not otherwise, because each failed login counts towards a lock-out. */
		struct err first = errand->err;
		r = log_in(rf, true);
		if (r == BMC_UNSUPPORTED && !rf->token) {
			errand->err = first;
			r = BMC_WRONG_LOGIN;
		}
	}
	if (r < 0 && !(r == BMC_MUST_CHANGE_PASSWORD && errand->command == BMC_SET_PASSWORD))
		return r;
	rf->logged_in = true;
	*ret_session = TAKE(session);
	return 0;
}

void redfish_close(void *session)
{
	struct redfish *rf = session;
	/* The errand keeps its own outcome. */
	struct bmc_errand spare = { .login = rf->errand->login };
	rf->errand = &spare;
	rf->deadline_ms = clock_monotonic_ms() + LOGOUT_LIMIT_MS;
	end_session(rf);
	redfish_free(rf);
}
