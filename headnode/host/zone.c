/* The C library's time zone, as a table. */
#include <time.h>

#include "headnode/host/host.h"

#define DAY_S ((time_t)24 * 3600)
#define ZONE_DAYS_BACK 400
#define ZONE_DAYS_AHEAD (20 * 366)

static int32_t offset_at(time_t when)
{
	struct tm local;
	return localtime_r(&when, &local) ? (int32_t)local.tm_gmtoff : 0;
}

void host_survey_zone(zone_changes *zone)
{
	tzset();
	time_t day = time(NULL) - ZONE_DAYS_BACK * DAY_S;
	int32_t offset_s = offset_at(day);
	VEC_PUSH(zone, (struct zone_change){ day, offset_s });
	for (int i = 0; i < ZONE_DAYS_BACK + ZONE_DAYS_AHEAD; i++, day += DAY_S) {
		time_t before = day, after = day + DAY_S;
		if (offset_at(after) == offset_s)
			continue;
		while (after - before > 1) {
			time_t middle = before + (after - before) / 2;
			*(offset_at(middle) == offset_s ? &before : &after) = middle;
		}
		offset_s = offset_at(after);
		VEC_PUSH(zone, (struct zone_change){ after, offset_s });
	}
}
