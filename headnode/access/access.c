/* Every partition is open to everyone, at all times. */
#include "headnode/access/access.h"

struct access {
	int unused;
};
struct access *access_new(void)
{
	return xcalloc(1, sizeof(struct access));
}
void access_free(struct access *access)
{
	free(access);
}
int access_load(UNUSED struct cluster *cluster, UNUSED int64_t number, UNUSED const json_t *body,
		UNUSED struct err *err)
{
	return 0;
}
int access_check_config(UNUSED const struct cluster *cluster, UNUSED const struct config *config,
			UNUSED struct err *err)
{
	return 0;
}
void access_configured(UNUSED struct step *step)
{
}
void access_tick(UNUSED struct step *step)
{
}
void access_node_changed(UNUSED struct step *step, UNUSED const struct node *node)
{
}
void access_attach(UNUSED const struct cluster *cluster, struct job *job)
{
	job->sched.user = job->uid;
}
bool access_preempt(UNUSED struct step *step)
{
	return false;
}
bool access_names_account(UNUSED const struct cluster *cluster, UNUSED const char *account,
			  UNUSED struct buf *out)
{
	return false;
}
bool access_names_qos(UNUSED const struct cluster *cluster, UNUSED const char *qos, UNUSED struct buf *out)
{
	return false;
}
