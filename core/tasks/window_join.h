#pragma once

#include "experiment/experiment.h"

#include <span>

namespace headroom {

/// Joins a head's outputs for the windows of a clip. Frames follow each other, sums add up, and the rest is averaged by
/// frames. With mean pooling and a linear head, that is the result of pooling all their frames.
class WindowJoin {
public:
    explicit WindowJoin(TaskKind task) : task_(task) {}

    void add(std::span<const float> outputs, std::int64_t frames);
    /// And starts on the next clip.
    std::vector<float> take();

private:
    TaskKind task_;
    std::vector<double> sums_;
    double frames_ = 0;
};

} // namespace headroom
