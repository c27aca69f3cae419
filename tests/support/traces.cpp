#include "support/traces.h"

#include "base/random.h"
#include "base/units.h"

#include <algorithm>
#include <cmath>

namespace headroom::test {
namespace {

std::string littleEndian(std::uint64_t number, int size) {
    std::string bytes;
    for (int i = 0; i < size; ++i, number >>= 8U) {
        bytes += static_cast<char>(number);
    }
    return bytes;
}

Json stackOf(std::initializer_list<std::pair<const char*, const char*>> frames) {
    Json stack = Json::array();
    for (const auto& [file, function] : frames) {
        stack.push_back({{"filename", file}, {"line", 7}, {"name", function}});
    }
    return stack;
}

} // namespace

Timeline syntheticTimeline(std::size_t samples, const std::vector<std::size_t>& spikes) {
    Timeline timeline;
    TraceChunk chunk{TraceHeader{"cuda:0", "Synthetic.", {"No block", "CNN", "Layer 1", "Head"}}};
    ChunkEncoder encoder;
    MemorySample sample{
        .budgetBytes = 2 * gibibyte, .forecastBytes = 300 * mebibyte, .around = {gibibyte, 0, gibibyte, gibibyte}};
    const auto change = [&](TensorKind kind, std::int64_t bytes) {
        sample.live.at(sample.owner, kind) += bytes;
        sample.summary.change(SummaryRow::Allocated, Pool::Large, bytes);
    };
    change(TensorKind::Weights, 100 * mebibyte);
    sample.summary.change(SummaryRow::Reserved, Pool::Large, 400 * mebibyte);
    for (std::size_t place = 0; place < samples; ++place) {
        const std::size_t within = place % 14;
        sample.step = static_cast<std::int64_t>(place / 14 + 1);
        const double seconds = 1 + 9 * RandomKey(place / 14).uniform();
        if (within == 0) {
            chunk.passes.push_back({{"clip " + std::to_string(sample.step) + ".wav"}, {seconds}});
        }
        const bool forward = within >= 1 && within <= 6;
        const bool inPass = within >= 1 && within <= 12;
        sample.microseconds += 1000;
        sample.phase = !inPass   ? within == 0 ? Phase::Load : Phase::Optimizer
                       : forward ? Phase::Forward
                                 : Phase::Backward;
        sample.owner = static_cast<Owner>(!inPass ? 0 : forward ? (within + 1) / 2 : (14 - within) / 2);
        sample.pass = inPass ? std::ssize(chunk.passes) - 1 : -1;
        sample.loss = within == 13 ? static_cast<float>(seconds) : NAN;
        change(TensorKind::Activations, (!inPass ? 0 : forward ? 3 : -3) * std::llround(seconds * mebibyte));
        sample.atPeak = sample.live;
        sample.peakBytes = std::ranges::binary_search(spikes, place) ? gibibyte + static_cast<std::int64_t>(place)
                                                                     : sample.allocatedBytes() + mebibyte;
        sample.atPeak.at(sample.owner, TensorKind::Workspace) = sample.peakBytes - sample.allocatedBytes();
        encoder.add(sample);
        if ((within == 13 && encoder.count() > 500) || place + 1 == samples) {
            chunk.samples = encoder.take();
            timeline.add(std::exchange(chunk, {}));
        }
    }
    return timeline;
}

std::string pickleOf(const Json& value) {
    const std::function<std::string(const Json&)> write = [&](const Json& each) -> std::string {
        if (each.is_string()) {
            return "X" + littleEndian(each.get<std::string>().size(), 4) + each.get<std::string>();
        }
        if (each.is_number_integer()) {
            return "\x8a\x08" + littleEndian(each.get<std::uint64_t>(), 8);
        }
        std::string bytes = each.is_object() ? "}(" : "](";
        for (const auto& item : each.items()) {
            bytes += (each.is_object() ? write(item.key()) : "") + write(item.value());
        }
        return bytes + (each.is_object() ? "u" : "e");
    };
    return "\x80\x02" + write(value) + ".";
}

Json snapshotOf(int steps, std::int64_t leakBytes) {
    const Json loading = stackOf({{"/env/torch/nn/modules/module.py", "_apply"}, {"/app/train.py", "main"}});
    const Json layer = stackOf({{"/env/torch/nn/modules/linear.py", "forward"}, {"/app/model.py", "forward"}});
    const Json kept = stackOf({{"/app/<b>pool.py", "forward"}});
    const Json backward = stackOf({{"/env/torch/_tensor.py", "backward"}, {"/app/train.py", "step"}});
    Json trace = Json::array();
    Json blocks = Json::array();
    const auto add = [&](const char* action, std::int64_t address, std::int64_t bytes, const Json& frames) {
        trace.push_back({{"action", action},
                         {"addr", address},
                         {"size", bytes},
                         {"frames", frames},
                         {"time_us", 50 * trace.size()}});
    };
    const auto keep = [&](std::int64_t address, std::int64_t bytes, const Json& frames) {
        blocks.push_back({{"address", address}, {"size", bytes}, {"state", "active_allocated"}, {"frames", frames}});
    };
    keep(0, 64 * mebibyte, loading); // Older than the history.
    for (std::int64_t step = 1; step <= steps; ++step) {
        add("alloc", 1, 900 * mebibyte, layer);
        if (leakBytes > 0) {
            add("alloc", 10 + step, leakBytes, kept);
            keep(10 + step, leakBytes, kept);
        }
        add("alloc", 2, 8 * mebibyte, backward);
        for (const auto& [address, bytes] : {std::pair{1, 900 * mebibyte}, {2, 8 * mebibyte}}) {
            add("free_requested", address, bytes, backward);
            add("free_completed", address, bytes, backward);
        }
    }
    add("alloc", 1, 900 * mebibyte, layer);
    keep(1, 900 * mebibyte, layer);
    trace.push_back({{"action", "oom"}, {"size", gibibyte}, {"device_free", 500 * mebibyte}, {"frames", layer}});
    const Json segment{{"device", 1}, {"total_size", 1000 * mebibyte + steps * leakBytes}, {"blocks", blocks}};
    return {{"segments", Json::array({segment})}, {"device_traces", Json::array({Json::array(), trace})}};
}

} // namespace headroom::test
