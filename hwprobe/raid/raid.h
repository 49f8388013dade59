/* raid.h - RAID controllers, with their units, drives and batteries. */
#pragma once

#include "hwprobe/probe.h"
