#pragma once

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

/// The entry point of libheadroom-nccl.so.
extern "C" void headroomMakeNccl(const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
                                 std::chrono::milliseconds timeout, c10::intrusive_ptr<c10d::Backend>& group);
