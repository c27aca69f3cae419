#include "memory/trace/chunk.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

namespace headroom {
namespace {

using Cells = std::vector<std::uint64_t>;

constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
constexpr std::uint64_t goesOn = 32;
constexpr std::size_t firstCounterCell = 17;
constexpr std::size_t cellsPerCounter = 4;
constexpr std::size_t cellsPerRow = cellsPerCounter * allPools.size();
constexpr std::size_t firstOwnerCell = firstCounterCell + summaryRowCount * cellsPerRow;
constexpr std::size_t cellsPerOwner = 2 * allTensorKinds.size();
constexpr std::size_t mostOwners = 1024;

/// Calls `visit` with each number of a sample, in the order of its cells.
void forEachNumber(auto& sample, auto visit) {
    visit(sample.microseconds), visit(sample.step), visit(sample.phase), visit(sample.owner), visit(sample.pass);
    visit(sample.failed), visit(sample.loss), visit(sample.budgetBytes), visit(sample.forecastBytes);
    visit(sample.peakBytes);
    auto& around = sample.around;
    visit(around.capacityBytes), visit(around.otherProgramsBytes), visit(around.residentBytes);
    visit(around.hostFreeBytes), visit(around.diskFreeBytes);
    visit(sample.summary.outOfMemoryErrors), visit(sample.summary.retries);
    for (auto& row : sample.summary.counters) {
        for (auto& counter : row) {
            visit(counter.current), visit(counter.peak), visit(counter.added), visit(counter.removed);
        }
    }
}

/// A cell that is stored as its difference from a prediction by other cells, which is mostly right.
struct Guess {
    std::size_t cell;
    std::size_t plus;
    std::size_t other;
    std::uint64_t otherFactor;
};

/// In the order in which they are taken off.
const std::vector<Guess>& guesses() {
    static const std::vector<Guess> all = [] {
        const auto start = [](SummaryRow row) {
            return firstCounterCell + static_cast<std::size_t>(row) * cellsPerRow;
        };
        std::vector<Guess> made;
        using enum SummaryRow;
        for (const auto& [row, like] :
             {std::pair{Active, Allocated}, {Requested, Allocated}, {ActiveAllocations, Allocations}}) {
            for (std::size_t i = 0; i < cellsPerRow; ++i) {
                made.push_back({start(row) + i, start(like) + i, 0, 0});
            }
        }
        for (const SummaryRowText& text : summaryRows()) {
            const std::size_t first = start(text.row);
            for (std::size_t counter = first; counter < first + cellsPerRow; counter += cellsPerCounter) {
                made.push_back({counter, counter + 2, counter + 3, ~std::uint64_t{0}}); // Added minus removed.
            }
            for (const std::size_t sum : {first + 2, first + 3}) {
                made.push_back({sum, sum + cellsPerCounter, sum + 2 * cellsPerCounter, 1}); // Large plus small.
            }
        }
        return made;
    }();
    return all;
}

void toCells(const MemorySample& sample, Cells& cells) {
    const std::size_t owners = std::max(sample.live.owners.size(), sample.atPeak.owners.size());
    cells.assign(std::max(cells.size(), firstOwnerCell + owners * cellsPerOwner), 0);
    auto cell = cells.begin();
    forEachNumber(sample, [&]<typename Number>(const Number& number) {
        if constexpr (std::is_same_v<Number, float>) {
            *cell++ = std::bit_cast<std::uint32_t>(number);
        } else {
            *cell++ = static_cast<std::uint64_t>(number);
        }
    });
    for (std::size_t place = 0; place < owners; ++place) {
        for (const TensorKind kind : allTensorKinds) {
            const std::int64_t live = sample.live.of(static_cast<Owner>(place), kind);
            *cell++ = static_cast<std::uint64_t>(live);
            *cell++ = static_cast<std::uint64_t>(sample.atPeak.of(static_cast<Owner>(place), kind) - live);
        }
    }
    for (const Guess& guess : guesses()) {
        cells[guess.cell] -= cells[guess.plus] + guess.otherFactor * cells[guess.other];
    }
}

/// A damaged figure is held to a size whose sums cannot overflow.
std::int64_t within(std::uint64_t cell, unsigned bits) {
    return std::clamp(static_cast<std::int64_t>(cell), -(std::int64_t{1} << bits), std::int64_t{1} << bits);
}

void fromCells(Cells& cells, MemorySample& sample) {
    std::for_each(guesses().rbegin(), guesses().rend(), [&](const Guess& guess) {
        cells[guess.cell] += cells[guess.plus] + guess.otherFactor * cells[guess.other];
    });
    auto cell = cells.begin();
    forEachNumber(sample, [&]<typename Number>(Number& number) {
        if constexpr (std::is_same_v<Number, float>) {
            number = std::bit_cast<float>(static_cast<std::uint32_t>(*cell++));
        } else {
            number = static_cast<Number>(within(*cell++, 58));
        }
    });
    sample.phase = std::min(sample.phase, allPhases.back());
    const std::size_t owners = (cells.size() - firstOwnerCell) / cellsPerOwner;
    sample.live.owners.resize(owners);
    sample.atPeak.owners.resize(owners);
    for (std::size_t owner = 0; owner < owners; ++owner) {
        for (std::size_t kind = 0; kind < allTensorKinds.size(); ++kind, cell += 2) {
            sample.live.owners[owner][kind] = within(cell[0], 48);
            sample.atPeak.owners[owner][kind] = within(cell[0] + cell[1], 48);
        }
    }
}

void appendNumber(std::string& text, std::uint64_t number) {
    for (; number >= goesOn; number /= goesOn) {
        text += digits[goesOn + number % goesOn];
    }
    text += digits[number];
}

std::optional<std::uint64_t> takeNumber(std::string_view& text) {
    static const auto values = [] {
        std::array<std::uint8_t, 256> table{};
        for (std::uint8_t value = 0; const char digit : digits) {
            table[static_cast<unsigned char>(digit)] = ++value;
        }
        return table;
    }();
    std::uint64_t number = 0;
    for (unsigned shift = 0; shift < 64 && !text.empty(); shift += 5) {
        const std::uint64_t digit = values[static_cast<unsigned char>(text.front())];
        text.remove_prefix(1);
        if (digit == 0) {
            break;
        }
        number |= (digit - 1) % goesOn << shift;
        if (digit <= goesOn) {
            return number;
        }
    }
    return std::nullopt;
}

} // namespace

double TracePass::totalSeconds() const {
    return std::reduce(seconds.begin(), seconds.end());
}

void ChunkEncoder::add(const MemorySample& sample) {
    toCells(sample, cells_);
    previous_.resize(cells_.size());
    std::size_t next = 0;
    for (std::size_t cell = 0; cell < cells_.size(); ++cell) {
        if (const std::uint64_t change = cells_[cell] - previous_[cell]; change != 0) {
            appendNumber(text_, cell + 1 - std::exchange(next, cell + 1));
            appendNumber(text_, change << 1U ^ (0 - (change >> 63U))); // The sign goes into the lowest bit.
            previous_[cell] = cells_[cell];
        }
    }
    appendNumber(text_, 0);
    ++count_;
}

std::string ChunkEncoder::take() {
    previous_.clear();
    count_ = 0;
    return std::exchange(text_, {});
}

void decodeSamples(std::string_view text, const std::function<bool(const MemorySample&)>& visit) {
    Cells cells(firstOwnerCell);
    Cells copy;
    MemorySample sample;
    std::size_t next = 0;
    while (const auto gap = takeNumber(text)) {
        if (*gap == 0) {
            fromCells(copy = cells, sample);
            if (!visit(sample)) {
                return;
            }
            next = 0;
            continue;
        }
        const auto change = takeNumber(text);
        if (!change || *gap > firstOwnerCell + mostOwners * cellsPerOwner - next) {
            return;
        }
        next += *gap;
        while (cells.size() < next) {
            cells.resize(cells.size() + cellsPerOwner);
        }
        cells[next - 1] += *change >> 1U ^ (0 - (*change & 1U));
    }
}

} // namespace headroom
