#include "headnode/console/console.h"
int method_console_attach(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_console_input(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_console_log(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
