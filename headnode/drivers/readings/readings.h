/* readings.h - what the files that read IPMI's sensors and its event log (SEL) share. */
#pragma once

#include "headnode/drivers/ipmi.h"
#include "lib/json.h"

#define SENSOR_RECORD_MAX 64
#define SEL_RECORD_BYTES 16
/* As a record's id, these ask for the first and the last. The second also follows the last. */
#define FIRST_RECORD 0
#define LAST_RECORD 0xffff

/* Places in a sensor's record (SDR). */
enum {
	SDR_TYPE = 3,
	SDR_LENGTH,
	SDR_HEADER_BYTES,
	SDR_OWNER = SDR_HEADER_BYTES,
	SDR_LUN,
	SDR_NUMBER,
	SDR_ENTITY,
	SDR_INSTANCE,
};

/* Places in an entry of the log. */
enum {
	SEL_TYPE = 2,
	SEL_TIME,
	SEL_OWNER = 7,
	SEL_LUN,
	SEL_SENSOR_TYPE = 10,
	SEL_NUMBER,
	SEL_EVENT_TYPE,
	SEL_DATA,
};

struct vendor {
	uint32_t manufacturer;
	uint16_t product;
};

struct sensor {
	uint8_t record[SENSOR_RECORD_MAX];
	uint8_t record_len; /* 0 if it makes no sense, and only the name is set */
	uint8_t offset;     /* among the sensors that share the record */
	uint8_t type, event_type;
	const char *kind;
	double low, high; /* NAN for none */
	char name[48], unit[16];
};

/* The sensors of one model of machine. It never changes, and threads share it. */
struct catalogue {
	struct vendor vendor;
	VEC(struct sensor) sensors;
	unsigned users;
	unsigned char hash[HASH_BYTES];
};

static inline uint16_t get_le16(const uint8_t *bytes)
{
	return bytes[0] | bytes[1] << 8;
}

static inline uint32_t get_le32(const uint8_t *bytes)
{
	return get_le16(bytes) | (uint32_t)get_le16(bytes + 2) << 16;
}

/* A bit for each id of a record. */
struct id_set {
	uint8_t bits[(LAST_RECORD + 1) / 8];
};

/* False if it was there already. */
static inline bool id_set_add(struct id_set *set, uint16_t id)
{
	bool known = set->bits[id / 8] >> id % 8 & 1;
	set->bits[id / 8] |= 1 << id % 8;
	return !known;
}

/* catalogue.c: reads the BMC's records only if they may have changed since it last did. */
int catalogue_get(struct ipmi_session *session, struct bmc_errand *errand, struct catalogue **ret);
void catalogue_release(struct catalogue *catalogue);
DEFINE_CLEANUP(struct catalogue *, catalogue_release)

/* sdr.c: appends the records of sensors, with the limits now in force, in SENSOR_RECORD_MAX bytes each. */
int sdr_fetch(struct ipmi_session *session, struct bmc_errand *errand, struct buf *records);

/* sensor.c */
void sensors_parse(struct span records, struct catalogue *catalogue);
/* What a raw reading stands for, or NAN. */
double sensor_value(const struct sensor *sensor, uint8_t raw);

/* interpret.c: each gives one of IPMI_INTERPRET_STATE_*. */
unsigned interpret_sensor(struct vendor vendor, const struct sensor *sensor, uint16_t states);
unsigned interpret_event(struct vendor vendor, const uint8_t entry[SEL_RECORD_BYTES]);

/* sel-text.c: an object with "severity", "text" and perhaps "sensor". @catalogue may be NULL. */
NONNULL_RESULT json_t *sel_describe(const uint8_t entry[SEL_RECORD_BYTES], const struct catalogue *catalogue);
