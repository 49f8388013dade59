/* sacctmgr show. */
#include "cli/slurm/accounts/sacctmgr.h"
#include "lib/text.h"

#define ACCOUNT_FIELDS "Account,Descr,Org"
#define USER_FIELDS "User,DefaultAccount,Admin"
#define MAX_FIELDS "MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,DefaultQOS"

static const struct {
	const char *fields, *with_associations;
	const char *named_by,
		*order; /* the field that a bare word is a value of, and the order of the rows */
} tables[] = {
	[ENTITY_ACCOUNT] = { ACCOUNT_FIELDS,
			     ACCOUNT_FIELDS
			     ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,"
			     "GrpSubmit,GrpWall,GrpCPUMins," MAX_FIELDS,
			     "Account", "Account" },
	[ENTITY_USER] = { USER_FIELDS, USER_FIELDS ",Cluster,Account,Partition,Share,Priority," MAX_FIELDS,
			  "User", "User,Account" },
	[ENTITY_QOS] = { "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,"
			 "UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,"
			 "MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,"
			 "MaxJobsPA,"
			 "MaxSubmitPA,MinTRES",
			 .named_by = "Name" },
	[ENTITY_ASSOCIATION] = { "Cluster,Account,User,Partition,Share,Priority,GrpJobs,GrpTRES,GrpSubmit,"
				 "GrpWall,"
				 "GrpTRESMins,MaxJobs,MaxTRES,MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,"
				 "QOS,"
				 "DefaultQOS,GrpTRESRunMins",
				 .named_by = "ID" },
	[ENTITY_CLUSTER] = { "Cluster,ControlHost,ControlPort,RPC,Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,"
			     "MaxTRES,"
			     "MaxSubmit,MaxWall,QOS,DefaultQOS",
			     .named_by = "Cluster" },
};

static void print_table(const struct sacctmgr *sacctmgr, struct format *format, const row_list *rows)
{
	ledger_set_style(format, &sacctmgr->style);
	if (!sacctmgr->no_header)
		ledger_print_headings(format, &sacctmgr->style);
	VEC_EACH(row, rows)
		format_print(format, *row);
}

static int show_tres(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err)
{
	static const struct table_field fields[] = { { "Type", TEXT(0, ""), .width = 8 },
						     { "Name", TEXT(1, ""), .width = 15 },
						     { "ID", TEXT(2, ""), .width = 6 },
						     { 0 } };
	static const char *const cells[][3] = {
		{ "cpu", "", "1" }, { "mem", "", "2" }, { "node", "", "4" }, { "gres", "gpu", "1001" }
	};
	AUTO(format_free) struct format format = { 0 };
	if (json_array_size(command->names) || json_array_size(command->where))
		return err_set(err, -ENOTSUP, "'show tres' takes no conditions");
	int r = ledger_parse(command->format.data ?: "all", fields, &format, err);
	row_t rows[] = { cells[0], cells[1], cells[2], cells[3] };
	if (r >= 0)
		print_table(sacctmgr, &format, &(row_list){ rows, .count = ARRAY_SIZE(rows) });
	return r;
}

/* Any field can be a condition. Keeps the rows in which it is, or lists, one of @values. */
static int keep(row_list *rows, const char *key, const char *values, struct err *err)
{
	AUTO(format_free) struct format format = { 0 };
	AUTO(buf_free) struct buf cell = { 0 };
	if (ledger_parse(key, account_fields, &format, NULL) < 0 || format.items.count != 1)
		return err_set(err, -EINVAL, "Unknown condition: %.60s=%.100s", key, values);
	size_t kept = 0;
	VEC_EACH(row, rows) {
		buf_truncate(&cell, 0);
		field_print(format.items.items[0].field, *row, &cell);
		bool wanted = strcasecmp(buf_str(&cell), values) == 0;
		for (char *rest = cell.data, *word; !wanted && (word = strsep(&rest, ","));)
			wanted = *word && text_list_has_any_case(values, word);
		if (wanted)
			rows->items[kept++] = *row;
	}
	rows->count = kept;
	return 0;
}

static int keep_named(row_list *rows, const char *key, const json_t *names, struct err *err)
{
	AUTO(buf_free) struct buf values = { 0 };
	for (size_t i = 0; i < json_array_size(names); i++)
		buf_printf(&values, "%s%s", i ? "," : "", string_at(names, i));
	return values.len ? keep(rows, key, values.data, err) : 0;
}

/* Without its associations, a user has one row: that of the default account, if the conditions allow. */
static void keep_one_for_each_user(row_list *rows)
{
	size_t kept = 0;
	VEC_EACH(each, rows) {
		row_t row = *each;
		if (!kept || !streq(rows->items[kept - 1][ACCOUNT_USER], row[ACCOUNT_USER]))
			rows->items[kept++] = row;
		else if (streq(row[ACCOUNT_NAME], row[ACCOUNT_DEFAULT_ACCOUNT]))
			rows->items[kept - 1] = row;
	}
	rows->count = kept;
}

static bool is_about(const struct command *command, bool with_associations, row_t row)
{
	enum entity entity = command->entity;
	if (command->only_defaults && !streq(row[ACCOUNT_NAME], row[ACCOUNT_DEFAULT_ACCOUNT]))
		return false;
	if (entity == ENTITY_CLUSTER)
		return !cell_number(row, ACCOUNT_DEPTH);
	if (entity == ENTITY_USER)
		return *row[ACCOUNT_USER];
	return entity != ENTITY_ACCOUNT || with_associations || !*row[ACCOUNT_USER];
}

/* Each account comes after its parent. */
static json_t *with_those_below(const json_t *accounts, const struct rows *all)
{
	AUTO_JSON *seen = json_object();
	json_t *names = json_deep_copy(accounts);
	for (size_t i = 0; i < all->count; i++) {
		row_t row = rows_at(all, i);
		bool below = js_bool(seen, row[ACCOUNT_PARENT]), named = false;
		for (size_t at = 0; at < json_array_size(accounts); at++)
			named |= strcasecmp(string_at(accounts, at), row[ACCOUNT_NAME]) == 0;
		if (below || named)
			js_set_bool(seen, row[ACCOUNT_NAME], true);
		if (below)
			json_array_append_new(names, js_text(row[ACCOUNT_NAME]));
	}
	return names;
}

static int select_rows(const struct command *command, bool with_associations, const struct rows *all,
		       row_list *ret, struct err *err)
{
	AUTO(format_free) struct format order = { 0 };
	for (size_t i = 0; i < all->count; i++)
		if (is_about(command, with_associations, rows_at(all, i)))
			VEC_PUSH(ret, rows_at(all, i));
	bool of_accounts = command->entity == ENTITY_ACCOUNT;
	json_t *named = of_accounts ? command->names : command->accounts;
	AUTO_JSON *accounts = command->with_subaccounts ? with_those_below(named, all) : json_incref(named);
	int r = of_accounts ? 0 : keep_named(ret, tables[command->entity].named_by, command->names, err);
	r = r < 0 ? r : keep_named(ret, "Account", accounts, err);
	for (size_t i = 0; r >= 0 && i < json_array_size(command->where); i++) {
		const json_t *pair = json_array_get(command->where, i);
		r = keep(ret, string_at(pair, 0), string_at(pair, 1), err);
	}
	if (r >= 0 && tables[command->entity].order && (!command->tree || command->entity == ENTITY_USER))
		r = ledger_parse(tables[command->entity].order, account_fields, &order, err);
	VEC_EACH(item, &order.items)
		item->right = false;
	format_sort(&order, ret);
	if (command->entity == ENTITY_USER && !with_associations)
		keep_one_for_each_user(ret);
	return r;
}

static void indent_accounts(struct format *format)
{
	static const struct table_field indented = { "Account", .cell = cell_indented_account,
						     .overflow = OVERFLOW_MARK };
	VEC_EACH(item, &format->items)
		if (streq(item->field->heading, indented.name))
			*item = (struct format_item){ &indented, .width = item->width == item->field->width
										  ? 20
										  : item->width };
}

int show(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err)
{
	if (command->entity == ENTITY_TRES)
		return show_tres(sacctmgr, command, err);
	AUTO(format_free) struct format format = { 0 };
	AUTO(rows_free) struct rows all = { 0 };
	AUTO(row_list_free) row_list rows = { 0 };
	bool with_associations = sacctmgr->with_associations || command->with_associations;
	const char *fields = with_associations ? tables[command->entity].with_associations : NULL;
	fields = fields ?: tables[command->entity].fields;
	int r = ledger_parse(command->format.data ?: fields, account_fields, &format, err);
	r = r < 0 ? r
		  : rows_fetch("account.list",
			       js_pack("{s:b, s:b}", "qos", command->entity == ENTITY_QOS, "own",
				       command->own_limits),
			       ACCOUNT_COLUMNS, &all, err);
	r = r < 0 ? r : select_rows(command, with_associations, &all, &rows, err);
	if (r < 0)
		return r;
	if (command->tree)
		indent_accounts(&format);
	print_table(sacctmgr, &format, &rows);
	return 0;
}
