/* Switching power, and making sure first that no job is harmed. */
#include "headnode/bmc/queue.h"
#include "headnode/ops/stages.h"
#include "lib/text.h"

void operation_quiesced(struct step *step, struct node *node, enum quiet quiet)
{
	struct operation *op = node->operation;
	if (!op || (op->stage != STAGE_CHECK_IDLE && op->stage != STAGE_DRAIN))
		return;
	op->now.answered = true;
	op->now.quiet = quiet;
	node_wake(step, node);
}

/* True once the engine has answered. */
static bool ask_engine(struct step *step, struct node *node, struct operation *op)
{
	if (!op->now.asked) {
		op->now.asked = true;
		step->cluster->engine->ops->quiesce(step, node);
	}
	return op->now.answered;
}

int stage_check_idle(struct step *step, struct node *node, struct operation *op, struct err *err)
{
	if (op->force)
		return PASSED;
	if (!ask_engine(step, node, op))
		return WAITING;
	if (op->now.quiet == QUIET_IDLE)
		return PASSED;
	return err_set(err, -EBUSY, "it %s running jobs; --force ends them",
		       op->now.quiet == QUIET_BUSY ? "is" : "may be");
}

int stage_drain(struct step *step, struct node *node, struct operation *op, UNUSED struct err *err)
{
	if (op->force || (ask_engine(step, node, op) && op->now.quiet == QUIET_IDLE))
		return PASSED;
	if (op->now.answered && !op->now.announced) {
		op->now.announced = true;
		node_note(step, node, "waiting for its jobs to end; --force would not wait");
	}
	return WAITING;
}

static int switch_power(struct step *step, struct node *node, struct operation *op, enum bmc_command command)
{
	if (!op->now.asked)
		bmc_want(step, node, command);
	op->now.asked = true;
	return op->now.answered ? PASSED : WAITING;
}

int stage_power_off(struct step *step, struct node *node, struct operation *op, UNUSED struct err *err)
{
	return switch_power(step, node, op, BMC_OFF);
}

int stage_power_on(struct step *step, struct node *node, struct operation *op, UNUSED struct err *err)
{
	return switch_power(step, node, op, BMC_ON);
}

void operation_power_done(struct step *step, struct node *node, const struct bmc_errand *errand)
{
	/* The errand may be that of an operation which has since been replaced. */
	struct operation *op = node->operation;
	bool awaited = errand->command == BMC_OFF ? op->stage == STAGE_POWER_OFF || op->stage == STAGE_STOP
						  : op->stage == STAGE_POWER_ON || op->stage == STAGE_NETBOOT;
	if (!awaited || !op->now.asked || (node->bmc_wanted >> errand->command & 1))
		return;
	if (errand->result < 0)
		operation_fail(step, node, errand->err.text);
	else
		op->now.answered = true;
}

int stage_await_agent(UNUSED struct step *step, struct node *node, UNUSED struct operation *op,
		      UNUSED struct err *err)
{
	return node->peer ? PASSED : WAITING;
}

static int requested_kind(const struct request *request)
{
	static const char *const actions[] = {
		[OPERATION_POWER_ON] = "on",
		[OPERATION_POWER_OFF] = "off",
		[OPERATION_POWER_CYCLE] = "cycle",
	};
	return text_index(actions, ARRAY_SIZE(actions), js_str(request->header, "action"));
}

static int start_power(struct step *step, struct node *node, const struct request *request,
		       struct fanout *fanout, struct err *err)
{
	enum operation_kind kind = requested_kind(request);
	if (!node->bmc_address)
		return err_set(err, -ENODEV, "Drover has no login for its BMC; see 'drover bmc add'");
	/* "power on all" should not trip over a node that is busy installing. */
	if (kind == OPERATION_POWER_ON && node->peer && operation_blocks(node) &&
	    node->operation->kind != OPERATION_POWER_OFF) {
		fanout_finish(step, fanout, node->name, NULL,
			      js_pack("{s:s}", "outcome", power_names[POWER_ON]), NULL);
		return 0;
	}
	int r = operation_check_free(node, js_bool(request->header, "force"), err);
	if (r >= 0)
		operation_start(step, node, kind, request, fanout);
	return r;
}

int method_power_set(struct step *step, const struct request *request, struct err *err)
{
	if (requested_kind(request) < 0)
		return err_set(err, -EINVAL, "expected the action on, off or cycle");
	return operation_for_each(step, request, start_power, err);
}
