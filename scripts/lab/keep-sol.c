/*
 * A module for ipmi_sim, which takes a session for idle while it carries only serial data, and ends it after
 * 30 seconds. With this, one that has the console never times out, and so stays "already active" when its
 * client dies, as on real BMCs.
 */
#include <OpenIPMI/lanserv.h>

#define LAN_CHANNEL 1
#define SOL_PAYLOAD 1

static void refresh(void *sys, __attribute__((unused)) unsigned seconds)
{
	lanserv_data_t *lan = ((sys_data_t *)sys)->chan_set[LAN_CHANNEL]->chan_info;
	for (int i = 1; i <= MAX_SESSIONS; i++)
		if (lan->sessions[i].active && lan->sessions[i].closers[SOL_PAYLOAD].mc)
			lan->sessions[i].time_left = lan->default_session_timeout;
}

int ipmi_sim_module_init(sys_data_t *sys, const char *options);

int ipmi_sim_module_init(sys_data_t *sys, __attribute__((unused)) const char *options)
{
	static ipmi_tick_handler_t tick = { .handler = refresh };
	tick.info = sys;
	sys->register_tick_handler(&tick);
	return 0;
}
