#pragma once

#include "memory/trace/chunk.h"

#include <memory>

namespace headroom {

/// A trace, ready to be drawn and asked about. It keeps a few figures of each sample, and decodes the rest on request.
/// Work that was repeated after a failure or a resume is there twice, as it happened.
class Timeline {
public:
    struct Point {
        static constexpr double wholeShare = 65535;

        double seconds = 0;
        std::int64_t allocatedBytes = 0;
        std::int64_t peakBytes = 0;
        std::int64_t reservedBytes = 0;
        std::int64_t freeBytes = -1;
        std::int32_t step = 0;
        Owner owner = noOwner;
        Phase phase = Phase::Load;
        bool failed = false;
        std::array<std::uint16_t, allTensorKinds.size()> kindShares{}; ///< Of the peak. They add up to `wholeShare`.

        /// At the peak: of this kind and those before it.
        [[nodiscard]] double bytesUpTo(TensorKind kind) const;
    };

    /// A value that holds from a time on, or at it.
    template <typename Value>
    struct Timed {
        double seconds = 0;
        Value value;
    };

    struct Limits {
        std::int64_t budgetBytes = 0;
        std::int64_t forecastBytes = 0;
        bool operator==(const Limits&) const = default;
    };

    struct PassPeak {
        double audioSeconds = 0;
        std::size_t point = 0; ///< Its highest.
    };

    /// A sample with what its chunk knows.
    struct Detail {
        MemorySample sample;
        TracePass pass;
        std::vector<std::string> programs;
    };

    /// The places of some points, without `end`.
    struct Range {
        std::size_t first = 0;
        std::size_t end = 0;
    };

    void add(const TraceChunk& chunk);

    [[nodiscard]] bool isEmpty() const { return points_.empty(); }
    [[nodiscard]] const TraceHeader& header() const { return header_; }
    [[nodiscard]] std::string ownerName(Owner owner) const;
    [[nodiscard]] const std::vector<std::shared_ptr<const TraceChunk>>& chunks() const { return chunks_; }
    [[nodiscard]] const std::vector<Point>& points() const { return points_; }
    [[nodiscard]] const std::vector<Timed<Limits>>& limits() const { return limits_; }
    [[nodiscard]] const std::vector<Timed<Surroundings>>& surroundings() const { return surroundings_; }
    [[nodiscard]] const std::vector<Timed<double>>& losses() const { return losses_; }
    [[nodiscard]] const std::vector<PassPeak>& passes() const { return passes_; }
    [[nodiscard]] const std::vector<std::size_t>& failures() const { return failures_; }
    [[nodiscard]] double seconds() const { return points_.empty() ? 0 : points_.back().seconds; }
    /// When the span that ends at a point began.
    [[nodiscard]] double startOf(std::size_t point) const { return point == 0 ? 0 : points_[point - 1].seconds; }
    [[nodiscard]] Range whole() const { return {0, points_.size()}; }

    // For these the timeline is not empty.
    [[nodiscard]] Detail detailOf(std::size_t point) const;
    /// The point whose span holds a time, or the nearest.
    [[nodiscard]] std::size_t pointAt(double seconds) const;
    [[nodiscard]] std::size_t highest() const { return highest_; }
    [[nodiscard]] std::size_t highestIn(Range range) const;
    /// The points around one that belong to its step. Evaluation and saving are apart from the step before them.
    [[nodiscard]] Range stepAround(std::size_t point) const;

    /// The last time that a step ran. Nothing if it never did.
    [[nodiscard]] std::optional<Range> rangeOfStep(std::int64_t step) const;
    using Visitor = std::function<void(std::size_t point, const MemorySample&, const TraceChunk&)>;
    void forEachSample(Range range, const Visitor& visit) const;

private:
    void addSample(const MemorySample& sample, const TraceChunk& chunk, std::int64_t& lastPass);

    TraceHeader header_;
    double offsetSeconds_ = 0;
    std::vector<std::shared_ptr<const TraceChunk>> chunks_;
    std::vector<std::size_t> firstPoints_; ///< Of each chunk.
    std::vector<Point> points_;
    std::vector<Timed<Limits>> limits_;
    std::vector<Timed<Surroundings>> surroundings_;
    std::vector<Timed<double>> losses_;
    std::vector<PassPeak> passes_;
    std::vector<std::size_t> failures_;
    std::size_t highest_ = 0;
};

/// All the points that fall into one column of a chart.
struct TimelineColumn {
    double fromSeconds = 0;
    double toSeconds = 0;
    std::size_t highest = 0;
    std::size_t last = 0;
    std::int64_t mostReservedBytes = 0;
    std::int64_t leastFreeBytes = 0;
    Phase phase = Phase::Load; ///< The one that took the longest.
};

/// At most about `count` columns that cover a span of time. No peak is lost, and points that lie further apart than
/// a column's width each have their own.
std::vector<TimelineColumn> thinned(const Timeline& timeline, double fromSeconds, double toSeconds, int count);

} // namespace headroom
