#pragma once

#include "tasks/task.h"

namespace headroom {

const Task& ctcTask();
/// The same head and loss, over tokens that stand between spaces.
const Task& phonesTask();

struct CtcHead {
    Affine output;
    double tokensPerFrame = 0.3; ///< Of the transcripts, which decide the memory of the loss.
};

/// Log-probabilities for each frame.
template <typename Ops>
typename Ops::Tensor ctcOutputs(const Network<Ops>& network, const HeadLayout& layout,
                                const typename Ops::Tensor& input) {
    const Ops& ops = network.ops();
    return ops.logSoftmax(ops.linearFp32(ops.dropout(input, network.site(headBlock, "frames", layout.dropout)),
                                         layout.partsAs<CtcHead>().output));
}

/// The negative log-likelihood of the tokens, from a row of `width` log-probabilities for each frame. Infinite if the
/// frames are too few.
double ctcLoss(std::span<const float> logProbabilities, std::size_t width, const std::vector<std::int64_t>& tokens,
               std::int64_t blank);

// In transcripts.cpp:
void readTranscripts(TargetReader& reader);
void readPhones(TargetReader& reader);
/// The model's own, or else that of a new vocabulary.
TokenizerSpec phoneTokenizerOf(const TaskSettings& task, const ModelSpec& spec);
/// Takes out the training clips that have no alignment, and gives the others' tokens per frame. A held-out one stays,
/// as leaving it out would flatter the error rates.
double fitTranscripts(Job& job, const Targets& targets, const ModelSpec& spec);

} // namespace headroom
