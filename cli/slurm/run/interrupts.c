/* What the signals that srun gets mean for its step. */
#include <inttypes.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "cli/slurm/run/session.h"
#include "lib/log.h"
#include "lib/units.h"

#define INTERRUPT_GRACE_MS (2 * SECOND_MS)
#define TERMINATE_GRACE_MS (30 * SECOND_MS)

int interrupts_catch(void)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGWINCH };
	sigset_t set;
	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++) {
		/* What nohup has made us ignore stays ignored. */
		struct sigaction action;
		if (sigaction(caught[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
			sigaddset(&set, caught[i]);
	}
	sigprocmask(SIG_BLOCK, &set, NULL);
	/* In the background of a terminal, reading then fails instead of stopping us. */
	signal(SIGTTIN, SIG_IGN);
	return signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* One Ctrl-C only asks how the tasks are, as in Slurm. A program that sends SIGINT means it. */
static void interrupt(struct session *s, bool typed)
{
	const struct srun *srun = s->srun;
	int64_t now_ms = clock_monotonic_ms();
	bool again = s->interrupted_ms && (!typed || now_ms - s->interrupted_ms <= SECOND_MS);
	s->interrupted_ms = now_ms;
	if (s->ending_signal) {
		log_line("forcing job termination");
		session_give_up(s, 128 + SIGINT);
		return;
	}
	if (!again && typed && !srun->disable_status && !srun->quit_on_interrupt) {
		log_line("interrupt (one more within 1 sec to abort)");
		outcome_print_status(s);
		return;
	}
	log_line("sending Ctrl-C to StepId=%" PRId64 ".%" PRId64, srun->job, srun->step);
	if (again || srun->quit_on_interrupt)
		outcome_end_step(s, SIGINT, INTERRUPT_GRACE_MS);
	else
		session_signal(s, SIGINT);
}

void interrupts_take(struct session *s)
{
	struct signalfd_siginfo info;
	if (read(s->signal_fd, &info, sizeof(info)) != sizeof(info))
		return;
	int number = (int)info.ssi_signo;
	if (number == SIGWINCH) {
		if (s->raw)
			session_send(s, 0, RECORD_WINDOW, terminal_size(), (struct span){ 0 });
	} else if (s->connected < s->layout.nodes.count) {
		session_give_up(s, 128 + number);
	} else if (number == SIGINT) {
		interrupt(s, info.ssi_code == SI_KERNEL);
	} else if (number == SIGUSR1 || number == SIGUSR2) {
		session_signal(s, number);
	} else {
		outcome_end_step(s, number, TERMINATE_GRACE_MS);
	}
}
