#include "headnode/drivers/sol/session.h"

#include <fcntl.h>
#include <sys/socket.h>

#include "headnode/drivers/ipmi-quirks.h"
#include "lib/net.h"

/* Neither check protects anything, and BMCs get both wrong. */
#define NO_CHECKS                                                                                            \
	(IPMICONSOLE_WORKAROUND_IGNORE_SOL_PAYLOAD_SIZE | IPMICONSOLE_WORKAROUND_SKIP_CHANNEL_PAYLOAD_SUPPORT)

/* After a refusal comes the other privilege, and after two the next of these. */
static const unsigned ways[] = { 0, IPMICONSOLE_WORKAROUND_SERIAL_ALERTS_DEFERRED,
				 IPMICONSOLE_WORKAROUND_IGNORE_SOL_PORT };

static const struct {
	enum console_end end;
	const char *text;
} endings[IPMICONSOLE_ERR_ERRNUMRANGE] = {
	[IPMICONSOLE_ERR_CONNECTION_TIMEOUT] = { END_UNREACHABLE, "does not answer" },
	[IPMICONSOLE_ERR_SESSION_TIMEOUT] = { END_UNREACHABLE, "does not answer" },
	[IPMICONSOLE_ERR_SYSTEM_ERROR] = { END_UNREACHABLE, "cannot be reached from here" },
	[IPMICONSOLE_ERR_EXCESS_RETRANSMISSIONS_SENT] = { END_UNHEARD, "has stopped answering" },
	[IPMICONSOLE_ERR_SOL_STOLEN] = { END_STOLEN, "has given the console to another program" },
	[IPMICONSOLE_ERR_SOL_INUSE] = { END_IN_USE, "has given the console to another program" },
	[IPMICONSOLE_ERR_USERNAME_INVALID] = { END_WRONG_LOGIN, "refused the user's name; check the login" },
	[IPMICONSOLE_ERR_PASSWORD_INVALID] = { END_WRONG_LOGIN, "refused the password; check the login" },
	[IPMICONSOLE_ERR_K_G_INVALID] = { END_WRONG_LOGIN, "wants a K_g key, which Drover does not have" },
	[IPMICONSOLE_ERR_CIPHER_SUITE_ID_UNAVAILABLE] = { END_REFUSED, "refused the cipher suite" },
	[IPMICONSOLE_ERR_SOL_UNAVAILABLE] = { END_REFUSED,
					      "has serial over LAN switched off, for all or for this user" },
	[IPMICONSOLE_ERR_BMC_BUSY] = { END_BUSY, "is busy" },
};

/* For each packet, a thread goes through all of its sessions. So there are as many as the library allows. */
int sol_start(struct err *err)
{
	return ipmiconsole_engine_init(IPMICONSOLE_THREAD_COUNT_MAX, 0) < 0
		       ? err_sys(err, "cannot start libipmiconsole")
		       : 0;
}

int sol_open(struct sol_session *ret_session, const struct console_target *target,
	     const struct console_retry *retry, bool take, struct err *err)
{
	if (!target->cipher_suite)
		return err_set(err, -EINVAL, "no cipher suite has worked yet");
	struct bmc_traits traits = { .workarounds = target->workarounds };
	struct console_target login = *target;
	struct ipmiconsole_ipmi_config ipmi = {
		.username = login.user,
		.password = login.password,
		.privilege_level =
			retry->way % 2 ? IPMICONSOLE_PRIVILEGE_ADMIN : IPMICONSOLE_PRIVILEGE_OPERATOR,
		.cipher_suite_id = target->cipher_suite,
		.workaround_flags = NO_CHECKS | ways[retry->way / 2 % ARRAY_SIZE(ways)] |
				    ipmi_console_workarounds(&traits),
	};
	struct ipmiconsole_protocol_config protocol = { .session_timeout_len = CONSOLE_SILENCE_MS,
							.keepalive_timeout_len = CONSOLE_SILENCE_MS / 2,
							.retransmission_keepalive_timeout_len = 3000,
							.maximum_retransmission_count = 8 };
	struct ipmiconsole_engine_config engine = {
		.engine_flags = IPMICONSOLE_ENGINE_OUTPUT_ON_SOL_ESTABLISHED,
		.behavior_flags = take ? 0 : IPMICONSOLE_BEHAVIOR_ERROR_ON_SOL_INUSE,
	};
	if (target->nul_keepalive)
		engine.engine_flags |= IPMICONSOLE_ENGINE_SERIAL_KEEPALIVE;
	else if (!console_ignores_keepalives(retry))
		engine.engine_flags |= IPMICONSOLE_ENGINE_SERIAL_KEEPALIVE_EMPTY;

	ipmiconsole_ctx_t ctx =
		ipmiconsole_ctx_create(format_address(target->address).s, &ipmi, &protocol, &engine);
	if (!ctx)
		return err_sys(err, "cannot start a session");
	if (ipmiconsole_engine_submit(ctx, NULL, NULL) < 0) {
		err_format(err, "cannot start a session: %s", ipmiconsole_ctx_errormsg(ctx));
		ipmiconsole_ctx_destroy(ctx);
		return -EIO;
	}
	*ret_session = (struct sol_session){ .ctx = ctx, .fd = ipmiconsole_ctx_fd(ctx) };
	fcntl(ret_session->fd, F_SETFL, O_NONBLOCK);
	return 0;
}

void sol_send_break(const struct sol_session *session)
{
	ipmiconsole_ctx_generate_break(session->ctx);
}

void sol_hang_up(struct sol_session *session)
{
	shutdown(session->fd, SHUT_WR);
	session->closing = true;
}

enum console_end sol_finish(struct sol_session *session, const struct console_target *target,
			    struct err *ret_why)
{
	unsigned code = ipmiconsole_ctx_errnum(session->ctx);
	bool known = code < ARRAY_SIZE(endings) && endings[code].text;
	enum console_end end = session->closing ? END_CLOSED : known ? endings[code].end : END_REFUSED;
	struct address_text address = format_address(target->address);
	if (known)
		err_format(ret_why, "the BMC at %s %s", address.s, endings[code].text);
	else
		err_format(ret_why, "the BMC at %s refused the console (%s)", address.s,
			   ipmiconsole_ctx_strerror(code));
	close(session->fd);
	ipmiconsole_ctx_destroy(session->ctx);
	*session = (struct sol_session){ 0 };
	return end;
}
