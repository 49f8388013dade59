/* account-columns.h - the rows of "account.list", laid out as columns.h describes. */
#pragma once

/* Whose jobs a limit adds up. */
enum limit_scope {
	SCOPE_GROUP,
	SCOPE_JOB,
	SCOPE_USER,
	SCOPE_ACCOUNT,
	SCOPE_COUNT,
};

/* The first five are the scheduler's resources. */
enum limit_measure {
	MEASURE_JOBS,
	MEASURE_CPUS,
	MEASURE_MEMORY_MB,
	MEASURE_GPUS,
	MEASURE_NODES,
	MEASURE_SUBMITTED,
	MEASURE_WALL_S,
	MEASURE_COUNT,
};

/* A row is an account, a user within one, or a QOS. */
enum account_column {
	ACCOUNT_ID,
	ACCOUNT_NAME, /* of the account or the QOS */
	ACCOUNT_USER,
	ACCOUNT_UID,    /* once the user has had a job */
	ACCOUNT_PARENT, /* only for an account */
	ACCOUNT_DEPTH,  /* 0 for root */
	ACCOUNT_DEFAULT_ACCOUNT,
	ACCOUNT_DESCRIPTION, /* for a user, these two are the account's */
	ACCOUNT_ORGANIZATION,
	ACCOUNT_SHARES,
	ACCOUNT_PRIORITY,
	ACCOUNT_FLAGS,
	ACCOUNT_QOS,
	ACCOUNT_DEFAULT_QOS,
	ACCOUNT_PART, /* these four only when asked for; the fractions are among siblings */
	ACCOUNT_CPU_S,
	ACCOUNT_USAGE,
	ACCOUNT_FAIR_SHARE,
	ACCOUNT_LIMITS, /* see ACCOUNT_LIMIT(); empty for none */
	ACCOUNT_COLUMNS = ACCOUNT_LIMITS + SCOPE_COUNT * MEASURE_COUNT,
};

#define ACCOUNT_LIMIT(scope, measure) (ACCOUNT_LIMITS + (scope)*MEASURE_COUNT + (measure))

#define ROOT_ACCOUNT "root"
#define NORMAL_QOS "normal"
