#include "headnode/drivers/runner.h"

#include "headnode/daemon/pool.h"
#include "headnode/drivers/driver.h"

#define THREADS 64

struct bmc_runner {
	struct pool *pool;
	bmc_runner_fn *done;
	void *context;
};

struct task {
	struct bmc_runner *runner;
	struct bmc_errand errand;
	uint64_t generation;
};

int bmc_runner_new(struct event_base *base, bmc_runner_fn *done, void *context,
		   struct bmc_runner **ret_runner, struct err *err)
{
	*ret_runner = xmemdup(&(struct bmc_runner){ pool_new(base, THREADS), done, context },
			      sizeof(struct bmc_runner));
	return ipmi_start(err);
}

static void work(void *task)
{
	ipmi_run(&((struct task *)task)->errand);
}

static void finish(void *arg)
{
	AUTO(freep) struct task *task = arg;
	task->runner->done(task->runner->context, task->generation, &task->errand, (struct span){ "", 0 });
}

void bmc_runner_add(struct bmc_runner *runner, const struct bmc_errand *errand, uint64_t generation)
{
	pool_run(runner->pool, work, finish,
		 xmemdup(&(struct task){ runner, *errand, generation }, sizeof(struct task)));
}
