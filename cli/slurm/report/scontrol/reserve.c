/* scontrol create, update and delete, for reservations. */
#include "cli/slurm/report/scontrol/scontrol.h"
#include "cli/slurm/report/sinfo/reservations.h"
#include "cli/slurm/submit/values.h"
#include "lib/text.h"
#include "lib/units.h"

/* What Slurm makes of a Duration without end. */
#define YEAR_S ((int64_t)365 * 24 * 3600)

static const struct setting {
	const char *name;
	size_t least_letters;
	const char *key;
	enum {
		WORD,
		LIST, /* it takes += and -= */
		MOMENT,
		LENGTH,
		COUNT,
	} kind;
} settings[] = {
	{ "Accounts", 1, "accounts", LIST },
	{ "Comment", 3, "comment", WORD },
	{ "Duration", 1, "duration_s", LENGTH },
	{ "EndTime", 1, "end_s", MOMENT },
	{ "Features", 2, "features", WORD },
	{ "Flags", 2, "flags", LIST },
	{ "Groups", 1, "groups", LIST },
	{ "NodeCnt", 5, "node_count", COUNT },
	{ "NodeCount", 5, "node_count", COUNT },
	{ "Nodes", 5, "nodes", WORD },
	{ "PartitionName", 1, "partition", WORD },
	{ "ReservationName", 3, "name", WORD },
	{ "Name", 4, "name", WORD },
	{ "StartTime", 1, "start_s", MOMENT },
	{ "Users", 1, "users", LIST },
};

static int refuse(const char *word, struct err *err)
{
	AUTO(buf_free) struct buf known = { 0 };
	for (size_t i = 0; i < ARRAY_SIZE(settings); i++)
		buf_printf(&known, " %s", settings[i].name);
	return err_set(err, -EINVAL,
		       "'%.60s' is not supported; a reservation is of whole nodes, and its keys are%s", word,
		       buf_str(&known));
}

/* Adds the words of @list to @out, but for those in @but and those that it has. */
static void add_words(struct buf *out, const char *list, const char *but)
{
	AUTO(freep) char *copy = xstrdup(list);
	for (char *rest = copy, *word; (word = strsep(&rest, ","));)
		if (*(word = text_trim(word)) && !text_list_has_any_case(but, word) &&
		    !text_list_has(buf_str(out), word))
			buf_printf(out, "%s%s", out->len ? "," : "", word);
}

static int set_list(const char *key, char sign, const char *value, const json_t *old, json_t *fields,
		    struct err *err)
{
	if (*value == '-' || strstr(value, ",-"))
		return err_set(err, -EINVAL,
			       "name those who may use it: a list of those who may not is not supported");
	AUTO(buf_free) struct buf list = { 0 };
	if (sign)
		add_words(&list, js_str(fields, key) ?: js_str_or_empty(old, key), sign == '-' ? value : "");
	if (sign != '-')
		add_words(&list, value, "");
	js_set_text(fields, key, buf_str(&list));
	return 0;
}

static int set_number(const struct setting *setting, char sign, const char *value, const json_t *old,
		      json_t *fields, struct err *err)
{
	int64_t number = 0;
	int r = (setting->kind == MOMENT   ? take_moment
		 : setting->kind == LENGTH ? take_time_limit
					   : take_count)(value, &number, err);
	if (setting->kind == MOMENT)
		number /= SECOND_MS;
	if (setting->kind == LENGTH && number == TIME_UNLIMITED && !value[strspn(value, "0:-")])
		return err_set(err, -EINVAL, "expected a length of time, or UNLIMITED for a year");
	if (setting->kind == LENGTH && number == TIME_UNLIMITED)
		number = YEAR_S;
	if (sign)
		number = js_int(old, "end_s") - js_int(old, "start_s") + (sign == '-' ? -number : number);
	if (r >= 0 && number <= 0)
		return err_set(err, -EINVAL, "nothing would be left of it");
	js_set_int(fields, setting->key, number);
	return r;
}

/* @old is NULL for a new reservation. */
static int add_setting(const char *word, const json_t *old, json_t *fields, struct err *err)
{
	size_t len = strcspn(word, "=");
	char sign = len && word[len] && strchr("+-", word[len - 1]) ? word[len - 1] : 0;
	AUTO(freep) char *name = xmemdup(word, len - (sign != 0));
	const struct setting *setting = settings, *end = settings + ARRAY_SIZE(settings);
	while (setting < end && !is_short_for(name, setting->name, setting->least_letters))
		setting++;
	if (setting == end || !word[len])
		return refuse(word, err);
	const char *value = streq(word + len + 1, "(null)") ? "" : word + len + 1;
	if (sign && (!old || (setting->kind != LIST && setting->kind != LENGTH)))
		return err_set(err, -EINVAL, "%s takes no %c= here", setting->name, sign);
	/* As in Slurm, an update's Flags= adds to those that are set. */
	if (!sign && streq(setting->key, "flags"))
		sign = '+';
	int r = 0;
	if (setting->kind == WORD)
		js_set_text(fields, setting->key, value);
	else if (setting->kind == LIST)
		r = set_list(setting->key, sign, value, old, fields, err);
	else
		r = set_number(setting, sign, value, old, fields, err);
	return r < 0 ? err_prefix(err, r, "Invalid %s value", setting->name) : 0;
}

static int send_settings(char **words, const json_t *old, struct msg *ret_answer, struct err *err)
{
	AUTO_JSON *fields = js_pack("{s:b}", "create", !old);
	for (; *words; words++) {
		int r = add_setting(*words, old, fields, err);
		if (r < 0)
			return r;
	}
	if (!old && !js_int(fields, "start_s"))
		return err_set(err, -EINVAL, "A start time must be given, such as StartTime=now");
	if (js_int(fields, "end_s") ? js_int(fields, "duration_s") : !old && !js_int(fields, "duration_s"))
		return err_set(err, -EINVAL, "An end time or duration must be given, and not both");
	client_add_request_id(fields);
	return client_ask("reservation.set", TAKE(fields), ret_answer, err);
}

int create_reservation(UNUSED const struct scontrol *scontrol, char **words)
{
	AUTO(msg_free) struct msg answer = { 0 };
	struct err err;
	if (send_settings(words, NULL, &answer, &err) < 0)
		return complain(1, "Error creating the reservation: %s", err.text);
	printf("Reservation created: %s\n", js_str_or_empty(answer.header, "name"));
	return 0;
}

int update_reservation(UNUSED const struct scontrol *scontrol, char **words)
{
	const char *name = "";
	for (char **word = words; *word; word++)
		name = value_of(*word, "ReservationName", 3) ?: name;
	AUTO_JSON *list = NULL;
	struct err err;
	int r = access_fetch("reservations", &list, &err);
	const json_t *old = NULL;
	for (size_t i = 0; i < json_array_size(list); i++)
		if (strcasecmp(name, js_str_or_empty(json_array_get(list, i), "name")) == 0)
			old = json_array_get(list, i);
	if (r >= 0 && !old)
		r = err_set(&err, -ENOENT, "Requested reservation is invalid: there is no '%.60s'", name);
	if (r < 0 || send_settings(words, old, NULL, &err) < 0)
		return complain(1, "Error updating the reservation: %s", err.text);
	puts("Reservation updated.");
	return 0;
}

int delete_reservation(UNUSED const struct scontrol *scontrol, char **words)
{
	struct err err;
	if (client_ask("reservation.delete", js_pack("{s:o}", "name", js_text(words[0])), NULL, &err) < 0)
		return complain(1, "%s", err.text);
	return 0;
}
