#include "headnode/bmc-logins/bmc-logins.h"
int bmc_logins_load(UNUSED struct node *node, UNUSED const json_t *body, UNUSED struct err *err)
{
	return 0;
}
void bmc_logins_free_node(UNUSED struct node *node)
{
}
void bmc_logins_free(UNUSED struct cluster *cluster)
{
}
void bmc_logins_drive(UNUSED struct step *step, UNUSED struct node *node)
{
}
void bmc_logins_tick(UNUSED struct step *step)
{
}
bool bmc_logins_busy(UNUSED const struct node *node)
{
	return false;
}
void bmc_logins_stranger_done(UNUSED struct step *step, UNUSED const struct bmc_errand *errand)
{
}
int method_bmc_import(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_scan(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_rotate(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_list(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_forget(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_result(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
