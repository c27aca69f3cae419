#include "ops/fake_tensor.h"

#include <algorithm>
#include <utility>

namespace headroom {

struct Ledger::Holding {
    Holding(Ledger& owner, std::int64_t size, Use purpose) : ledger(owner), bytes(size), use(purpose) {
        ledger.add(bytes, use);
    }
    ~Holding() { ledger.add(-bytes, use); }
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;

    Ledger& ledger;
    std::int64_t bytes;
    Use use;
};

Ledger::Held Ledger::hold(std::int64_t bytes, Use use) {
    return std::make_shared<Holding>(*this, rounded(bytes), use);
}

void Ledger::touch(std::int64_t bytes) {
    const Holding scratch(*this, bytes, Use::Workspace);
}

void Ledger::add(std::int64_t bytes, Use use) {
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

void Tape::record(Counted& output, std::span<const Counted> inputs, std::initializer_list<Ledger::Held> saved,
                  Backward backward) {
    if (!recording_ || std::ranges::none_of(inputs, &Counted::learns)) {
        return;
    }
    output.source = addNode(output.bytes(), backward);
    saved_.insert(saved_.end(), saved);
    for (const Counted& input : inputs) {
        if (input.learns()) {
            edges_.push_back({input.source, input.bytes()});
        }
    }
}

void Tape::recordReplay(Counted& output, const Counted& input, Replay replay) {
    output.source = addNode(output.bytes(), {}, std::move(replay));
    if (input.learns()) {
        edges_.push_back({input.source, input.bytes()});
    }
}

Counted Tape::withoutGradients(const std::function<Counted()>& work) {
    const bool before = std::exchange(recording_, false);
    Counted result = work();
    recording_ = before;
    return result;
}

Ledger::Held Tape::replay(const Counted& input, const std::function<Counted(const Counted&)>& work,
                          const Ledger::Held& incoming) {
    const int leaf = addNode(input.bytes(), {});
    Counted detached = input;
    detached.source = input.learns() ? leaf : Counted::nowhere;
    unwind(work(detached), incoming, static_cast<std::size_t>(leaf) + 1);
    Ledger::Held gradient = std::move(nodes_.back().incoming);
    nodes_.pop_back();
    return gradient;
}

void Tape::backward(std::span<const Counted> outputs) {
    std::vector<Ledger::Held> received;
    for (const Counted& output : outputs) {
        deliver({output.source, output.bytes()}, received.emplace_back(ledger_.hold(output.bytes(), Use::Workspace)));
    }
    unwind({}, nullptr, 0);
}

void Tape::unwind(const Counted& output, Ledger::Held gradient, std::size_t keep) {
    if (output.learns()) {
        deliver({output.source, output.bytes()}, std::move(gradient));
    }
    std::vector<Ledger::Held> made;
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
                made.push_back(shares ? node.incoming : ledger_.hold(bytes, Use::Workspace));
            }
            ledger_.touch(node.backward.scratchBytes);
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

void Tape::deliver(const Edge& edge, Ledger::Held gradient) {
    if (edge.source < Counted::nowhere) {
        gradient.reset();
        if (!gradientsHeld_ && !weightGradients_.contains(edge.source)) {
            weightGradients_[edge.source] = ledger_.hold(edge.bytes, Use::Gradient);
        }
        return;
    }
    Ledger::Held& sum = nodes_[static_cast<std::size_t>(edge.source)].incoming;
    if (!sum) {
        sum = std::move(gradient);
    } else if (sum.use_count() > 1) {
        sum = ledger_.hold(edge.bytes, Use::Workspace);
    }
}

} // namespace headroom
