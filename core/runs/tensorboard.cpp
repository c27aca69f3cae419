#include "runs/tensorboard.h"

#include "base/format.h"

#include <protozero/pbf_writer.hpp>

#include <bit>

namespace headroom {
namespace {

using protozero::pbf_writer;

// The numbers of the few fields that are needed of TensorFlow's event.proto and summary.proto.
namespace proto {

constexpr unsigned wallTime = 1, step = 2, fileVersion = 3, summary = 5, sessionLog = 7; // Event
constexpr unsigned value = 1;                                                            // Summary
constexpr unsigned tag = 1, simpleValue = 2;                                             // Summary.Value
constexpr unsigned status = 1, statusStart = 1;                                          // SessionLog

} // namespace proto

template <typename Bits>
std::string littleEndian(Bits bits) {
    static_assert(std::endian::native == std::endian::little);
    return {reinterpret_cast<const char*>(&bits), sizeof(bits)};
}

/// CRC-32C, masked as the record format asks.
std::string recordChecksum(std::string_view bytes) {
    std::uint32_t sum = ~0U;
    for (const char byte : bytes) {
        sum ^= static_cast<unsigned char>(byte);
        for (int bit = 0; bit < 8; ++bit) {
            sum = (sum >> 1U) ^ ((sum & 1U) * 0x82F63B78U);
        }
    }
    return littleEndian(std::rotr(~sum, 15) + 0xA282EAD8U);
}

/// An event with `content` in one more field.
std::string boardRecord(std::int64_t step, unsigned field, const std::string& content) {
    const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    std::string event;
    pbf_writer writer(event);
    writer.add_double(proto::wallTime, now);
    writer.add_int64(proto::step, step);
    writer.add_bytes(field, content);
    const std::string length = littleEndian<std::uint64_t>(event.size());
    return length + recordChecksum(length) + event + recordChecksum(event);
}

std::string boardScalar(std::string_view group, std::string_view name, double value) {
    std::string scalar;
    pbf_writer writer(scalar);
    writer.add_string(proto::tag, fmt::format("{}/{}", group, name));
    writer.add_float(proto::simpleValue, static_cast<float>(value));
    std::string summary;
    pbf_writer(summary).add_message(proto::value, scalar);
    return summary;
}

std::string boardScalars(std::string_view group, const Metrics& metrics) {
    std::string values;
    for (const auto& [name, value] : metrics) {
        values += std::isnan(value) ? "" : boardScalar(group, name, value);
    }
    return values;
}

} // namespace

void TensorBoardWriter::write(const Event& event) {
    if (const auto* start = std::get_if<StartEvent>(&event)) {
        begin(start->step);
    } else if (const auto* memory = std::get_if<MemoryEvent>(&event)) {
        stepPeakBytes_ = std::max(stepPeakBytes_, memory->stats.recentPeakBytes);
    } else if (const auto* step = std::get_if<StepEvent>(&event)) {
        constexpr double mebibytes = 1 << 20;
        Metrics others = step->metrics;
        others.erase("loss");
        std::string values = boardScalar("train", "loss", step->loss) + // A loss that is not finite shows as such.
                             boardScalars("train", others) + boardScalar("train", "learning_rate", step->learningRate) +
                             boardScalar("train", "gradient_norm", step->gradientNorm) +
                             boardScalar("speed", "audio_seconds_per_second", step->audioSeconds / step->seconds);
        values += stepPeakBytes_ > 0
                      ? boardScalar("memory", "peak_mib", static_cast<double>(stepPeakBytes_) / mebibytes)
                      : "";
        for (const ColumnScores& head : step->heads) {
            values += boardScalars("train/" + head.name, head.metrics);
        }
        append(boardRecord(step->step, proto::summary, values));
        stepPeakBytes_ = 0;
    } else if (const auto* scored = std::get_if<EvaluationEvent>(&event)) {
        const Scores& scores = scored->scores;
        std::string values = boardScalars(scored->split, scores.metrics);
        values += scores.totalLoss ? boardScalar(scored->split, "total_loss", *scores.totalLoss) : "";
        for (const HeadScores& head : scores.heads) {
            values += boardScalars(scored->split + "/" + head.name, head.scores.metrics);
        }
        append(boardRecord(scored->step, proto::summary, values));
    }
}

void TensorBoardWriter::begin(std::int64_t step) {
    fs::create_directories(folder_);
    // TensorBoard reads the files in the order of their names, and clocks differ between machines.
    path_ = folder_ / fmt::format("events.out.tfevents.{:06}", std::distance(fs::directory_iterator(folder_), {}) + 1);
    file_ = std::make_unique<OutputFile>(path_, OutputFile::Mode::Append);
    size_ = fs::file_size(path_);
    // The mark of a start makes a reader forget the steps that are about to be repeated.
    std::string mark;
    pbf_writer(mark).add_enum(proto::status, proto::statusStart);
    append(boardRecord(0, proto::fileVersion, "brain.Event:2") + boardRecord(step + 1, proto::sessionLog, mark));
}

void TensorBoardWriter::append(const std::string& records) {
    try {
        file_->write(records);
    } catch (const Error&) {
        fs::resize_file(path_, size_);
        throw;
    }
    size_ += records.size();
}

} // namespace headroom
