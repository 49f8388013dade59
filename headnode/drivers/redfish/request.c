/* Requests as BMCs need them repeated and reworded, and what their refusals mean. */
#include <poll.h>

#include "headnode/drivers/redfish/redfish.h"
#include "lib/text.h"
#include "lib/units.h"

#define REDIRECTS_MAX 3
#define TASK_LIMIT_MS (20 * SECOND_MS)

static const char *const busy_ids[] = {
	"SYS518",                         /* iDRAC */
	"InvalidOperationForSystemState", /* iLO */
	"UnableToModifyDuringSystemPOST", /* iLO */
	"ResourceInUse",
	"ServiceTemporarilyUnavailable",
	"SessionLimitExceeded",
};

void redfish_learn(struct redfish *rf, uint32_t mask, uint32_t bits)
{
	uint32_t *workarounds = &rf->errand->login.traits.workarounds;
	*workarounds = (*workarounds & ~mask) | bits;
}

bool redfish_knows(const struct redfish *rf, uint32_t bits)
{
	return rf->errand->login.traits.workarounds & bits;
}

/* "Base.1.8.PasswordChangeRequired" without its registry. iLO 4 spells the key its own way. */
static const char *message_id(const json_t *message)
{
	const char *id = js_str(message, "MessageId") ?: js_str(message, "MessageID") ?:
							 js_str_or_empty(message, "code");
	return strrchr(id, '.') ? strrchr(id, '.') + 1 : id;
}

/* Those of an error, a resource or a task, the most telling first. */
static json_t *messages_of(const json_t *body)
{
	json_t *messages = json_array(), *error = json_object_get(body, "error");
	json_array_extend(messages, json_object_get(error ?: body, "@Message.ExtendedInfo"));
	json_array_extend(messages, json_object_get(body, "Messages"));
	json_array_append(messages, error);
	return messages;
}

static bool quotes_password(const struct redfish *rf, const char *text)
{
	const char *next = rf->errand->login.next_password;
	return text && ((*rf->password && strstr(text, rf->password)) || (*next && strstr(text, next)));
}

static int explain_refusal(struct redfish *rf, const char *method, const char *link, bool secret)
{
	long status = rf->reply.status;
	AUTO_JSON *messages = messages_of(rf->reply.body);
	const json_t *telling = json_array_get(messages, 0), *message;
	bool busy = status == 429 || (status >= 502 && status <= 504);
	size_t i;
	json_array_foreach(messages, i, message) {
		if (streq(message_id(message), "PasswordChangeRequired")) {
			const json_t *arguments = json_object_get(message, "MessageArgs");
			const char *account = json_string_value(json_array_get(arguments, 0));
			str_replace(&rf->account, account ? redfish_path_of(account) : NULL);
			return redfish_fail(rf, BMC_MUST_CHANGE_PASSWORD,
					    "demands a new password for user '%s' before anything else; see "
					    "'drover bmc rotate'",
					    rf->errand->login.user);
		}
		if (text_index(busy_ids, ARRAY_SIZE(busy_ids), message_id(message)) >= 0) {
			busy = true;
			telling = message;
		}
	}
	const char *id = message_id(telling);
	const char *sentence = js_str(telling, "Message") ?: js_str(telling, "message");
	if (secret || quotes_password(rf, sentence))
		sentence = NULL;
	if (quotes_password(rf, id))
		id = "";
	AUTO(freep)
	char *why = xasprintf("HTTP %ld%s%s%s%s", status, *id ? " " : "", id, sentence ? ": " : "",
			      sentence ?: "");
	if (busy)
		return redfish_fail(rf, BMC_BUSY, "is busy (%s)", why);
	if (status == 401)
		return redfish_fail(rf, BMC_WRONG_LOGIN, "refused user '%s': wrong user name or password",
				    rf->errand->login.user);
	if (status == 403)
		return redfish_fail(rf, rf->logged_in ? BMC_UNSUPPORTED : BMC_WRONG_LOGIN,
				    "does not allow user '%s' to %s %s (%s)", rf->errand->login.user, method,
				    link, why);
	if (status == 500 || status > 504 || status < 200 || status / 100 == 3)
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense to %s %s (%s)", method, link, why);
	return redfish_fail(rf, BMC_UNSUPPORTED, "refused %s %s (%s)", method, link, why);
}

int redfish_judge(struct redfish *rf, const char *method, const char *link, bool secret)
{
	return rf->reply.status / 100 == 2 ? 0 : explain_refusal(rf, method, link, secret);
}

static int request(struct redfish *rf, const char *method, const char *link, const json_t *body,
		   const char *if_match)
{
	AUTO(freep) char *at = xstrdup(link);
	bool reads = streq(method, "GET"), renewed = false, reworded = false, repeated = false;
	for (int redirects = 0;;) {
		int r = redfish_exchange(rf, method, at, body, if_match);
		long status = rf->reply.status;
		if (r < 0)
			return r;
		if (status == 406 && !reworded) {
			reworded = true;
			rf->errand->login.traits.workarounds ^= REDFISH_NO_IDENTITY;
		} else if (status == 401 && rf->token && !renewed) {
			renewed = true;
			r = redfish_new_session(rf);
		} else if (status == 500 && reads && !repeated) {
			repeated = true;
		} else if (rf->reply.location &&
			   (reads ? status / 100 == 3 : status == 307 || status == 308) &&
			   redirects++ < REDIRECTS_MAX) {
			str_replace(&at, rf->reply.location);
		} else {
			if (status == 406)
				rf->errand->login.traits.workarounds ^= REDFISH_NO_IDENTITY;
			return redfish_judge(rf, method, at, json_object_get(body, "Password"));
		}
		if (r < 0)
			return r;
	}
}

int redfish_get(struct redfish *rf, const char *link, json_t **resource)
{
	if (!link)
		return redfish_fail(rf, BMC_UNSUPPORTED, "does not offer that over Redfish");
	int r = request(rf, "GET", link, NULL, NULL);
	if (r < 0)
		return r;
	if (!rf->reply.body)
		return redfish_fail(rf, BMC_NONSENSE, "answered nonsense: %s is no JSON object", link);
	json_decref(*resource);
	*resource = json_incref(rf->reply.body);
	return 0;
}

int redfish_post(struct redfish *rf, const char *link, const json_t *body)
{
	return request(rf, "POST", link, body, NULL);
}

int redfish_await(struct redfish *rf)
{
	const char *link = rf->reply.location ?: js_str_or_empty(rf->reply.body, "@odata.id");
	if (rf->reply.status != 202 || !redfish_path_of(link))
		return 0;
	AUTO(freep) char *task = xstrdup(redfish_path_of(link));
	int64_t end_ms = clock_monotonic_ms() + TASK_LIMIT_MS;
	for (int pause_ms = 100; clock_monotonic_ms() < end_ms; pause_ms += pause_ms < 2000 ? pause_ms : 0) {
		poll(NULL, 0, pause_ms);
		int r = request(rf, "GET", task, NULL, NULL);
		long status = rf->reply.status;
		const char *state = js_str(rf->reply.body, "TaskState") ?: "Completed";
		if (status == 202 || status == 503)
			continue;
		/* These say nothing of the task, which may have ended and gone. */
		if (r < 0)
			return !status || status == 401 || status == 403 || status == 404 ? 0 : r;
		if (text_list_has("Exception,Killed,Cancelled", state))
			return explain_refusal(rf, "its task", task, true);
		if (streq(state, "Completed"))
			break;
	}
	return 0;
}

int redfish_patch(struct redfish *rf, const char *link, const json_t *body)
{
	static const uint32_t forms[] = { 0, REDFISH_STRONG_ETAG, REDFISH_NO_ETAG, REDFISH_ANY_ETAG };
	AUTO_JSON *resource = NULL;
	int r = redfish_get(rf, link, &resource);
	/* An account that must change its password may be allowed nothing else. */
	if (r < 0 && r != BMC_MUST_CHANGE_PASSWORD)
		return r;
	AUTO(freep) char *tag = r >= 0 && rf->reply.etag ? xstrdup(rf->reply.etag) : NULL;
	const char *const tags[] = { tag, tag ? text_after(tag, "W/") : NULL, NULL, "*" };
	size_t first = 0;
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++)
		first = redfish_knows(rf, forms[i]) ? i : first;
	for (size_t n = 0; n < ARRAY_SIZE(forms); n++) {
		size_t i = (first + n) % ARRAY_SIZE(forms);
		if (!tags[i] && forms[i] != REDFISH_NO_ETAG)
			continue;
		r = request(rf, "PATCH", link, body, tags[i]);
		if (r >= 0 && (tag || tags[i]))
			redfish_learn(rf, REDFISH_STRONG_ETAG | REDFISH_NO_ETAG | REDFISH_ANY_ETAG, forms[i]);
		if (rf->reply.status != 412 && rf->reply.status != 428)
			break;
	}
	return r < 0 ? r : redfish_await(rf);
}
