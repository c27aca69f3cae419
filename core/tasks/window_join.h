#pragma once

#include "models/head_layout.h"

#include <span>

namespace headroom {

/// Joins a head's outputs for the windows of a clip.
class WindowJoin {
public:
    explicit WindowJoin(Joining joining) : joining_(joining) {}

    void add(std::span<const float> outputs, std::int64_t frames);
    /// And starts on the next clip.
    std::vector<float> take();

private:
    Joining joining_;
    std::vector<double> sums_;
    double frames_ = 0;
};

} // namespace headroom
