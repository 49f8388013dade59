/* Accounts and QOS are labels that nothing checks. */
#include "headnode/accounts/accounts.h"

#include "lib/text.h"

void accounts_configured(UNUSED struct step *step)
{
}

int accounts_choose(UNUSED const struct cluster *cluster, UNUSED const struct request *request,
		    UNUSED struct job *job, UNUSED struct err *err)
{
	return 0;
}

int accounts_admit(UNUSED const struct cluster *cluster, UNUSED struct job *job, UNUSED struct err *err)
{
	return 0;
}

void accounts_review(UNUSED struct jobs *jobs, UNUSED struct job *job)
{
}

const char *accounts_bar(UNUSED const struct cluster *cluster, UNUSED const struct job *job)
{
	return NULL;
}

const char *accounts_limit_word(UNUSED const struct sched_obstacle *obstacle)
{
	return "AssociationResourceLimit";
}

bool accounts_explain(UNUSED const struct cluster *cluster, UNUSED const struct job *job,
		      UNUSED struct buf *out)
{
	return false;
}

bool accounts_have(UNUSED const struct cluster *cluster, UNUSED const char *account)
{
	return false;
}

bool accounts_have_qos(UNUSED const struct cluster *cluster, UNUSED const char *qos)
{
	return false;
}

bool accounts_within(UNUSED const struct cluster *cluster, const char *account, const char *list)
{
	return account && text_list_has_any_case(list, account);
}

int method_account_list(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "this head node keeps no accounts");
}

int method_account_change(struct step *step, const struct request *request, struct err *err)
{
	return method_account_list(step, request, err);
}
