#pragma once

// An allocator and an autograd engine that deal in sizes alone.

#include "base/units.h"
#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <vector>

namespace headroom {

enum class Use { Activation, Square, Gradient, Workspace, Weight };

struct Usage {
    std::int64_t total = 0;
    std::array<std::int64_t, 5> byUse{};

    [[nodiscard]] std::int64_t of(Use use) const { return byUse[static_cast<std::size_t>(use)]; }
};

/// Counts live bytes, and remembers their highest point. It must outlive what it hands out.
class FakeAllocator {
public:
    struct Holding;
    /// The bytes are free again when the last copy goes.
    using Held = std::shared_ptr<Holding>;

    /// Every size is rounded up to a multiple of `granule`.
    explicit FakeAllocator(std::int64_t granule) : granule_(granule) {}

    [[nodiscard]] std::int64_t rounded(std::int64_t bytes) const { return roundUp(bytes, granule_); }
    Held hold(std::int64_t bytes, Use use = Use::Activation);
    /// Scratch memory that is taken and given back.
    void touch(std::int64_t bytes);

    [[nodiscard]] std::int64_t liveBytes() const { return live_.total; }
    [[nodiscard]] const Usage& peak() const { return peak_; }

private:
    void add(std::int64_t bytes, Use use);

    std::int64_t granule_;
    Usage live_;
    Usage peak_;
};

/// A tensor's size, and where its gradient would go.
struct FakeTensor {
    static constexpr int nowhere = -1;

    FakeAllocator::Held memory; ///< Null for a weight, which is counted apart.
    std::int64_t rows = 0;
    std::int64_t width = 0;
    std::int64_t itemBytes = 4;
    int source = nowhere; ///< A place on the tape, or below `nowhere` for a weight.

    [[nodiscard]] std::int64_t items() const { return rows * width; }
    [[nodiscard]] std::int64_t bytes() const { return items() * itemBytes; }
    [[nodiscard]] bool learns() const { return source != nowhere; }
};

/// Follows LibTorch's autograd: operations run backward in reverse order, each makes its inputs' gradients and then
/// frees what it saved, and a gradient that two operations share is summed into new memory.
class Tape {
public:
    enum class Gradients {
        Fresh,    ///< Each input gets new memory.
        PassedOn, ///< An input of the output's size shares the incoming gradient, as in a sum.
        Views,    ///< Each input gets a view of it, as in a concatenation.
    };

    struct Backward {
        std::int64_t scratchBytes = 0;
        Gradients gradients = Gradients::Fresh;
    };

    /// Takes the incoming gradient, and gives that of the first input.
    using Replay = std::function<FakeAllocator::Held(const FakeAllocator::Held&)>;

    /// With `gradientsHeld`, weights' gradients are added to memory that is there already.
    Tape(FakeAllocator& allocator, bool recording, bool gradientsHeld)
        : allocator_(allocator), recording_(recording), gradientsHeld_(gradientsHeld) {}

    [[nodiscard]] bool isRecording() const { return recording_; }
    [[nodiscard]] bool holdsGradients() const { return gradientsHeld_; }
    [[nodiscard]] static int weightSource(int tensor) { return FakeTensor::nowhere - 1 - tensor; }

    /// Puts the operation that made `output` on the tape, if any input learns.
    void record(FakeTensor& output, std::span<const FakeTensor> inputs,
                std::initializer_list<FakeAllocator::Held> saved, Backward backward);
    void recordReplay(FakeTensor& output, const FakeTensor& input, Replay replay);
    FakeTensor withoutGradients(const std::function<FakeTensor()>& work);
    /// Runs `work` forward and backward, and gives the gradient of its input.
    FakeAllocator::Held replay(const FakeTensor& input, const std::function<FakeTensor(const FakeTensor&)>& work,
                               const FakeAllocator::Held& incoming);
    void backward(const FakeTensor& loss) { unwind(loss, allocator_.hold(loss.bytes(), Use::Workspace), 0); }
    /// From gradients that another stage has sent.
    void backward(std::span<const FakeTensor> outputs);
    /// For a value that another stage has sent, and wants the gradient of.
    void watch(FakeTensor& input) { input.source = addNode(input.bytes(), {}); }

private:
    struct Edge {
        int source = FakeTensor::nowhere;
        std::int64_t bytes = 0;
    };

    struct Node {
        std::size_t firstEdge = 0;
        std::size_t firstSaved = 0;
        std::int64_t bytes = 0;
        Backward backward;
        Replay replay;
        FakeAllocator::Held incoming;
    };

    int addNode(std::int64_t bytes, Backward backward, Replay replay = {});
    /// Runs the tape back until `keep` nodes are left.
    void unwind(const FakeTensor& output, FakeAllocator::Held gradient, std::size_t keep);
    void deliver(const Edge& edge, FakeAllocator::Held gradient);

    FakeAllocator& allocator_;
    bool recording_;
    bool gradientsHeld_;
    std::vector<Node> nodes_;
    std::vector<Edge> edges_;
    std::vector<FakeAllocator::Held> saved_;
    std::map<int, FakeAllocator::Held> weightGradients_;
};

} // namespace headroom
