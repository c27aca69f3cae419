#include "model/attention.h"
#include "model/positional_conv.h"
#include "support/fixtures.h"
#include "support/tensors.h"
#include "support/test_main.h"

#include <ATen/Context.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>

using namespace headroom;
using namespace headroom::test;

class KernelsTest : public QObject {
    Q_OBJECT

    static Dropout dropoutFor(const std::vector<std::int64_t>& frames, double rate, int site = 0) {
        std::vector<RandomKey> clips;
        for (std::size_t clip = 0; clip < frames.size(); ++clip) {
            clips.emplace_back(clip);
        }
        return {rate, RandomKey(site), makeRowKeys(clips, frames)};
    }

private Q_SLOTS:
    void init() { at::manual_seed(0); }

    void masksHaveTheirRateAndAreIndependent() {
        const auto maskAt = [](int site) { return dropoutFor({500, 500}, 0.25, site)(at::ones({1000, 1000})).sub(1); };
        const at::Tensor mask = maskAt(0);
        VERIFY_AT_MOST(std::abs(mask.eq(-1).sum().item<double>() / 1e6 - 0.25), 2e-3);
        VERIFY_AT_MOST(std::abs(mask.mean().item<double>()), 3e-3);
        for (const at::Tensor& other :
             {maskAt(1), mask.roll(1, 0), mask.roll(1, 1), mask.roll(500, 0), mask.roll(2, 1)}) {
            VERIFY_AT_MOST(std::abs(mask.mul(other).mean().item<double>()), 2e-3);
        }
    }

    void theFormForCudaDrawsTheSameMask() {
        for (int seed = 0; seed < 20; ++seed) {
            const Dropout dropout = dropoutFor({3, 4 + seed}, 0.04 * (seed + 1), seed);
            const at::Tensor input = seed % 2 == 0 ? at::randn({7 + seed, 33}) : at::randn({3, 7 + seed, 5 + seed});
            QVERIFY(dropout.maskedPortably(input).equal(dropout.masked(input)));
        }
    }

    void blockwiseAttentionEqualsThePlainFormWithItsGradients() {
        const AttentionShape shape{{1, 300, 128, 17}, 3};
        const Dropout dropout = dropoutFor(shape.frames, 0.2);
        const at::Tensor input = at::randn({3, 446, 24}).requires_grad_();
        const at::Tensor direction = at::randn({446, 24});
        const at::Tensor blockwise = packedAttention(input[0], input[1], input[2], shape, dropout);
        blockwise.backward(direction);
        const at::Tensor blockwiseGradient = std::exchange(input.mutable_grad(), {});

        std::vector<at::Tensor> plain;
        std::int64_t first = 0;
        for (const std::int64_t frames : shape.frames) {
            const at::Tensor heads = input.narrow(1, first, frames).unflatten(2, {3, 8}).transpose(1, 2);
            const at::Tensor weights = heads[0].matmul(heads[1].mT()).div(std::sqrt(8.0)).softmax(-1);
            plain.push_back(
                dropout.rows(first, frames).maskedPortably(weights).matmul(heads[2]).transpose(0, 1).flatten(1));
            first += frames;
        }
        at::cat(plain).backward(direction);
        VERIFY_AT_MOST(relativeGap(blockwise, at::cat(plain)), 1e-5);
        VERIFY_AT_MOST(relativeGap(blockwiseGradient, input.grad()), 1e-5);
    }

    void thePositionalProductsEqualTheConvolutionWithItsGradients() {
        const std::vector<std::int64_t> frames{1, 90, 17, 40};
        for (const std::int64_t taps : {1, 2, 15, 16, 17, 37, 128}) {
            const at::Tensor input = at::randn({148, 12}).requires_grad_();
            const at::Tensor kernel = at::randn({12, 4, taps}).requires_grad_();
            const at::Tensor direction = at::randn({148, 12});
            const auto withGradients = [&](const at::Tensor& output) {
                output.backward(direction);
                return std::vector{output, std::exchange(input.mutable_grad(), {}),
                                   std::exchange(kernel.mutable_grad(), {})};
            };
            std::vector<at::Tensor> clips;
            for (const at::Tensor& clip : input.split_with_sizes(frames)) {
                clips.push_back(at::conv1d(clip.t(), kernel, {}, 1, taps / 2, 1, 3).narrow(1, 0, clip.size(0)).t());
            }
            const auto expected = withGradients(at::cat(clips));
            const auto actual = withGradients(positionalConv(input, kernel, {frames, 32}));
            for (std::size_t i = 0; i < expected.size(); ++i) {
                VERIFY_AT_MOST(relativeGap(actual[i], expected[i]), 1e-5);
            }
        }
    }

    void dropoutsBackwardUsesItsForwardMask() {
        const at::Tensor input = at::ones({9, 40}).requires_grad_();
        const at::Tensor output = dropoutFor({9}, 0.5)(input);
        output.sum().backward();
        QVERIFY(input.grad().equal(output));
    }
};

HEADROOM_TEST(KernelsTest)
#include "kernels_test.moc"
