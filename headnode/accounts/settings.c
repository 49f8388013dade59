/* The settings of sacctmgr, by Slurm's names. */
#include <sys/param.h>

#include "headnode/accounts/edit.h"
#include "lib/text.h"
#include "lib/units.h"

#define TEXT_BYTES_MAX 1000
#define AMOUNT_MAX ((int64_t)INT32_MAX - 1)

#define SETTING(member) FIELD(struct settings, member)

const struct field settings_fields[] = {
	SETTING(added),        SETTING(deny_on_limit),   SETTING(adopted),     SETTING(description),
	SETTING(organization), SETTING(default_account), SETTING(default_qos), SETTING(qos),
	SETTING(request),      SETTING(shares),          SETTING(priority),    { 0 },
};

struct settings settings_default(void)
{
	struct settings settings = { .shares = 1 };
	for (int scope = 0; scope < SCOPE_COUNT; scope++)
		for (int measure = 0; measure < MEASURE_COUNT; measure++)
			settings.limits[scope][measure] = NO_LIMIT;
	return settings;
}

struct settings settings_copy(const struct settings *settings)
{
	struct settings copy = *settings;
	fields_unshare(settings_fields, &copy);
	return copy;
}

void settings_free(struct settings *settings)
{
	fields_free(settings_fields, settings);
}

struct key;

/* One "Key=value" on its way into an entry. */
struct assignment {
	struct edits *edits;
	struct entry *entry;
	const struct key *key;
	char sign; /* '=', or that of "+=" or "-=" */
	const char *value;
};

typedef int assign_fn(const struct assignment *to, struct err *err);

struct key {
	const char *names; /* with commas between */
	unsigned kinds;
	assign_fn *assign;
	enum limit_scope scope;
	enum limit_measure measure;
};

static bool clears(const char *value)
{
	return streq(value, "-1") || !*value;
}

static int parse_limit(const char *text, enum limit_measure measure, int64_t *ret, struct err *err)
{
	*ret = NO_LIMIT;
	if (streq(text, "-1") || strcasecmp(text, "unlimited") == 0 || strcasecmp(text, "infinite") == 0)
		return 0;
	if (measure == MEASURE_WALL_S) {
		int r = parse_duration(text, ret, err);
		if (r >= 0 && (*ret == TIME_UNLIMITED || *ret > AMOUNT_MAX))
			return err_set(err, -ERANGE, "expected a time above 0, or -1 for no limit");
		/* Whole minutes, which is what a dump has. */
		*ret = roundup(*ret, 60);
		return r;
	}
	if (measure != MEASURE_MEMORY_MB)
		return parse_int(text, NO_LIMIT, AMOUNT_MAX, ret, err);
	int r = parse_size(text, MIB, ret, err);
	if (r >= 0)
		*ret = *ret / MIB + (*ret % MIB != 0);
	return r;
}

static int set_measure(const struct assignment *to, enum limit_measure measure, const char *text,
		       struct err *err)
{
	int64_t *limit = &to->entry->set.limits[to->key->scope][measure];
	int r = parse_limit(text, measure, limit, err);
	if (r >= 0 && to->entry == to->edits->accounts->root && to->key->scope == SCOPE_GROUP &&
	    measure != MEASURE_SUBMITTED && *limit != NO_LIMIT)
		return err_set(err, -ENOTSUP,
			       "root is the whole cluster; set it on an account below, or on a QOS");
	return r;
}

static int set_limit(const struct assignment *to, struct err *err)
{
	return set_measure(to, to->key->measure, to->value, err);
}

static const char *const tres_names[] = { [MEASURE_CPUS] = "cpu",
					  [MEASURE_MEMORY_MB] = "mem",
					  [MEASURE_GPUS] = "gres/gpu",
					  [MEASURE_NODES] = "node" };

static int set_tres(const struct assignment *to, struct err *err)
{
	AUTO(freep) char *copy = xstrdup(clears(to->value) ? "cpu=-1,mem=-1,gres/gpu=-1,node=-1" : to->value);
	int r = 0;
	for (char *rest = copy, *amount; r >= 0 && (amount = strsep(&rest, ","));) {
		const char *name = text_trim(strsep(&amount, "="));
		int measure = text_index(tres_names, ARRAY_SIZE(tres_names), name);
		if (measure < 0 || !amount)
			return err_set(err, -EINVAL,
				       "expected cpu=N, mem=SIZE, node=N or gres/gpu=N, not '%.60s'", name);
		r = set_measure(to, measure, text_trim(amount), err);
	}
	return r;
}

static int set_shares(const struct assignment *to, struct err *err)
{
	if (strcasecmp(to->value, "parent") == 0 || streq(to->value, "2147483647"))
		return err_set(err, -ENOTSUP, "Drover has no Fairshare=parent; give a number, such as 1");
	return parse_int(streq(to->value, "-1") ? "1" : to->value, 1, AMOUNT_MAX, &to->entry->set.shares,
			 err);
}

static int set_priority(const struct assignment *to, struct err *err)
{
	return parse_int(streq(to->value, "-1") ? "0" : to->value, 0, UINT32_MAX, &to->entry->set.priority,
			 err);
}

static int set_text(char **slot, const char *value, struct err *err)
{
	AUTO(freep) char *printable = text_printable(value, strlen(value));
	if (!streq(printable, value) || strlen(value) > TEXT_BYTES_MAX)
		return err_set(err, -EINVAL, "expected at most %d bytes of plain text", TEXT_BYTES_MAX);
	str_replace(slot, *value ? value : NULL);
	return 0;
}

static int set_description(const struct assignment *to, struct err *err)
{
	return set_text(&to->entry->set.description, to->value, err);
}

static int set_organization(const struct assignment *to, struct err *err)
{
	return set_text(&to->entry->set.organization, to->value, err);
}

static int set_parent(const struct assignment *to, struct err *err)
{
	struct entry *parent;
	int r = edits_find(to->edits, ENTRY_ACCOUNT, to->value, &parent, err);
	if (r < 0)
		return r;
	if (entry_within(parent, to->entry))
		return err_set(err, -ELOOP, "that would make a cycle, with account %s below itself",
			       to->entry->name);
	to->entry->set.parent = parent;
	return 0;
}

/* The account may come later in a file, so edits_check() looks for it. */
static int set_default_account(const struct assignment *to, struct err *err)
{
	edits_touch(to->edits, to->entry->user);
	return *to->value ? set_text(&to->entry->user->set.default_account, to->value, err)
			  : err_set(err, -EINVAL, "expected one of the user's accounts");
}

static int set_default_qos(const struct assignment *to, struct err *err)
{
	struct entry *qos = NULL;
	int r = clears(to->value) ? 0 : edits_find(to->edits, ENTRY_QOS, to->value, &qos, err);
	str_replace(&to->entry->set.default_qos, qos ? qos->name : NULL);
	return r;
}

static int set_qos(const struct assignment *to, struct err *err)
{
	char **list = &to->entry->set.qos;
	if (to->sign == '=')
		str_replace(list, NULL);
	AUTO(freep) char *copy = xstrdup(to->value);
	for (char *rest = clears(copy) ? NULL : copy, *word; (word = strsep(&rest, ","));) {
		word = text_trim(word);
		char sign = *word == '+' || *word == '-' ? *word++ : to->sign;
		struct entry *qos;
		if (!*word)
			continue;
		int r = edits_find(to->edits, ENTRY_QOS, word, &qos, err);
		if (r < 0)
			return r;
		if (sign == '=' && *list && !qos_list_replaces(*list))
			return err_set(err, -EINVAL, "give every QOS a + or a -, or none");
		bool whole = qos_list_replaces(*list);
		qos_list_set(list, qos->name, !whole ? sign : sign == '-' ? 0 : '=');
		if (whole && !*list)
			return err_set(err, -EINVAL, "that would leave %s no QOS", entry_title(to->entry).s);
	}
	return 0;
}

static int set_flags(const struct assignment *to, struct err *err)
{
	if (!clears(to->value) && strcasecmp(to->value, "DenyOnLimit") != 0)
		return err_set(err, -ENOTSUP, "the only flag that Drover has is DenyOnLimit");
	to->entry->set.deny_on_limit = !clears(to->value) && to->sign != '-';
	return 0;
}

static int set_usage(const struct assignment *to, struct err *err)
{
	edits_touch(to->edits, to->entry)->clear_usage = true;
	return streq(to->value, "0") ? 0 : err_set(err, -EINVAL, "usage can only be set to 0");
}

/* Slurm's dump says this of root. */
static int set_admin_level(const struct assignment *to, struct err *err)
{
	const char *level = streq(to->entry->name, "root") ? "Administrator" : "None";
	if (*to->value && strncasecmp(level, to->value, strlen(to->value)) == 0)
		return 0;
	return err_set(err, -ENOTSUP,
		       "the admins are root and the head node's own user, and sacctmgr cannot change that");
}

#define ACCOUNT (1u << ENTRY_ACCOUNT)
#define MEMBER (1u << ENTRY_MEMBER)
#define QOS (1u << ENTRY_QOS)
#define ANY (ACCOUNT | MEMBER | QOS)

static const struct key keys[] = {
	{ "Parent", ACCOUNT, .assign = set_parent },
	{ "Fairshare,Shares", ACCOUNT | MEMBER, .assign = set_shares },
	{ "Description", ACCOUNT | QOS, .assign = set_description },
	{ "Organization", ACCOUNT, .assign = set_organization },
	{ "DefaultAccount", MEMBER, .assign = set_default_account },
	{ "AdminLevel", MEMBER, .assign = set_admin_level },
	{ "QOS,QosLevel", ACCOUNT | MEMBER, .assign = set_qos },
	{ "DefaultQOS,DefQOS", ACCOUNT | MEMBER, .assign = set_default_qos },
	{ "RawUsage", ACCOUNT | MEMBER, .assign = set_usage },
	{ "Priority", QOS, .assign = set_priority },
	{ "Flags", QOS, .assign = set_flags },
	{ "GrpJobs", ANY, set_limit, SCOPE_GROUP, MEASURE_JOBS },
	{ "GrpSubmitJobs", ANY, set_limit, SCOPE_GROUP, MEASURE_SUBMITTED },
	{ "GrpTRES", ANY, set_tres, .scope = SCOPE_GROUP },
	{ "GrpCPUs", ANY, set_limit, SCOPE_GROUP, MEASURE_CPUS },
	{ "GrpMemory", ANY, set_limit, SCOPE_GROUP, MEASURE_MEMORY_MB },
	{ "GrpNodes", ANY, set_limit, SCOPE_GROUP, MEASURE_NODES },
	{ "MaxTRES,MaxTRESPerJob,MaxTRESPJ", ANY, set_tres, .scope = SCOPE_JOB },
	{ "MaxCPUs,MaxCPUsPerJob", ANY, set_limit, SCOPE_JOB, MEASURE_CPUS },
	{ "MaxNodes,MaxNodesPerJob", ANY, set_limit, SCOPE_JOB, MEASURE_NODES },
	{ "MaxWall,MaxWallDurationPerJob", ANY, set_limit, SCOPE_JOB, MEASURE_WALL_S },
	{ "MaxJobs", ACCOUNT | MEMBER, set_limit, SCOPE_USER, MEASURE_JOBS },
	{ "MaxSubmitJobs", ACCOUNT | MEMBER, set_limit, SCOPE_USER, MEASURE_SUBMITTED },
	{ "MaxJobsPerUser,MaxJobsPU,MaxJobs", QOS, set_limit, SCOPE_USER, MEASURE_JOBS },
	{ "MaxSubmitJobsPerUser,MaxSubmitJobsPU,MaxSubmitPU,MaxSubmitJobs,MaxSubmit", QOS, set_limit,
	  SCOPE_USER, MEASURE_SUBMITTED },
	{ "MaxTRESPerUser,MaxTRESPU", QOS, set_tres, .scope = SCOPE_USER },
	{ "MaxCPUsPerUser,MaxCPUsPU", QOS, set_limit, SCOPE_USER, MEASURE_CPUS },
	{ "MaxNodesPerUser,MaxNodesPU", QOS, set_limit, SCOPE_USER, MEASURE_NODES },
	{ "MaxJobsPerAccount,MaxJobsPA", QOS, set_limit, SCOPE_ACCOUNT, MEASURE_JOBS },
	{ "MaxSubmitJobsPerAccount,MaxSubmitJobsPA,MaxSubmitPA", QOS, set_limit, SCOPE_ACCOUNT,
	  MEASURE_SUBMITTED },
	{ "MaxTRESPerAccount,MaxTRESPA", QOS, set_tres, .scope = SCOPE_ACCOUNT },
	{ "MaxCPUsPerAccount,MaxCPUsPA", QOS, set_limit, SCOPE_ACCOUNT, MEASURE_CPUS },
	{ "MaxNodesPerAccount,MaxNodesPA", QOS, set_limit, SCOPE_ACCOUNT, MEASURE_NODES },
	{ 0 },
};

void limit_name(enum entry_kind kind, enum limit_scope scope, enum limit_measure measure, struct buf *out)
{
	bool tres = measure < ARRAY_SIZE(tres_names) && tres_names[measure];
	const struct key *key = keys;
	while (key->names &&
	       !(key->kinds & 1u << kind && key->scope == scope &&
		 (tres ? key->assign == set_tres : key->assign == set_limit && key->measure == measure)))
		key++;
	const char *names = key->names ?: "limit";
	buf_printf(out, "%.*s%s%s", (int)strcspn(names, ","), names, tres ? " " : "",
		   tres ? tres_names[measure] : "");
}

/* The length of the shortest of @names that starts with @word, or SIZE_MAX. */
static size_t shortest_match(const char *names, const char *word)
{
	size_t shortest = SIZE_MAX;
	for (; *names; names += strcspn(names, ","), names += *names == ',')
		if (strncasecmp(names, word, strlen(word)) == 0)
			shortest = MIN(shortest, strcspn(names, ","));
	return shortest;
}

/* A name may be cut short, as long as it fits only one key. */
static int find_key(const struct entry *entry, const char *word, const struct key **ret_key, struct err *err)
{
	size_t matches = 0, best = SIZE_MAX;
	for (const struct key *key = keys; *word && key->names; key++) {
		size_t len = key->kinds & 1u << entry->kind ? shortest_match(key->names, word) : SIZE_MAX;
		matches += len != SIZE_MAX;
		if (len < best) {
			best = len;
			*ret_key = key;
		}
	}
	if (matches == 1 || best == strlen(word))
		return 0;
	if (matches)
		return err_set(err, -EINVAL, "Ambiguous option: %.60s; spell it out", word);
	AUTO(buf_free) struct buf known = { 0 };
	for (const struct key *key = keys; key->names; key++)
		if (key->kinds & 1u << entry->kind)
			buf_printf(&known, " %.*s", (int)strcspn(key->names, ","), key->names);
	return err_set(err, -ENOTSUP, "Unknown option: %.60s. For %.60s, Drover has:%s", word,
		       entry_title(entry).s, buf_str(&known));
}

int edits_set(struct edits *edits, struct entry *entry, const char *key, const char *value, struct err *err)
{
	AUTO(freep) char *word = xstrdup(key);
	struct assignment to = { edits, entry, .sign = '=', .value = value };
	char *last = word + strlen(word) - (*word != '\0');
	if (*last == '+' || *last == '-') {
		to.sign = *last;
		*last = '\0';
	}
	int r = find_key(entry, word, &to.key, err);
	if (r < 0)
		return r;
	if (to.sign != '=' && to.key->assign != set_qos && to.key->assign != set_flags)
		return err_set(err, -EINVAL, "%.60s is not a list, so it takes = and not %c=", word, to.sign);
	edits_touch(edits, entry);
	r = to.key->assign(&to, err);
	return r < 0 ? err_prefix(err, r, "%.60s=%.100s", key, value) : 0;
}
