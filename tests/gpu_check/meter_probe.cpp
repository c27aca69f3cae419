#include "engine/device/meter.h"
#include "runs/event_json.h"

/// The counts of a device's meter as JSON. The first call starts the meter.
extern "C" const char* headroomSampleMeter(const char* device) {
    using namespace headroom;
    static Meter* const meter = makeMeter({.device = device, .budgetBytes = std::int64_t{1} << 60}).release();
    static std::string text;
    text = dumpJson(toJson(Event(MemoryEvent{.stats = statsOf(meter->sample(), true)})));
    return text.c_str();
}
