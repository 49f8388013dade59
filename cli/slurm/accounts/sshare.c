/* sshare: each user's share, recent usage and standing. All users are directly under the account "root". */
#include <inttypes.h>
#include <math.h>

#include "cli/slurm/report/ledger.h"
#include "cli/slurm/report/listing.h"
#include "lib/text.h"

#define SHORT_FIELDS "Account,User,RawShares,NormShares,RawUsage,EffectvUsage,FairShare"
#define LONG_FIELDS "Account,User,RawShares,NormShares,RawUsage,NormUsage,EffectvUsage,FairShare,LevelFS"

struct sshare {
	const char *fields, *users, *accounts, *clusters;
	struct ledger_style style;
	bool all, only_users, long_form, no_header, help_fields;
};

static bool flat;

CELL_OF(row, account)
{
	buf_add_str(out, *row[SHARE_USER] && !flat ? " root" : "root");
}

CELL_OF(row, level)
{
	double usage = strtod(row[SHARE_USAGE], NULL);
	if (*row[SHARE_USER])
		buf_printf(out, "%f", usage > 0 ? strtod(row[SHARE_PART], NULL) / usage : (double)INFINITY);
}

static const struct table_field fields[] = {
	{ "Account", .cell = account, .width = -20, .overflow = OVERFLOW_MARK },
	{ "User", TEXT(SHARE_USER, ""), .width = 10, .overflow = OVERFLOW_MARK },
	{ "RawShares", TEXT(SHARE_SHARES, ""), .width = 10, .overflow = OVERFLOW_KEEP },
	{ "NormShares", TEXT(SHARE_PART, ""), .width = 11, .overflow = OVERFLOW_KEEP },
	{ "RawUsage", TEXT(SHARE_CPU_S, ""), .width = 11, .overflow = OVERFLOW_KEEP },
	{ "NormUsage", TEXT(SHARE_USAGE, ""), .width = 11, .overflow = OVERFLOW_KEEP },
	{ "EffectvUsage", TEXT(SHARE_USAGE, ""), .width = 13, .overflow = OVERFLOW_KEEP },
	{ "FairShare", TEXT(SHARE_FAIR_SHARE, ""), .width = 10, .overflow = OVERFLOW_KEEP },
	{ "LevelFS", .cell = level, .width = 10, .overflow = OVERFLOW_KEEP },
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

static bool wanted(const struct sshare *sshare, row_t row)
{
	if (sshare->users)
		return text_list_has(sshare->users, row[SHARE_USER]) ||
		       text_list_has(sshare->users, row[SHARE_UID]);
	return sshare->all || cell_number(row, SHARE_UID) == getuid();
}

static void print_rows(const struct sshare *sshare, const struct format *format, const struct rows *rows)
{
	int64_t total = 0;
	for (size_t i = 0; i < rows->count; i++)
		total += cell_number(rows_at(rows, i), SHARE_CPU_S);
	AUTO(freep) char *usage = xasprintf("%" PRId64, total);
	const char *root[SHARE_COLUMNS] = { "", "", "", "0.000000", usage, "1.000000", "" };
	flat = sshare->only_users;
	if (!flat)
		format_print(format, root);
	for (size_t i = 0; i < rows->count; i++)
		if (wanted(sshare, rows_at(rows, i)))
			format_print(format, rows_at(rows, i));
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
	r = r < 0 ? r : rows_fetch("job.shares", NULL, SHARE_COLUMNS, &rows, &err);
	if (r < 0)
		return complain(1, "%s", err.text);
	ledger_set_style(&format, &sshare.style);
	if (!sshare.no_header)
		ledger_print_headings(&format, &sshare.style);
	if (!sshare.accounts || text_list_has_any_case(sshare.accounts, "root"))
		print_rows(&sshare, &format, &rows);
	return 0;
}
