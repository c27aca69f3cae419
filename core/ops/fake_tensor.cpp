#include "ops/fake_tensor.h"

#include <algorithm>
#include <utility>

namespace headroom {

struct FakeAllocator::Holding {
    Holding(FakeAllocator& owner, std::int64_t size, Use purpose) : allocator(owner), bytes(size), use(purpose) {
        allocator.add(bytes, use);
    }
    ~Holding() { allocator.add(-bytes, use); }
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;

    FakeAllocator& allocator;
    std::int64_t bytes;
    Use use;
};

FakeAllocator::Held FakeAllocator::hold(std::int64_t bytes, Use use) {
    return std::make_shared<Holding>(*this, rounded(bytes), use);
}

void FakeAllocator::touch(std::int64_t bytes) {
    const Holding scratch(*this, bytes, Use::Workspace);
}

void FakeAllocator::add(std::int64_t bytes, Use use) {
    live_.total += bytes;
    live_.byUse[static_cast<std::size_t>(use)] += bytes;
    if (live_.total > peak_.total) {
        peak_ = live_;
    }
}

int Tape::addNode(std::int64_t bytes, Backward backward, Replay replay) {
    nodes_.push_back({edges_.size(), saved_.size(), bytes, backward, std::move(replay)});
    return static_cast<int>(nodes_.size()) - 1;
}

void Tape::record(FakeTensor& output, std::span<const FakeTensor> inputs,
                  std::initializer_list<FakeAllocator::Held> saved, Backward backward) {
    if (!recording_ || std::ranges::none_of(inputs, &FakeTensor::learns)) {
        return;
    }
    output.source = addNode(output.bytes(), backward);
    saved_.insert(saved_.end(), saved);
    for (const FakeTensor& input : inputs) {
        if (input.learns()) {
            edges_.push_back({input.source, input.bytes()});
        }
    }
}

void Tape::recordReplay(FakeTensor& output, const FakeTensor& input, Replay replay) {
    output.source = addNode(output.bytes(), {}, std::move(replay));
    if (input.learns()) {
        edges_.push_back({input.source, input.bytes()});
    }
}

FakeTensor Tape::withoutGradients(const std::function<FakeTensor()>& work) {
    const bool before = std::exchange(recording_, false);
    FakeTensor result = work();
    recording_ = before;
    return result;
}

FakeAllocator::Held Tape::replay(const FakeTensor& input, const std::function<FakeTensor(const FakeTensor&)>& work,
                                 const FakeAllocator::Held& incoming) {
    const int leaf = addNode(input.bytes(), {});
    FakeTensor detached = input;
    detached.source = input.learns() ? leaf : FakeTensor::nowhere;
    unwind(work(detached), incoming, static_cast<std::size_t>(leaf) + 1);
    FakeAllocator::Held gradient = std::move(nodes_.back().incoming);
    nodes_.pop_back();
    return gradient;
}

void Tape::backward(std::span<const FakeTensor> outputs) {
    std::vector<FakeAllocator::Held> received;
    for (const FakeTensor& output : outputs) {
        deliver({output.source, output.bytes()},
                received.emplace_back(allocator_.hold(output.bytes(), Use::Workspace)));
    }
    unwind({}, nullptr, 0);
}

void Tape::unwind(const FakeTensor& output, FakeAllocator::Held gradient, std::size_t keep) {
    if (output.learns()) {
        deliver({output.source, output.bytes()}, std::move(gradient));
    }
    std::vector<FakeAllocator::Held> made;
    while (nodes_.size() > keep) {
        Node node = std::move(nodes_.back());
        nodes_.pop_back();
        made.clear();
        if (node.incoming && node.replay) {
            made.push_back(node.replay(node.incoming));
        } else if (node.incoming) {
            const Gradients kind = node.backward.gradients;
            for (std::size_t edge = node.firstEdge; edge < edges_.size(); ++edge) {
                const std::int64_t bytes = edges_[edge].bytes;
                const bool shares = kind == Gradients::Views || (kind == Gradients::PassedOn && bytes == node.bytes);
                made.push_back(shares ? node.incoming : allocator_.hold(bytes, Use::Workspace));
            }
            allocator_.touch(node.backward.scratchBytes);
        }
        node.incoming.reset();
        node.replay = nullptr;
        saved_.resize(node.firstSaved);
        for (std::size_t i = 0; i < std::min(made.size(), edges_.size() - node.firstEdge); ++i) {
            deliver(edges_[node.firstEdge + i], std::move(made[i]));
        }
        edges_.resize(node.firstEdge);
    }
}

void Tape::deliver(const Edge& edge, FakeAllocator::Held gradient) {
    if (edge.source < FakeTensor::nowhere) {
        gradient.reset();
        if (!gradientsHeld_ && !weightGradients_.contains(edge.source)) {
            weightGradients_[edge.source] = allocator_.hold(edge.bytes, Use::Gradient);
        }
        return;
    }
    FakeAllocator::Held& sum = nodes_[static_cast<std::size_t>(edge.source)].incoming;
    if (!sum) {
        sum = std::move(gradient);
    } else if (sum.use_count() > 1) {
        sum = allocator_.hold(edge.bytes, Use::Workspace);
    }
}

} // namespace headroom
