/* pci.h - sorts the devices of a bus into the lists of the report. */
#pragma once

#include "hwprobe/devices/bus.h"
#include "hwprobe/probe.h"

/* @probe is NULL if @bus comes from a dump. */
void pci_report_devices(const struct probe *probe, const struct bus *bus, json_t *report);
