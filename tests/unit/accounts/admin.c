#include "tests/unit/accounts/admin.h"

struct exchange *try_change(const char *words)
{
	AUTO(freep) char *copy = xstrdup(words);
	char *rest = copy;
	const char *verb = strsep(&rest, " "), *kind = strsep(&rest, " "), *name = strsep(&rest, " ");
	json_t *accounts = json_array(), *set = json_array();
	AUTO_JSON *one = js_pack("{s:s, s:s, s:[s], s:o, s:o}", "verb", verb, "kind", kind, "names", name,
				 "accounts", accounts, "set", set);
	for (char *value; (value = strsep(&rest, " "));) {
		const char *key = strsep(&value, "=");
		json_array_append_new(value ? set : accounts,
				      value ? js_pack("[s, s]", key, value) : json_string(key + 1));
	}
	AUTO(buf_free) struct buf text = { 0 };
	js_dump(one, &text);
	return admin("account.change", "{'changes': [%s]}", text.data);
}

const char *account_cell(const char *account, const char *user, int column)
{
	struct span rest = buf_span(&ask(as_user(BOB), "account.list", "{'usage': true}")->reply.payload);
	while (rest.len) {
		const char *cells[ACCOUNT_COLUMNS];
		for (int i = 0; i < ACCOUNT_COLUMNS; i++)
			cells[i] = span_next_field(&rest);
		if (streq(cells[ACCOUNT_NAME], account) && streq(cells[ACCOUNT_USER], user))
			return cells[column];
	}
	return NULL;
}

const char *reason_of(int64_t job)
{
	return listed(admin("job.list", "{'jobs': [%d]}", (int)job), 0, JOB_REASON);
}

const char *explanation_of(int64_t job)
{
	static struct buf sentence;
	buf_truncate(&sentence, 0);
	accounts_explain(world.cluster, job_of(job), &sentence);
	return buf_str(&sentence);
}

void restart(void)
{
	world_crash();
	world_run();
}
