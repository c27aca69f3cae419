#include "runs/tensorboard.h"

#include "base/format.h"

#include <bit>

namespace headroom {
namespace {

// The few fields that are needed of TensorFlow's event.proto and summary.proto, in the wire format of Protocol Buffers.
namespace proto {

constexpr unsigned wallTime = 1, step = 2, fileVersion = 3, summary = 5, sessionLog = 7; // Event
constexpr unsigned value = 1;                                                            // Summary
constexpr unsigned tag = 1, simpleValue = 2;                                             // Summary.Value
constexpr unsigned status = 1, statusStart = 1;                                          // SessionLog

std::string varint(std::uint64_t number) {
    std::string bytes;
    for (; number >= 128; number >>= 7U) {
        bytes += static_cast<char>(number | 128U);
    }
    return bytes + static_cast<char>(number);
}

template <typename Bits>
std::string littleEndian(Bits bits) {
    std::string bytes;
    for (std::size_t i = 0; i < sizeof(bits); ++i) {
        bytes += static_cast<char>(bits >> (8 * i));
    }
    return bytes;
}

std::string whole(unsigned field, std::uint64_t number) {
    return varint(field << 3U) + varint(number);
}

std::string nested(unsigned field, const std::string& bytes) {
    return varint(field << 3U | 2U) + varint(bytes.size()) + bytes;
}

template <typename Bits, typename Number>
std::string real(unsigned field, Number number) {
    return varint(field << 3U | (sizeof(Number) == 8 ? 1U : 5U)) + littleEndian(std::bit_cast<Bits>(number));
}

} // namespace proto

/// CRC-32C, masked as the record format asks.
std::string recordChecksum(std::string_view bytes) {
    std::uint32_t sum = ~0U;
    for (const char byte : bytes) {
        sum ^= static_cast<unsigned char>(byte);
        for (int bit = 0; bit < 8; ++bit) {
            sum = (sum >> 1U) ^ ((sum & 1U) * 0x82F63B78U);
        }
    }
    return proto::littleEndian(std::rotr(~sum, 15) + 0xA282EAD8U);
}

std::string boardRecord(std::int64_t step, const std::string& content) {
    const double now = std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
    const std::string event = proto::real<std::uint64_t>(proto::wallTime, now) +
                              proto::whole(proto::step, static_cast<std::uint64_t>(step)) + content;
    const std::string length = proto::littleEndian<std::uint64_t>(event.size());
    return length + recordChecksum(length) + event + recordChecksum(event);
}

std::string boardScalar(std::string_view group, std::string_view name, double value) {
    return proto::nested(proto::value, proto::nested(proto::tag, fmt::format("{}/{}", group, name)) +
                                           proto::real<std::uint32_t>(proto::simpleValue, static_cast<float>(value)));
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
        append(boardRecord(step->step, proto::nested(proto::summary, values)));
        stepPeakBytes_ = 0;
    } else if (const auto* scored = std::get_if<EvaluationEvent>(&event)) {
        append(boardRecord(scored->step,
                           proto::nested(proto::summary, boardScalars(scored->split, scored->scores.metrics))));
    }
}

void TensorBoardWriter::begin(std::int64_t step) {
    fs::create_directories(folder_);
    // TensorBoard reads the files in the order of their names, and clocks differ between machines.
    path_ = folder_ / fmt::format("events.out.tfevents.{:06}", std::distance(fs::directory_iterator(folder_), {}) + 1);
    file_ = std::make_unique<OutputFile>(path_, OutputFile::Mode::Append);
    size_ = fs::file_size(path_);
    // The mark of a start makes a reader forget the steps that are about to be repeated.
    append(boardRecord(0, proto::nested(proto::fileVersion, "brain.Event:2")) +
           boardRecord(step + 1, proto::nested(proto::sessionLog, proto::whole(proto::status, proto::statusStart))));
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
