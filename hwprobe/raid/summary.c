#include "hwprobe/line.h"

void raid_summary(UNUSED const json_t *report, UNUSED struct buf *out)
{
}
