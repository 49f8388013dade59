/* Slurm's flat file: lines such as "Account - 'bio':Fairshare=80", each under the last "Parent - 'root'". */
#include <inttypes.h>

#include "cli/slurm/accounts/sacctmgr.h"
#include "lib/text.h"

enum line_kind {
	LINE_ACCOUNT,
	LINE_USER,
	LINE_QOS,
	LINE_CLUSTER,
	LINE_PARENT,
};

static const char *const line_kinds[] = { "Account", "User", "QOS", "Cluster", "Parent" };

struct reader {
	json_t *changes;
	char *parent, *cluster;
	int line;
};

static void reader_free(struct reader *reader)
{
	free(reader->parent);
	free(reader->cluster);
}

static int read_settings(char *rest, json_t *set, struct err *err)
{
	AUTO(buf_free) struct buf pair = { 0 };
	int r;
	for (char *word; (r = next_word(&rest, ":", &word, err)) > 0;) {
		word = text_trim(word);
		/* As in MaxWall=1:00:00. */
		bool continues = pair.len && *word && !word[strspn(word, "0123456789")];
		if (pair.len && !continues && add_pair(set, pair.data, err) < 0)
			return -EINVAL;
		buf_truncate(&pair, continues ? pair.len : 0);
		buf_printf(&pair, "%s%s", continues ? ":" : "", word);
	}
	return r < 0 || !pair.len ? r : add_pair(set, pair.data, err);
}

static int read_line(struct reader *reader, char *rest, struct err *err)
{
	const char *head = text_trim(strsep(&rest, "-"));
	int kind = text_index(line_kinds, ARRAY_SIZE(line_kinds), head);
	char *name;
	if (kind < 0 || !rest)
		return err_set(err, -EINVAL,
			       "expected Cluster, Parent, Account, User or QOS, and then \" - 'NAME'\"");
	AUTO_JSON *set = json_array();
	int r = next_word(&rest, ":", &name, err);
	if (r < 0)
		return r;
	name = text_trim(name);
	AUTO_JSON *given = json_string(name);
	if (!*name || !given)
		return err_set(err, -EINVAL, "the name is missing, or is not UTF-8");
	/* A file that only changes an account's settings must not move it. */
	if (kind == LINE_ACCOUNT && reader->parent)
		json_array_append_new(set, js_pack("[s, s]", "Parent", reader->parent));
	r = read_settings(rest, set, err);
	if (r < 0)
		return r;
	if (kind == LINE_PARENT) {
		str_replace(&reader->parent, name);
		return json_array_size(set) ? err_set(err, -EINVAL, "a Parent line takes no settings") : 0;
	}
	if (kind == LINE_CLUSTER && reader->cluster)
		return err_set(err, -EINVAL, "a file can have only one Cluster line");
	if (kind == LINE_USER && !reader->parent)
		return err_set(err, -EINVAL, "user %.100s needs a line such as \"Parent - 'ACCOUNT'\" above",
			       name);
	if (kind == LINE_CLUSTER)
		reader->cluster = xstrdup(name);
	json_array_append_new(reader->changes,
			      js_pack("{s:s, s:s, s:[s], s:[s], s:O, s:b, s:i}", "verb", "add", "kind",
				      line_kinds[kind == LINE_CLUSTER ? LINE_ACCOUNT : kind], "names",
				      kind == LINE_CLUSTER ? ROOT_ACCOUNT : name, "accounts",
				      reader->parent ?: ROOT_ACCOUNT, "set", set, "or_modify", true, "line",
				      reader->line));
	return 0;
}

int flat_file_read(struct buf *text, json_t *changes, char **ret_cluster, struct err *err)
{
	AUTO(reader_free) struct reader reader = { .changes = changes };
	if (strlen(buf_str(text)) != text->len)
		return err_set(err, -EILSEQ, "it has NUL bytes, as UTF-16 does; save it as UTF-8");
	for (char *rest = text->data; rest;) {
		char *line = rest, *end = strpbrk(rest, "\r\n");
		rest = end ? end + 1 + (end[0] == '\r' && end[1] == '\n') : NULL;
		if (end)
			*end = '\0';
		reader.line++;
		AUTO(freep) char *plain = plain_line(line, ":");
		int r = *plain ? read_line(&reader, plain, err) : 0;
		if (r < 0)
			return err_prefix(err, r, "line %d", reader.line);
	}
	*ret_cluster = TAKE(reader.cluster);
	return json_array_size(changes) ? 0 : err_set(err, -ENODATA, "it names no account, user or QOS");
}

#define LIMITS "GrpJobs,GrpSubmitJobs,GrpTRES,MaxTRESPerJob,"
#define ASSOCIATION "Fairshare,DefaultQOS,QOS," LIMITS "MaxJobs,MaxSubmitJobs"

static void write_line(enum line_kind kind, const char *name, row_t row, struct buf *out)
{
	static const char *const keys[] = {
		[LINE_ACCOUNT] = "Description,Organization," ASSOCIATION,
		[LINE_USER] = "DefaultAccount," ASSOCIATION,
		[LINE_QOS] = "Description,Priority,Flags," LIMITS
			     "MaxJobsPerUser,MaxSubmitJobsPerUser,MaxTRESPerUser,"
			     "MaxJobsPerAccount,MaxSubmitJobsPerAccount,MaxTRESPerAccount",
		[LINE_CLUSTER] = ASSOCIATION,
	};
	AUTO(freep) char *copy = xstrdup(keys[kind]);
	AUTO(buf_free) struct buf value = { 0 };
	buf_printf(out, "%s - '%s'", line_kinds[kind], name);
	for (char *rest = copy, *key; (key = strsep(&rest, ","));) {
		const struct table_field *field =
			field_named(account_fields, streq(key, "QOS") ? "QOSLevel" : key);
		buf_truncate(&value, 0);
		field_print(field, row, &value);
		const char *quote = field->reads[0] >= ACCOUNT_LIMITS || field->reads[0] == ACCOUNT_SHARES
					    ? ""
				    : strchr(buf_str(&value), '\'') ? "\""
								    : "'";
		if (value.len)
			buf_printf(out, ":%s=%s%s%s", key, quote, value.data, quote);
	}
	int64_t wall_s = cell_number(row, ACCOUNT_LIMIT(SCOPE_JOB, MEASURE_WALL_S));
	if (wall_s)
		buf_printf(out, ":MaxWallDurationPerJob=%" PRId64, wall_s / 60);
	buf_add_str(out, "\n");
}

static void flat_file_write(const struct rows *qos, const struct rows *tree, struct buf *out)
{
	const char *last_parent = NULL;
	for (size_t i = 0; i < qos->count; i++)
		write_line(LINE_QOS, rows_at(qos, i)[ACCOUNT_NAME], rows_at(qos, i), out);
	for (size_t i = 0; i < tree->count; i++) {
		row_t row = rows_at(tree, i);
		bool user = *row[ACCOUNT_USER];
		const char *parent = row[user ? ACCOUNT_NAME : ACCOUNT_PARENT];
		if (*parent && !streq(parent, last_parent))
			buf_printf(out, "Parent - '%s'\n", parent);
		last_parent = parent;
		if (*parent)
			write_line(user ? LINE_USER : LINE_ACCOUNT, row[user ? ACCOUNT_USER : ACCOUNT_NAME],
				   row, out);
		else
			write_line(LINE_CLUSTER, cluster_name(), row, out);
	}
}

int dump(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err)
{
	AUTO(rows_free) struct rows qos = { 0 };
	AUTO(rows_free) struct rows tree = { 0 };
	AUTO(buf_free) struct buf text = { 0 };
	int r = rows_fetch("account.list", js_pack("{s:b, s:b}", "own", true, "qos", true), ACCOUNT_COLUMNS,
			   &qos, err);
	r = r < 0 ? r
		  : rows_fetch("account.list", js_pack("{s:b}", "own", true), ACCOUNT_COLUMNS, &tree, err);
	if (r < 0)
		return r;
	flat_file_write(&qos, &tree, &text);
	AUTO(freep)
	char *path = command->file.len ? xstrdup(command->file.data) : xasprintf("./%s.cfg", cluster_name());
	if (!command->file.len && !sacctmgr->quiet)
		fprintf(stderr, " No filename given, using %s.\n", path);
	/* Written in place, since it may be such as /dev/stdout. */
	AUTO(fclosep) FILE *file = fopen(path, "we");
	if (!file || fputs(buf_str(&text), file) < 0 || fflush(file) != 0)
		return err_sys(err, "cannot write %.200s", path);
	return 0;
}
