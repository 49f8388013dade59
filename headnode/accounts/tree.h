/*
 * tree.h - the accounts, users and QOS themselves, for this folder alone.
 *
 * An entry is never freed or moved, so jobs and the scheduler may point to it. One that no admin has added,
 * or that was deleted, has default settings. That is how a user whom nobody added gets a fair share.
 *
 * Invariants: each added account leads up to root; a user is added exactly while one of its members is.
 */
#pragma once

#include "headnode/accounts/accounts.h"
#include "lib/account-columns.h"

#define NO_LIMIT SCHED_NO_LIMIT
#define ENTRY_NAME_MAX 100
#define TREE_DEPTH_MAX 32

enum entry_kind {
	ENTRY_ACCOUNT,
	ENTRY_USER,
	ENTRY_QOS,
	ENTRY_MEMBER, /* a user within an account; it has the user's name */
};

/* What an admin has said of an entry. */
struct settings {
	bool added, deny_on_limit;
	bool adopted; /* a member of root that is only there to carry the settings of a user with no account
		       */
	struct entry *parent; /* an account; NULL for root, a user or a QOS */
	char *description, *organization, *default_account, *default_qos;
	char *qos;     /* "a,b" replaces the list of the account above, and "+a,-b" amends it */
	char *request; /* the id of the last one that changed it */
	int64_t shares, priority;
	int64_t limits[SCOPE_COUNT][MEASURE_COUNT];
};

typedef VEC(struct entry *) entry_list;

/* The unfinished jobs of one member under one QOS. An account has these too, for its own members. */
struct tally {
	struct entry *entry, *qos;
	struct tally *of_account;
	int64_t jobs;
};

struct entry {
	enum entry_kind kind;
	char *name;
	int64_t number; /* of its record; 0 while it has none */
	struct settings set;
	struct entry *user; /* a member's */
	entry_list members; /* a user's */
	size_t edit;        /* during a change, its place among the edits, from 1 */

	/* An account that has users in or below it, or a QOS that some list grants: it is only for those. */
	bool closed;
	int64_t submitted; /* unfinished jobs, with those below it */
	VEC(struct tally *) tallies;
	struct sched_qos *sched_qos;

	struct sched_owner *owner; /* see entry_owner() */
	struct sched_past past;    /* as loaded */
	int64_t usage_number;      /* one more than that of its record; 0 while it has none */
	int64_t saved_s;
	bool usage_unsaved;
	struct {
		int64_t shares, cpu_s;
	} listed; /* during a listing, the sums for what is directly in it */
	bool had_job;
	uint32_t uid; /* with @had_job */
};

struct accounts {
	entry_list all, qos;
	json_t *index[ENTRY_MEMBER]; /* by kind, a name in lower case: its place in @all */
	struct entry *root, *normal;
	int64_t last_number, last_usage_number;
	bool installed;
	bool own_qos; /* there is one besides "normal" */
};

static inline struct accounts *accounts_of(const struct cluster *cluster)
{
	return jobs_of(cluster)->accounts;
}

static inline void entry_list_free(entry_list *list)
{
	VEC_FREE(list);
}

/* tree.c. Names are found in any case, and NULL finds nothing. */
struct entry *entry_added(const struct accounts *accounts, enum entry_kind kind, const char *name);
struct entry *entry_find(const struct accounts *accounts, enum entry_kind kind, const char *name);
NONNULL_RESULT struct entry *entry_get(struct accounts *accounts, enum entry_kind kind, const char *name);
/* Only one that was added. Either argument may be NULL. */
struct entry *member_added(const struct entry *user, const struct entry *account);
NONNULL_RESULT struct entry *member_get(struct accounts *accounts, struct entry *user, struct entry *account);
/* Whether @entry is @above, or below it. */
bool entry_within(const struct entry *entry, const struct entry *above);
int entry_depth(const struct entry *entry);
/* Its own, or else that of the nearest account above that has one. Those of a group are not handed down. */
int64_t entry_limit(const struct entry *entry, enum limit_scope scope, enum limit_measure measure);
/* With @open, a QOS that no list grants is for all whose lists do not rule it out. */
bool entry_may_use(const struct entry *entry, const struct entry *qos, bool open);
NONNULL_RESULT struct entry *entry_default_qos(const struct accounts *accounts, const struct entry *entry);
/* Appends the names of those that it may use, with commas between. */
void entry_list_qos(const struct cluster *cluster, const struct entry *entry, struct buf *out);
/* "account bio", "user alice in account bio" and so on. */
struct entry_title {
	char s[2 * ENTRY_NAME_MAX + 32];
};
struct entry_title entry_title(const struct entry *entry);
/* Works out what is closed. True if any of that has changed. */
bool tree_survey(struct accounts *accounts);

/* settings.c */
struct settings settings_default(void);
struct settings settings_copy(const struct settings *settings);
void settings_free(struct settings *settings);
extern const struct field settings_fields[];
/* Slurm's name for a limit, such as "GrpTRES=cpu" or "MaxJobsPerUser". */
void limit_name(enum entry_kind kind, enum limit_scope scope, enum limit_measure measure, struct buf *out);

/* qos-list.c */
/* '+' or '-' if @list amends the QOS so, '=' if it has the bare name, else 0. @list may be NULL. */
char qos_list_says(const char *list, const char *name);
/* Takes the QOS out of *@list, and puts it back with @sign, unless that is 0. */
void qos_list_set(char **list, const char *name, char sign);

static inline bool qos_list_replaces(const char *list)
{
	return list && *list != '+' && *list != '-';
}

/* shares.c: the scheduler's side. */
/* Made at the first call, which must come after the usage is loaded. NULL for root. */
struct sched_owner *entry_owner(struct jobs *jobs, struct entry *entry);
/* Tells the scheduler of each entry's place, shares and limits. */
void tree_install(struct jobs *jobs);
int usage_load(struct accounts *accounts, int64_t number, const json_t *body, struct err *err);
/* The next accounts_sweep() is to store its usage, and that of each account above it. */
void usage_mark(struct entry *entry);

/* record.c */
void entry_save(struct step *step, struct entry *entry);

/* tally.c */
/* What a job counts against. Neither is ever NULL. */
struct charge {
	struct entry *member, *qos;
};
struct charge charge_of(struct accounts *accounts, const struct job *job);
NONNULL_RESULT struct tally *tally_get(struct entry *member, struct entry *qos);
/* After a change: counts each job, and what it holds, against what it now belongs to. */
void tally_again(struct step *step);

/* admit.c: these say why a job may not have the account or the QOS that it names, or return 0. */
int charge_check_account(const struct cluster *cluster, const struct job *job, struct charge charge,
			 struct err *err);
int charge_check_qos(const struct cluster *cluster, struct charge charge, struct err *err);
/* Whichever of the two has the shorter MaxWall, or NULL if neither has one. */
const struct entry *charge_wall(struct charge charge, int64_t *ret_wall_s);

/* explain.c: as accounts_explain(), but only for a limit that it could never pass. Gives Slurm's word. */
const char *explain_lasting_limit(const struct cluster *cluster, const struct job *job, struct buf *out);
