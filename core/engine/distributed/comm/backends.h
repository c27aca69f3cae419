#pragma once

// How c10d's stores and process groups are made.

#include "engine/distributed/group/watchdog.h"

#include <torch/csrc/distributed/c10d/Backend.hpp>
#include <torch/csrc/distributed/c10d/Store.hpp>

namespace headroom {

using Group = c10::intrusive_ptr<c10d::Backend>;

/// A file for ranks that Headroom has started, so that nothing listens for them.
class RankStore final : public KeyStore {
public:
    explicit RankStore(RankPlace place) : place_(std::move(place)) {}

    void open() override;
    void set(const std::string& key, const std::string& value) override;
    std::optional<std::string> find(const std::string& key) override;

    // Once it is open, each of these waits for all ranks.
    [[nodiscard]] Group makeGloo() const;
    /// Null without the module for NCCL.
    [[nodiscard]] Group makeNccl() const;

private:
    /// A separate connection, so that its waits do not block the watchdog.
    [[nodiscard]] c10::intrusive_ptr<c10d::Store> storeOf(const char* group) const;

    RankPlace place_;
    c10::intrusive_ptr<c10d::Store> store_;
};

} // namespace headroom
