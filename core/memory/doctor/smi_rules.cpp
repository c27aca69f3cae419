#include "base/format.h"
#include "base/units.h"
#include "memory/doctor/log_case.h"

#include <algorithm>

namespace headroom {

std::optional<Suspicion> findUnevenCards(const LogCase& log) {
    std::map<std::int64_t, std::vector<CardUse>> byProcess;
    for (const CardUse& use : log.facts.processes) {
        byProcess[use.process].push_back(use);
    }
    for (auto& [process, uses] : byProcess) {
        std::ranges::sort(uses, {}, &CardUse::card);
        if (uses.size() < 2) {
            continue;
        }
        const CardUse& first = uses.front();
        const CardUse next = *std::ranges::max_element(uses.begin() + 1, uses.end(), {}, &CardUse::bytes);
        // A process that only has a context on the other cards does no work there. The failure must be on the full
        // card.
        const bool working = next.bytes > 3 * gibibyte / 2 || next.bytes > first.bytes / 4;
        const auto failed = log.message.figures.device;
        if (working && 2 * first.bytes >= 3 * next.bytes && (!failed || failed == 0 || failed == first.card)) {
            return Suspicion{
                Cause::DataParallelImbalance,
                {},
                {{fmt::format("One process spans {} cards, with {} on the first and at most {} on the others.",
                              uses.size(), formatBytes(first.bytes), formatBytes(next.bytes)),
                  {first.quote, next.quote}}}};
        }
    }
    return std::nullopt;
}

std::optional<Suspicion> findSharedCard(const LogCase& log) {
    // nvidia-smi ran at another moment, so it decides only where the message cannot.
    const Figures& figures = log.message.figures;
    if (figures.totalBytes && figures.freeBytes && figures.allocatedBytes) {
        return std::nullopt;
    }
    std::map<std::int64_t, std::vector<CardUse>> byCard;
    for (const CardUse& use : log.facts.processes) {
        byCard[use.card].push_back(use);
    }
    for (auto& [card, uses] : byCard) {
        std::ranges::sort(uses, std::greater(), &CardUse::bytes);
        Evidence evidence;
        std::int64_t beside = -uses.front().bytes;
        for (const CardUse& use : uses) {
            beside += use.bytes;
            if (evidence.quotes.size() < 4) {
                evidence.quotes.push_back(use.quote);
            }
        }
        const auto own = std::ranges::find(log.facts.cards, card, &CardUse::card);
        const bool crowded =
            own == log.facts.cards.end() || (own->bytes > own->totalBytes / 2 && beside > own->totalBytes / 8);
        if (beside >= 2 * gibibyte && crowded && figures.device.value_or(card) == card) {
            evidence.text = fmt::format("{} processes share card {}. Beside the largest, they hold {}.", uses.size(),
                                        card, formatBytes(beside));
            return Suspicion{Cause::OtherProcess, "Several programs share the card.", {evidence}};
        }
    }
    // With no figures at all the process could not even start, so whatever fills the card is another's.
    const auto full = [](const CardUse& card) { return card.bytes > card.totalBytes - card.totalBytes / 10; };
    const auto first = log.facts.cards.begin();
    if (log.sign(Sign::BareFailure) != nullptr && !log.hasCardFigures() && !log.facts.cards.empty() &&
        (log.sign(Sign::ChosenCards) != nullptr ? std::ranges::all_of(log.facts.cards, full) : full(*first))) {
        return Suspicion{Cause::OtherProcess,
                         "The card is most likely full of another program, or of an earlier run that still lives.",
                         {{"CUDA itself found no room, before PyTorch's allocator had any figures to give.",
                           {*log.sign(Sign::BareFailure)}},
                          {fmt::format("Card {} has {} of {} in use.", first->card, formatBytes(first->bytes),
                                       formatBytes(first->totalBytes)),
                           {first->quote}}}};
    }
    return std::nullopt;
}

} // namespace headroom
