/* The fields of "sacctmgr show", with Slurm's headings and widths. */
#include <inttypes.h>

#include "cli/slurm/accounts/sacctmgr.h"
#include "lib/text.h"

#define DAY_S 86400

void cell_indented_account(UNUSED const struct table_field *field, row_t row, struct buf *out)
{
	buf_printf(out, "%*s%s", (int)cell_number(row, ACCOUNT_DEPTH), "", row[ACCOUNT_NAME]);
}

CELL_OF(row, name)
{
	buf_add_str(out, *row[ACCOUNT_USER] ? row[ACCOUNT_USER] : row[ACCOUNT_NAME]);
}

CELL_OF(row, cluster)
{
	buf_add_str(out, cluster_name());
}

CELL_OF(row, admin_level)
{
	if (*row[ACCOUNT_USER])
		buf_add_str(out, streq(row[ACCOUNT_USER], "root") ? "Administrator" : "None");
}

CELL_OF(row, wall)
{
	int64_t s = cell_number(row, field->reads[0]);
	if (s >= DAY_S)
		buf_printf(out, "%" PRId64 "-", s / DAY_S);
	if (s)
		buf_printf(out, "%02d:%02d:%02d", (int)(s % DAY_S / 3600), (int)(s / 60 % 60), (int)(s % 60));
}

/* Its column is the first of a scope's. */
CELL_OF(row, tres)
{
	static const struct {
		const char *name;
		enum limit_measure measure;
	} parts[] = { { "cpu", MEASURE_CPUS },
		      { "gres/gpu", MEASURE_GPUS },
		      { "mem", MEASURE_MEMORY_MB },
		      { "node", MEASURE_NODES } };
	size_t start = out->len;
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
		int column = field->reads[0] + (int)parts[i].measure;
		int64_t amount = cell_number(row, column);
		const char *unit = parts[i].measure == MEASURE_MEMORY_MB && amount ? "MGT" : "";
		for (; *unit && unit[1] && amount % 1024 == 0; unit++)
			amount /= 1024;
		if (*row[column])
			buf_printf(out, "%s%s=%" PRId64 "%.1s", out->len > start ? "," : "", parts[i].name,
				   amount, unit);
	}
}

#define WIDE(columns) .width = (columns), .overflow = OVERFLOW_MARK
#define PLAIN(column, columns) TEXT(column, ""), WIDE(columns)
#define LIMIT(scope, measure, columns)                                                                       \
	TEXT(ACCOUNT_LIMIT(SCOPE_##scope, MEASURE_##measure), ""), .width = (columns),                       \
								   .overflow = OVERFLOW_KEEP
#define TRES(scope) FROM(tres, ACCOUNT_LIMIT(SCOPE_##scope, 0)), WIDE(13)
#define UNSET(columns) FIXED(""), WIDE(columns)

/* A name that is cut short means the first that starts so. */
/* clang-format off */
const struct table_field account_fields[] = {
	{ "Accounts",                0, "Account",     PLAIN(ACCOUNT_NAME, 10) },
	{ "Acct",                    0, "Account",     PLAIN(ACCOUNT_NAME, 10) },
	{ "AdminLevel",              0, "Admin",       .cell = admin_level, WIDE(9) },
	{ "Clusters",                0, "Cluster",     .cell = cluster, WIDE(10) },
	{ "DefaultAccount",          0, "Def Acct",    PLAIN(ACCOUNT_DEFAULT_ACCOUNT, 10) },
	{ "DefaultQOS",              0, "Def QOS",     PLAIN(ACCOUNT_DEFAULT_QOS, 9) },
	{ "DefQOS",                  0, "Def QOS",     PLAIN(ACCOUNT_DEFAULT_QOS, 9) },
	{ "Description",             0, "Descr",       PLAIN(ACCOUNT_DESCRIPTION, 20) },
	{ "Fairshare",               0, "Share",       PLAIN(ACCOUNT_SHARES, 9) },
	{ "Flags",                   0, "Flags",       PLAIN(ACCOUNT_FLAGS, 20) },
	{ "GrpCPUs",                 0, "GrpCPUs",     LIMIT(GROUP, CPUS, 8) },
	{ "GrpJobs",                 0, "GrpJobs",     LIMIT(GROUP, JOBS, 7) },
	{ "GrpMemory",               0, "GrpMem",      LIMIT(GROUP, MEMORY_MB, 7) },
	{ "GrpNodes",                0, "GrpNodes",    LIMIT(GROUP, NODES, 8) },
	{ "GrpSubmitJobs",           0, "GrpSubmit",   LIMIT(GROUP, SUBMITTED, 9) },
	{ "GrpTRES",                 0, "GrpTRES",     TRES(GROUP) },
	{ "ID",                      0, "ID",          PLAIN(ACCOUNT_ID, 6) },
	{ "MaxCPUsPerJob",           0, "MaxCPUs",     LIMIT(JOB, CPUS, 8) },
	{ "MaxCPUsPerUser",          0, "MaxCPUsPU",   LIMIT(USER, CPUS, 9) },
	{ "MaxCPUsPU",               0, "MaxCPUsPU",   LIMIT(USER, CPUS, 9) },
	{ "MaxJobs",                 0, "MaxJobs",     LIMIT(USER, JOBS, 7) },
	{ "MaxJobsPerAccount",       0, "MaxJobsPA",   LIMIT(ACCOUNT, JOBS, 9) },
	{ "MaxJobsPA",               0, "MaxJobsPA",   LIMIT(ACCOUNT, JOBS, 9) },
	{ "MaxJobsPerUser",          0, "MaxJobsPU",   LIMIT(USER, JOBS, 9) },
	{ "MaxJobsPU",               0, "MaxJobsPU",   LIMIT(USER, JOBS, 9) },
	{ "MaxNodesPerJob",          0, "MaxNodes",    LIMIT(JOB, NODES, 8) },
	{ "MaxNodesPerUser",         0, "MaxNodesPU",  LIMIT(USER, NODES, 10) },
	{ "MaxNodesPU",              0, "MaxNodesPU",  LIMIT(USER, NODES, 10) },
	{ "MaxSubmitJobs",           0, "MaxSubmit",   LIMIT(USER, SUBMITTED, 9) },
	{ "MaxSubmitJobsPerAccount", 0, "MaxSubmitPA", LIMIT(ACCOUNT, SUBMITTED, 11) },
	{ "MaxSubmitJobsPA",         0, "MaxSubmitPA", LIMIT(ACCOUNT, SUBMITTED, 11) },
	{ "MaxSubmitPA",             0, "MaxSubmitPA", LIMIT(ACCOUNT, SUBMITTED, 11) },
	{ "MaxSubmitJobsPerUser",    0, "MaxSubmitPU", LIMIT(USER, SUBMITTED, 11) },
	{ "MaxSubmitJobsPU",         0, "MaxSubmitPU", LIMIT(USER, SUBMITTED, 11) },
	{ "MaxSubmitPU",             0, "MaxSubmitPU", LIMIT(USER, SUBMITTED, 11) },
	{ "MaxTRESPerJob",           0, "MaxTRES",     TRES(JOB) },
	{ "MaxTRESPerAccount",       0, "MaxTRESPA",   TRES(ACCOUNT) },
	{ "MaxTRESPA",               0, "MaxTRESPA",   TRES(ACCOUNT) },
	{ "MaxTRESPerUser",          0, "MaxTRESPU",   TRES(USER) },
	{ "MaxTRESPU",               0, "MaxTRESPU",   TRES(USER) },
	{ "MaxWallDurationPerJob",   0, "MaxWall",     FROM(wall, ACCOUNT_LIMIT(SCOPE_JOB, MEASURE_WALL_S)), WIDE(11) },
	{ "Names",                   0, "Name",        .cell = name, WIDE(10) },
	{ "Organization",            0, "Org",         PLAIN(ACCOUNT_ORGANIZATION, 20) },
	{ "ParentName",              0, "ParentName",  PLAIN(ACCOUNT_PARENT, 10) },
	{ "Priority",                0, "Priority",    PLAIN(ACCOUNT_PRIORITY, 10) },
	{ "QOSLevel",                0, "QOS",         PLAIN(ACCOUNT_QOS, 20) },
	{ "Shares",                  0, "Share",       PLAIN(ACCOUNT_SHARES, 9) },
	{ "Users",                   0, "User",        PLAIN(ACCOUNT_USER, 10) },
	/* Slurm's that can never be set here. Scripts count on their places in its tables. */
	{ "ControlHost",             0, "ControlHost",         UNSET(15) },
	{ "ControlPort",             0, "ControlPort",         UNSET(12) },
	{ "Coordinators",            0, "Coord Accounts",      UNSET(20) },
	{ "GraceTime",               0, "GraceTime",           FIXED("00:00:00"), WIDE(10) },
	{ "GrpCPUMins",              0, "GrpCPUMins",          UNSET(11) },
	{ "GrpTRESMins",             0, "GrpTRESMins",         UNSET(13) },
	{ "GrpTRESRunMins",          0, "GrpTRESRunMins",      UNSET(13) },
	{ "GrpWall",                 0, "GrpWall",             UNSET(11) },
	{ "MaxCPUMinsPerJob",        0, "MaxCPUMins",          UNSET(11) },
	{ "MaxTRESMinsPerJob",       0, "MaxTRESMins",         UNSET(13) },
	{ "MaxTRESPerNode",          0, "MaxTRESPerNode",      UNSET(14) },
	{ "MinTRESPerJob",           0, "MinTRES",             UNSET(13) },
	{ "Partitions",              0, "Partition",           UNSET(10) },
	{ "Preempt",                 0, "Preempt",             UNSET(10) },
	{ "PreemptExemptTime",       0, "PreemptExemptTime",   UNSET(19) },
	{ "PreemptMode",             0, "PreemptMode",         FIXED("cluster"), WIDE(11) },
	{ "RPC",                     0, "RPC",                 UNSET(5) },
	{ "UsageFactor",             0, "UsageFactor",         FIXED("1.000000"), WIDE(11) },
	{ "UsageThreshold",          0, "UsageThres",          UNSET(10) },
	{ 0 },
};
/* clang-format on */
