"""Commands that give ipmi_sim a sensor and its record (SDR)."""

# The codes of the unit, and of the type of sensor that goes with it.
UNITS = {"C": (1, 0x01), "V": (4, 0x02), "A": (5, 0x03), "RPM": (18, 0x04), "W": (6, 0x0b)}
NO_EVENTS = "0" * 15


def add_record(kind, body, name):
    body = [*body, 0xc0 | len(name), *name.encode("latin-1")]
    return "main_sdr_add 0x20 " + " ".join(map(hex, [0, 0, 0x51, kind, len(body), *body]))


def threshold_sensor(number, name, unit, raw=None, file=None, m=1, exponent=0, low=None, high=None):
    """It reads raw * m * 10 ** exponent. `low` and `high` are the raw non-recoverable, critical and warning
    limits. Without `raw` or `file`, only the record exists."""
    code, kind = UNITS[unit]
    mask = (0x38 if high else 0) | (0x07 if low else 0)
    limits = [*(high or (0, 0, 0)), *(low or (0, 0, 0))]
    record = add_record(1, [0x20, 0, number, 7, 1, 0x7f, 0x48 if mask else 0x40, kind, 1, 0, 0, 0, 0,
                            mask, mask, 0, code, 0, 0, m & 0xff, m >> 2 & 0xc0, 0, 0, 0, exponent << 4 & 0xf0,
                            0, 0, 0, 0, 0xff, 0, *limits, 0, 0, 0, 0, 0], name)
    if raw is None and not file:
        return record
    where, events = f"0x20 0 {number}", "000101010000000" if high else NO_EVENTS
    return "\n".join([
        f"sensor_add {where} {kind} 1" + (f' poll 100 file "{file}"' if file else ""),
        f"sensor_set_threshold {where} settable {mask:06b} " + " ".join(map(str, limits)),
        f"sensor_set_event_support {where} enable scanning per-state {events} {events} {events} {events}",
        "" if file else f"sensor_set_value {where} {raw} 0",
        record])


def discrete_sensor(number, name, kind, states):
    where = f"0x20 0 {number}"
    return "\n".join([
        f"sensor_add {where} {kind} 0x6f",
        f"sensor_set_event_support {where} enable scanning per-state" + f" {NO_EVENTS}" * 4,
        *(f"sensor_set_bit {where} {state} 1 0" for state in states),
        add_record(2, [0x20, 0, number, 10, number, 0x67, 0x40, kind, 0x6f, 0, 0, 0, 0, 0x7f, 0, 0xc0, 0, 0,
                       1, 0, 0, 0, 0, 0, 0, 0], name)])
