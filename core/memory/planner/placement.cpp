#include "memory/planner/placement.h"

#include "memory/forecast/step_time.h"

#include <cmath>

namespace headroom {
namespace {

class Placer {
public:
    Placer(const Workload& workload, const std::vector<DeviceChoice>& devices)
        : workload_(workload), devices_(devices), stage_(workload.model), ends_(cutsOf(stage_.selection)) {
        ends_.push_back(headBlock);
        const BatchSchedule schedule(workload);
        trained_ = schedule.extent(true).longest.samples;
        evaluated_ = schedule.extent(false).longest.samples;
        const Selection& selection = stage_.selection;
        for (Block place = frontEndBlock; place <= selection.topBlock() + 1; ++place) {
            const Block block = place > selection.topBlock() ? headBlock : place;
            const int passes =
                1 + (block >= selection.firstLearningBlock() ? 1 : 0) + (selection.trainsOwnWeights(block) ? 1 : 0);
            work_[block] = passes * multiplyAddsOf(stage_, block);
        }
    }

    std::vector<Block> place() {
        double low = 0;
        double high = 100; // Exponents of two.
        for (int round = 0; round < 14; ++round) {
            const double middle = (low + high) / 2;
            (fill(std::exp2(middle)).empty() ? low : high) = middle;
        }
        return fill(std::exp2(high));
    }

private:
    /// Each stage takes all that it can within `limit`. Empty if that leaves some.
    std::vector<Block> fill(double limit) {
        const int stages = static_cast<int>(devices_.size());
        std::vector<Block> chosen;
        std::int64_t next = 0;
        for (int rank = 0; rank < stages; ++rank) {
            const Block first = chosen.empty() ? frontEndBlock : chosen.back() + 1;
            const std::int64_t furthest = std::ssize(ends_) - (stages - rank);
            const auto exceeds = [&](std::int64_t end) { return isOver(limit, rank, first, ends_[end]); };
            const std::int64_t least = rank + 1 == stages ? furthest : next;
            next = firstWhere(least, furthest + 1, 0, exceeds);
            if (next == least) {
                return {};
            }
            chosen.push_back(ends_[next - 1]);
        }
        return chosen;
    }

    bool isOver(double limit, int rank, Block first, Block last) {
        stage_.role = {rank, static_cast<int>(devices_.size()), std::vector(devices_.size(), last)};
        std::fill_n(stage_.role.stageEnds.begin(), rank, first - 1);
        const auto cached = cachedPrefixOf(workload_.experiment, stage_, workload_.length);
        double time = 0;
        for (auto own = work_.lower_bound(first); own != work_.upper_bound(last); ++own) {
            const bool once = own->first <= cached.value_or(-1);
            time += own->second / speedOf(devices_[rank]) / static_cast<double>(once ? workload_.length.epochs : 1);
        }
        if (time > limit) {
            return true;
        }
        const auto [known, isNew] = hardship_.try_emplace({rank, first, last});
        if (isNew) {
            known->second = hardshipOf(PeakModel(stage_, devices_[rank], cached));
        }
        // Where nothing fits, the placement that comes nearest is wanted, whatever its time.
        return (known->second < 2 ? time * known->second : 1e18 * known->second) > limit;
    }

    /// The factor on its time that a stage's budget costs. From 2 up it does not fit, and the figure says how far.
    [[nodiscard]] double hardshipOf(const PeakModel& peaks) const {
        const std::int64_t budget = peaks.device().budgetBytes;
        const auto holds = [&](const MemoryPlan& plan) {
            return withMargin(peaks.ofPass({{trained_}}, plan).bytes()) <= budget;
        };
        if (const std::int64_t least = withMargin(lowestPeak(peaks, trained_, evaluated_)); least > budget) {
            return 2 * static_cast<double>(least) / static_cast<double>(std::max<std::int64_t>(budget, 1));
        }
        MemoryPlan resident = lowestResidentPlan(stage_);
        resident.optimizerOnHost = false;
        if (!holds(resident)) {
            return 1.7;
        }
        resident.recomputedLayers = 0;
        resident.recomputeAboveFrames = noLimit;
        return holds(resident) ? 1 : 1.33;
    }

    const Workload& workload_;
    const std::vector<DeviceChoice>& devices_;
    ModelPlan stage_;
    std::vector<Block> ends_;
    std::int64_t trained_ = 0;
    std::int64_t evaluated_ = 0;
    std::map<Block, double> work_;
    std::map<std::array<int, 3>, double> hardship_;
};

} // namespace

std::vector<Block> cutsOf(const Selection& selection) {
    std::vector<Block> cuts{frontEndBlock};
    for (Block block = std::max(selection.blocks.ofLayer(0), frontEndBlock + 1); block < selection.topBlock();
         ++block) {
        cuts.push_back(block);
    }
    return cuts;
}

double speedOf(const DeviceChoice& device) {
    return static_cast<double>(std::max<std::int64_t>(device.isCpu() ? device.threads : device.processors, 1));
}

std::vector<Block> placeBlocks(const Workload& workload, const std::vector<DeviceChoice>& devices) {
    return Placer(workload, devices).place();
}

} // namespace headroom
