#include "architectures/wav2vec2/torch/joined_cnn.h"
#include "architectures/wav2vec2_conformer/wav2vec2_conformer.h"
#include "ops/torch/encoder_kernels.h"

namespace headroom {
namespace {

const EncoderForward<TensorOps>& wav2vec2Forward() {
    return *kernelsOf(wav2vec2()).forward;
}

[[maybe_unused]] const bool hasWav2Vec2ConformerKernels = registerKernels(
    wav2vec2Conformer(), {std::make_shared<Wav2Vec2ConformerForward<TensorOps>>(wav2vec2Forward), {joinedCnnCheck()}});

} // namespace
} // namespace headroom
