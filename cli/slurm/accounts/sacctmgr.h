/* sacctmgr.h - the parts of sacctmgr. The head node reads the settings; docs/accounts.md has them. */
#pragma once

#include "cli/slurm/report/ledger.h"
#include "lib/account-columns.h"

struct sacctmgr {
	struct ledger_style style;
	bool immediate, quiet, no_header, with_associations, read_only, help_fields, ignored;
};

enum verb {
	VERB_ADD,
	VERB_MODIFY,
	VERB_DELETE,
	VERB_SHOW,
	VERB_DUMP,
	VERB_LOAD,
};

enum entity {
	ENTITY_ACCOUNT,
	ENTITY_USER,
	ENTITY_QOS,
	ENTITY_ASSOCIATION,
	ENTITY_CLUSTER,
	ENTITY_TRES,
};

/* Zero it to start. */
struct command {
	enum verb verb;
	enum entity entity;
	json_t *names, *accounts, *clusters; /* lists of strings */
	json_t *where, *set; /* lists of [key, value]: the other conditions, and the settings */
	struct buf format, file;
	bool with_associations, with_subaccounts, only_defaults, tree, own_limits;
};

/* command.c */
int command_parse(char *const *words, struct command *ret, struct err *err);
void command_free(struct command *command);
/*
 * A copy of a line for next_word(), without its comment. Pasted spaces, dashes and quotes are made plain,
 * except within plain quotes. The caller frees it.
 */
NONNULL_RESULT char *plain_line(const char *line, const char *separators);
/*
 * Takes the next word off *@rest, in place, without its quotes. It ends at any of @separators outside quotes.
 * Returns 0 at the end, and 1 with a word, which may be empty.
 */
int next_word(char **rest, const char *separators, char **ret_word, struct err *err);
/* Appends "key=value" to a list of pairs. */
int add_pair(json_t *pairs, const char *word, struct err *err);

static inline const char *string_at(const json_t *list, size_t i)
{
	return json_string_value(json_array_get(list, i));
}

/* fields.c */
extern const struct table_field account_fields[];
/* The account's name, behind a space for each level above it. */
cell_fn cell_indented_account;

/* show.c and change.c. These give an exit status, or an error for the caller to print. */
int show(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err);
int change(const struct sacctmgr *sacctmgr, struct command *command, struct err *err);
int load(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err);

/* flat-file.c: the file of Slurm's "sacctmgr dump". */
/* Appends to @changes, for "account.change". Changes @text. The caller frees the Cluster line's name, if any.
 */
int flat_file_read(struct buf *text, json_t *changes, char **ret_cluster, struct err *err);
int dump(const struct sacctmgr *sacctmgr, const struct command *command, struct err *err);

/* passwd.c: this machine's name for the user with that name or uid, or NULL. The caller frees it. */
char *passwd_name(const char *user);
