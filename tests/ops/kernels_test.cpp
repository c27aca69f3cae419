#include "architectures/wav2vec2/torch/cnn.h"
#include "architectures/wav2vec2/torch/positional_conv.h"
#include "architectures/wav2vec2/torch/stock_stem.h"
#include "base/system.h"
#include "experiment/experiment_file.h"
#include "ops/torch/attention.h"
#include "ops/torch/large_matmul.h"
#include "ops/torch/linear.h"
#include "ops/torch/model.h"
#include "ops/torch/small_matmul.h"
#include "ops/torch/stock_kernels.h"
#include "support/fixtures.h"
#include "support/setups.h"
#include "support/tensors.h"
#include "support/test_main.h"
#include "worker/jobs.h"

#include <ATen/Context.h>
#include <ATen/Parallel.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/linear.h>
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

    void theCudaPathDrawsTheSameMask() {
        for (int seed = 0; seed < 20; ++seed) {
            const Dropout dropout = dropoutFor({3, 4 + seed}, 0.04 * (seed + 1), seed);
            const at::Tensor input =
                seed % 2 == 0 ? at::randn({7 + seed, 33 + 300 * seed}) : at::randn({3, 7 + seed, 5 + seed});
            QVERIFY(dropout.maskedPortably(input).equal(dropout.masked(input)));
            for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
                QVERIFY(dropout.maskedPortably(input.to(type).to(at::kFloat))
                            .to(type)
                            .equal(dropout.masked(input.to(type))));
            }
        }
    }

    void smallMatmulsEqualAtensOnEachVectorUnit() {
        for (std::uint64_t seed = 0; seed < 60; ++seed) {
            const auto size = [&](const char* name, double most) {
                return 1 + static_cast<std::int64_t>(most * RandomKey(seed).with(name).uniform());
            };
            const std::int64_t rows = size("rows", 20);
            const std::int64_t columns = size("columns", 140);
            const std::int64_t depth = size("depth", 220);
            const at::Tensor left = seed % 2 == 0 ? at::randn({rows, depth}) : at::randn({depth, rows}).t();
            const at::Tensor right = at::randn({depth, columns});
            const at::Tensor before = at::randn({rows + 1, columns + 1});
            const bool adds = seed % 3 == 0;
            const at::Tensor expected = before.clone();
            expected.narrow(0, 0, rows).narrow(1, 0, columns).addmm_(left, right, adds ? 1 : 0);
            for (int unit = 0; unit <= static_cast<int>(widestVectorUnit()); ++unit) {
                const at::Tensor sums = before.clone();
                multiply({rows, columns, depth, left.const_data_ptr<float>(), left.stride(0), left.stride(1),
                          right.const_data_ptr<float>(), columns, sums.data_ptr<float>(), columns + 1, adds},
                         static_cast<VectorUnit>(unit));
                VERIFY_AT_MOST(relativeGap(sums, expected), 2e-6);
            }
        }
    }

    void blockedMatmulsEqualExactOnes_data() {
        QTest::addColumn<bool>("inBf16");
        QTest::newRow("fp32") << false;
        QTest::newRow("bf16") << true;
    }

    void blockedMatmulsEqualExactOnes() {
        QFETCH(const bool, inBf16);
        if (inBf16 && !cpuHasFastBf16()) {
            QSKIP("This CPU has no bf16 instructions.");
        }
        const at::ScalarType type = inBf16 ? at::kBFloat16 : at::kFloat;
        const int threads = at::get_num_threads();
        for (std::uint64_t seed = 0; seed < 60; ++seed) {
            const auto draw = [&](const char* name, double most) {
                return static_cast<std::int64_t>(most * RandomKey(seed).with(name).uniform());
            };
            // Dense, transposed, with gaps between the rows at any offset, and one row for all.
            const auto matrix = [&](const char* name, std::int64_t rows, std::int64_t columns) {
                const std::array layouts{at::randn({rows, columns}).to(type), at::randn({columns, rows}).to(type).t(),
                                         at::randn({rows, columns + 2}).to(type).narrow(1, draw("offset", 3), columns),
                                         at::randn({columns}).to(type).expand({rows, columns})};
                return layouts[draw(name, 4)];
            };
            const std::int64_t rows = 1 + draw("rows", seed % 4 == 0 ? 700 : 20);
            const std::int64_t columns = seed % 2 == 0 ? 16 + 16 * draw("columns", 26) : 1 + draw("columns", 420);
            const std::int64_t depth = 1 + draw("depth", seed % 5 == 0 ? 40 : 1700);
            const at::Tensor left = matrix("left", rows, depth);
            const at::Tensor right = matrix("right", columns, depth).t();
            const at::Tensor around = at::randn({rows + 1, columns + 1}).to(type);
            const auto within = [&](const at::Tensor& all) { return all.narrow(0, 0, rows).narrow(1, 0, columns); };
            const at::Tensor sums = within(around);
            const at::Tensor addend = std::array{at::Tensor(), at::randn({columns}).to(type), sums}[seed % 3];
            const at::Tensor expected = around.to(at::kDouble);
            const at::Tensor exact = left.to(at::kDouble).mm(right.to(at::kDouble));
            within(expected).copy_(addend.defined() ? exact.add(addend) : exact);
            multiplyInBlocks(sums, left, right, addend);
            VERIFY_AT_MOST(relativeGap(around, expected), inBf16 ? 4e-3 : 2e-6);

            if (!addend.defined()) { // The last row alone, on other threads, rounds the same.
                const at::Tensor alone = sums.new_empty({1, columns});
                at::set_num_threads(threads + 1);
                multiplyInBlocks(alone, left.narrow(0, rows - 1, 1), right, {});
                at::set_num_threads(threads);
                QVERIFY(alone[0].equal(sums[rows - 1]));
            }
        }
    }

    void aMaskKeepsWhatIsNotFiniteInBf16() {
        const at::Tensor input = at::ones({2, 64}, at::kBFloat16);
        input[0].fill_(std::numeric_limits<double>::quiet_NaN());
        input[1].fill_(3.38e38);
        const at::Tensor output = dropoutFor({2}, 0.5).masked(input);
        QVERIFY(output[0].isnan().all().item<bool>());
        QVERIFY(output[1].isinf().any().item<bool>());
    }

    void attentionEqualsTheReferenceWithItsGradients() {
        const AttentionShape shape{{1, 300, 128, 17}, 3};
        const Dropout dropout = dropoutFor(shape.frames, 0.2);
        // A bias of zeros leads to the blockwise implementation.
        const GatedBias zeros{at::ones({446, 3}).zero_(), at::ones({3, 599})};
        for (const auto& [type, width, spread, tolerance] : {std::tuple{at::kFloat, 8, 1, 1e-5},
                                                             {at::kFloat, 21, 4, 1e-5},
                                                             {at::kBFloat16, 8, 1, 5e-3},
                                                             {at::kHalf, 8, 1, 1e-3}}) {
            const at::Tensor input = at::randn({3, 446, std::int64_t{3} * width}).mul(spread).to(type).requires_grad_();
            const at::Tensor direction = at::randn(input[0].sizes()).to(type);
            std::vector<at::Tensor> plain;
            std::int64_t first = 0;
            for (const std::int64_t frames : shape.frames) {
                const at::Tensor heads =
                    input.to(at::kFloat).narrow(1, first, frames).unflatten(2, {3, width}).transpose(1, 2);
                const at::Tensor weights = heads[0].matmul(heads[1].mT()).div(std::sqrt(width)).softmax(-1);
                plain.push_back(
                    dropout.rows(first, frames).maskedPortably(weights).matmul(heads[2]).transpose(0, 1).flatten(1));
                first += frames;
            }
            at::cat(plain).backward(direction.to(at::kFloat));
            const at::Tensor expected = std::exchange(input.mutable_grad(), {});
            for (const GatedBias& bias : {GatedBias(), zeros}) {
                const at::Tensor output = packedAttention(input[0], input[1], input[2], shape, dropout, bias);
                output.backward(direction);
                VERIFY_AT_MOST(relativeGap(output, at::cat(plain)), tolerance);
                VERIFY_AT_MOST(relativeGap(std::exchange(input.mutable_grad(), {}), expected), tolerance);
            }
        }
    }

    void attentionHidesNoValueThatIsNotFinite() {
        for (const double spoiled :
             {std::numeric_limits<double>::quiet_NaN(), std::numeric_limits<double>::infinity()}) {
            const at::Tensor input = at::randn({3, 40, 8});
            input[1][17][3] = spoiled;
            QVERIFY(packedAttention(input[0], input[1], input[2], {{40}, 1}, dropoutFor({40}, 0.1))
                        .isnan()
                        .any()
                        .item<bool>());
        }
    }

    void thePositionalMatmulsEqualTheConvolutionWithItsGradients() {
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
            for (const auto convolve : {positionalConv, portablePositionalConv}) {
                const auto actual = withGradients(convolve(input, kernel, {frames, 32}));
                for (std::size_t i = 0; i < expected.size(); ++i) {
                    VERIFY_AT_MOST(relativeGap(actual[i], expected[i]), 1e-5);
                }
            }
        }
    }

    void theCnnEqualsTheConvolutionsWithItsGradients() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch, {{"conv_bias", false}});
        applyAssignment(experiment, "model.freeze=[]", {});
        const Job job = prepareJob(experiment);
        const Model model(job.model, {}, 0);
        const at::Tensor audio = at::randn({4001});
        const at::Tensor weight = model.parameters[stemOf(job.model).convs[1].conv.weight];
        const at::Tensor expected = stockCnn(audio.unsqueeze(0), {4001}, job.model, model.parameters, at::kFloat);
        const at::Tensor direction = at::randn(expected.sizes());
        expected.backward(direction);
        const at::Tensor gradient = std::exchange(weight.mutable_grad(), {});
        for (const auto& [type, tolerance] : {std::pair{at::kFloat, 1e-5}, {at::kBFloat16, 4e-2}}) {
            const at::Tensor output = runCnn(audio, job.model, model.parameters, type, 0).to(at::kFloat);
            output.backward(direction);
            VERIFY_AT_MOST(relativeGap(output, expected), tolerance);
            VERIFY_AT_MOST(relativeGap(std::exchange(weight.mutable_grad(), {}), gradient), tolerance);
        }
    }

    void aLinearLayerHasAtensGradientsWhateverLearns() {
        for (const unsigned learning : {7U, 6U, 3U, 2U, 1U}) { // A bit each for the input, the weight and the bias.
            std::vector<std::vector<at::Tensor>> results;
            for (const bool lean : {false, true}) {
                at::manual_seed(0);
                std::vector leaves{at::randn({37, 20}), at::randn({11, 20}), at::randn({11})};
                for (unsigned i = 0; i < 3; ++i) {
                    leaves[i].requires_grad_((learning >> i & 1U) != 0);
                }
                const at::Tensor bias = learning == 3 ? at::Tensor() : leaves[2];
                at::Tensor output;
                for (int pass = 0; pass < 2; ++pass) { // The second adds to the gradients that are held.
                    output = lean ? leanLinear(leaves[0], leaves[1], bias) : at::linear(leaves[0], leaves[1], bias);
                    output.backward(at::randn({37, 11}));
                }
                results.push_back({output.detach(), leaves[0].grad(), leaves[1].grad(), leaves[2].grad()});
            }
            for (std::size_t i = 0; i < results[0].size(); ++i) {
                QCOMPARE(results[1][i].defined(), results[0][i].defined());
                if (results[0][i].defined()) {
                    VERIFY_AT_MOST(relativeGap(results[1][i], results[0][i]), 1e-6);
                }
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
