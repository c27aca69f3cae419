#include "jobs/results.h"

#include "base/format.h"
#include "base/units.h"

namespace headroom {

std::string describeExport(const ModelExport& exported) {
    return fmt::format(
        "Wrote {}, which {}.from_pretrained() loads.{}", exported.folder, exported.className,
        exported.whyApart.empty()
            ? ""
            : fmt::format(" {}, so the head is in head.safetensors, and head.py joins the two.", exported.whyApart));
}

std::string describeExpectedTime(const ExpectedTime& time) {
    return fmt::format("About {} on {}, {} per step, estimated from a short trial.", formatDuration(time.seconds),
                       time.device, formatDuration(time.secondsPerStep));
}

} // namespace headroom
