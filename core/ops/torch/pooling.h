#pragma once

#include <ATen/core/Tensor.h>
#include <ATen/ops/stack.h>

namespace headroom {

template <typename Reduce>
at::Tensor stackEach(std::vector<at::Tensor> clips, Reduce reduce) {
    for (std::size_t clip = 0; clip < clips.size(); ++clip) {
        clips[clip] = reduce(clips[clip], clip);
    }
    return at::stack(clips);
}

inline at::Tensor unitLength(const at::Tensor& input, std::int64_t axis) {
    return input.div(input.norm(2, axis, true).clamp_min(1e-8));
}

} // namespace headroom
