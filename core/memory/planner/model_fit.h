#pragma once

#include "base/text_table.h"
#include "hardware/device_choice.h"
#include "models/known_models.h"

namespace headroom {

/// What a well-known model needs to classify clips of fitClipSeconds, from the shape that ships with Headroom.
struct ModelFit {
    const KnownModel* model = nullptr;
    std::int64_t weights = 0;       ///< Of the encoder.
    std::int64_t fineTuneBytes = 0; ///< The smallest budget with the default blocks frozen.
    std::int64_t frozenBytes = 0;   ///< The same with only the head training.
    std::int64_t budgetBytes = 0;
    std::int64_t offDeviceBytes = 0; ///< In RAM or files, beside `fineTuneBytes` and for a batch of one clip.
    std::int64_t residentBytes = 0;  ///< The smallest budget to fine-tune without streaming.

    [[nodiscard]] bool fitsFineTuning() const { return fineTuneBytes <= budgetBytes; }
    [[nodiscard]] bool fitsFrozen() const { return frozenBytes <= budgetBytes; }
    /// "yes", "streamed", "only frozen" or "no"
    [[nodiscard]] std::string_view verdict() const {
        if (fitsFineTuning()) {
            return residentBytes <= budgetBytes ? "yes" : "streamed";
        }
        return fitsFrozen() ? "only frozen" : "no";
    }
};

constexpr std::int64_t fitClipSeconds = 10;

std::vector<ModelFit> fitKnownModels(const DeviceChoice& device);
/// Each row's meaning is the model's purpose.
TextTable tableOf(const std::vector<ModelFit>& fits);
/// A sentence on what the figures assume.
std::string describeFitBasis(const DeviceChoice& device);

} // namespace headroom
