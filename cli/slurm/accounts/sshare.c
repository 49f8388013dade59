/* sshare: the tree of accounts and users, with the share, recent usage and standing of each. */
#include <inttypes.h>
#include <math.h>

#include "cli/slurm/accounts/sacctmgr.h"
#include "cli/slurm/report/listing.h"
#include "lib/text.h"

#define SHORT_FIELDS "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
#define LONG_FIELDS "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS"

struct sshare {
	const char *fields, *users, *accounts, *clusters;
	struct ledger_style style;
	bool all, only_users, long_form, no_header, help_fields;
};

static const struct sshare *asked;
static int64_t total_cpu_s;

CELL_OF(row, account)
{
	if (asked->accounts && !asked->only_users && *row[ACCOUNT_USER])
		buf_add_str(out, " ");
	(asked->only_users || asked->accounts ? cell_text : cell_indented_account)(field, row, out);
}

CELL_OF(row, shares)
{
	buf_add_str(out, cell_number(row, ACCOUNT_DEPTH) ? row[ACCOUNT_SHARES] : "");
}

CELL_OF(row, raw_usage)
{
	buf_printf(out, "%" PRId64,
		   cell_number(row, ACCOUNT_DEPTH) ? cell_number(row, ACCOUNT_CPU_S) : total_cpu_s);
}

CELL_OF(row, usage_of_all)
{
	if (cell_number(row, ACCOUNT_DEPTH))
		buf_printf(out, "%f",
			   total_cpu_s ? (double)cell_number(row, ACCOUNT_CPU_S) / (double)total_cpu_s : 0);
}

CELL_OF(row, fair_share)
{
	buf_add_str(out, *row[ACCOUNT_USER] ? row[ACCOUNT_FAIR_SHARE] : "");
}

CELL_OF(row, level)
{
	double usage = strtod(row[ACCOUNT_USAGE], NULL);
	if (cell_number(row, ACCOUNT_DEPTH))
		buf_printf(out, "%f", usage > 0 ? strtod(row[ACCOUNT_PART], NULL) / usage : (double)INFINITY);
}

CELL_OF(row, cluster)
{
	buf_add_str(out, cluster_name());
}

static const struct table_field fields[] = {
	{ "Account", FROM(account, ACCOUNT_NAME), .width = -20, .overflow = OVERFLOW_MARK },
	{ "User", TEXT(ACCOUNT_USER, ""), .width = 10, .overflow = OVERFLOW_MARK },
	{ "RawShares", .cell = shares, .width = 10, .overflow = OVERFLOW_KEEP },
	{ "NormShares", TEXT(ACCOUNT_PART, "0.000000"), .width = 11, .overflow = OVERFLOW_KEEP },
	{ "RawUsage", .cell = raw_usage, .width = 11, .overflow = OVERFLOW_KEEP },
	{ "NormUsage", .cell = usage_of_all, .width = 11, .overflow = OVERFLOW_KEEP },
	{ "EffectvUsage", TEXT(ACCOUNT_USAGE, "1.000000"), .width = 13, .overflow = OVERFLOW_KEEP },
	{ "FairShare", .cell = fair_share, .width = 10, .overflow = OVERFLOW_KEEP },
	{ "LevelFS", .cell = level, .width = 10, .overflow = OVERFLOW_KEEP },
	{ "Cluster", .cell = cluster, .width = 10, .overflow = OVERFLOW_MARK },
	{ "ID", TEXT(ACCOUNT_ID, ""), .width = 6, .overflow = OVERFLOW_KEEP },
	/* Slurm's that can never be set here. */
	{ "Partition", FIXED(""), .width = 12 },
	{ "GrpTRESMins", FIXED(""), .width = 30 },
	{ 0 },
};

#define AT(member) offsetof(struct sshare, member)

static const struct option_row options[] = {
	{ "all", 'a', NULL, take_flag, AT(all), .help = "every user, and not only you" },
	{ "users", 'u', "USERS", take_text, AT(users), .help = "these users" },
	{ "Users", 'U', NULL, take_flag, AT(only_users), .help = "no rows for accounts" },
	{ "accounts", 'A', "NAMES", take_text, AT(accounts), .help = "only these accounts" },
	{ "format", 'o', "FIELDS", take_text, AT(fields), .help = "such as User%20,FairShare" },
	{ "helpformat", 'e', NULL, take_flag, AT(help_fields), .help = "list those fields" },
	{ "long", 'l', NULL, take_flag, AT(long_form), .help = "more fields" },
	{ "noheader", 'n', NULL, take_flag, AT(no_header), .help = "no headings" },
	{ "parsable", 'p', NULL, take_flag, AT(style.parsable), .help = "a '|' after each field" },
	{ "parsable2", 'P', NULL, take_flag, AT(style.parsable2), .help = "a '|' between fields" },
	{ "clusters", 'M', "NAMES", take_text, .offset = AT(clusters) },
	{ 0 },
};

static bool wanted(const struct sshare *sshare, const char *users, row_t row)
{
	if (sshare->accounts && !text_list_has_any_case(sshare->accounts, row[ACCOUNT_NAME]))
		return false;
	if (!*row[ACCOUNT_USER])
		return !sshare->only_users;
	return !users || text_list_has_any_case(users, row[ACCOUNT_USER]) ||
	       (*row[ACCOUNT_UID] && text_list_has(users, row[ACCOUNT_UID]));
}

static void print_rows(const struct sshare *sshare, const struct format *format, const struct rows *rows)
{
	AUTO(freep) char *uid = xasprintf("%u", getuid());
	AUTO(freep) char *name = sshare->users || sshare->all ? NULL : passwd_name(uid);
	AUTO(freep) char *self = xasprintf("%s,%s", uid, name ?: uid);
	for (size_t i = 0; i < rows->count; i++)
		if (cell_number(rows_at(rows, i), ACCOUNT_DEPTH) == 1)
			total_cpu_s += cell_number(rows_at(rows, i), ACCOUNT_CPU_S);
	asked = sshare;
	for (size_t i = 0; i < rows->count; i++)
		if (wanted(sshare, sshare->users ?: sshare->all ? NULL : self, rows_at(rows, i)))
			format_print(format, rows_at(rows, i));
	asked = NULL;
}

int sshare_main(int argc, char **argv)
{
	struct sshare sshare = { .style.delimiter = "|" };
	AUTO(format_free) struct format format = { 0 };
	AUTO(rows_free) struct rows rows = { 0 };
	struct err err;
	int r = options_parse(&(struct option_set){ "sshare [OPTION...]", .rows = options }, argc, argv,
			      &sshare, &err);
	if (r >= 0 && argv[r])
		return complain(1, "Unrecognized option: %s", argv[r]);
	if (r >= 0 && sshare.help_fields) {
		listing_print_names(fields);
		return 0;
	}
	r = r < 0 ? r
		  : ledger_parse(sshare.fields
					 ?: sshare.long_form ? LONG_FIELDS
							     : SHORT_FIELDS,
				 fields, &format, &err);
	r = r < 0 ? r : check_clusters(sshare.clusters, &err);
	r = r < 0 ? r
		  : rows_fetch("account.list", js_pack("{s:b}", "usage", true), ACCOUNT_COLUMNS, &rows, &err);
	if (r < 0)
		return complain(1, "%s", err.text);
	ledger_set_style(&format, &sshare.style);
	if (!sshare.no_header)
		ledger_print_headings(&format, &sshare.style);
	print_rows(&sshare, &format, &rows);
	return 0;
}
