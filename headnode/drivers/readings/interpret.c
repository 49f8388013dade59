/* FreeIPMI's verdicts. Its context is slow to make, so the threads take turns at one. */
#include <pthread.h>

#include "headnode/drivers/readings/readings.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static ipmi_interpret_ctx_t context;

static void take_turn(struct vendor vendor)
{
	pthread_mutex_lock(&lock);
	context = context ?: ipmi_interpret_ctx_create();
	ipmi_interpret_ctx_set_flags(context, IPMI_INTERPRET_FLAGS_INTERPRET_OEM_DATA |
						      IPMI_INTERPRET_FLAGS_IGNORE_UNRECOGNIZED_EVENTS);
	ipmi_interpret_ctx_set_manufacturer_id(context, vendor.manufacturer);
	ipmi_interpret_ctx_set_product_id(context, vendor.product);
}

unsigned interpret_sensor(struct vendor vendor, const struct sensor *sensor, uint16_t states)
{
	unsigned verdict;
	take_turn(vendor);
	int r = ipmi_interpret_sensor(context, sensor->event_type, sensor->type, states, &verdict);
	pthread_mutex_unlock(&lock);
	return r < 0 ? IPMI_INTERPRET_STATE_UNKNOWN : verdict;
}

unsigned interpret_event(struct vendor vendor, const uint8_t entry[SEL_RECORD_BYTES])
{
	unsigned verdict;
	take_turn(vendor);
	int r = ipmi_interpret_sel(context, entry, SEL_RECORD_BYTES, &verdict);
	pthread_mutex_unlock(&lock);
	return r < 0 ? IPMI_INTERPRET_STATE_UNKNOWN : verdict;
}
