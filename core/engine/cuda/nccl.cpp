#include "engine/distributed/comm/nccl_module.h"

#include <torch/csrc/distributed/c10d/ProcessGroupNCCL.hpp>

extern "C" void headroomMakeNccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
                                 std::chrono::milliseconds timeout, c10::intrusive_ptr<c10d::Backend>& group) {
    const auto options = c10d::ProcessGroupNCCL::Options::create();
    options->timeout = timeout;
    group = c10::make_intrusive<c10d::ProcessGroupNCCL>(store, rank, ranks, options);
}
