#include "headnode/sensors/sensors.h"
int sensors_load(UNUSED struct node *node, UNUSED const json_t *body, UNUSED struct err *err)
{
	return 0;
}
void sensors_free_node(UNUSED struct node *node)
{
}
void sensors_tick(UNUSED struct step *step)
{
}
int method_bmc_sensors(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
int method_bmc_events(UNUSED struct step *step, UNUSED const struct request *request, struct err *err)
{
	return err_set(err, -ENOTSUP, "not built");
}
