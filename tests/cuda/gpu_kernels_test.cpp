#include "architectures/wav2vec2/torch/fused_positional.h"
#include "engine/device/cuda.h"
#include "engine/device/device.h"
#include "engine/engine.h"
#include "engine/optim/fused_adamw.h"
#include "ops/torch/attention.h"
#include "ops/torch/cuda/batched_attention.h"
#include "ops/torch/cuda/clip_pooling.h"
#include "ops/torch/cuda/depthwise_conv.h"
#include "ops/torch/cuda/fused_layer.h"
#include "ops/torch/cuda/planned_matmul.h"
#include "ops/torch/parameters.h"
#include "support/tensors.h"
#include "support/test_main.h"
#include "tasks/ctc/torch/ctc_loss.h"

#include <ATen/CPUGeneratorImpl.h>
#include <ATen/ops/_weight_norm.h>
#include <ATen/ops/arange.h>
#include <ATen/ops/cat.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/gelu.h>
#include <ATen/ops/layer_norm.h>
#include <ATen/ops/linear.h>
#include <ATen/ops/ones.h>
#include <ATen/ops/randn.h>
#include <ATen/ops/stack.h>

using namespace headroom;
using namespace headroom::test;

/// Each of Headroom's own kernels against fp64 on the CPU, with its gradients. ctest runs it in both thread orders.
class GpuKernelsTest : public QObject {
    Q_OBJECT

    using Work = std::function<at::Tensor(const Tensors&)>;

    const c10::Device gpu_{c10::kCUDA, 0};
    at::Generator generator_ = at::detail::createCPUGenerator(0);

    static double toleranceOf(at::ScalarType type) {
        return type == at::kFloat ? 1e-5 : (type == at::kHalf ? 4e-3 : 3e-2);
    }

    at::Tensor noise(at::IntArrayRef shape, double scale = 1) { return at::randn(shape, generator_).mul_(scale); }

    /// Each fp32 input has a gradient of ones beforehand, as if from an earlier micro-batch.
    void compare(const Tensors& values, const Work& onGpu, const Work& exactly, double tolerance) {
        Tensors inputs;
        Tensors exact;
        for (const at::Tensor& value : values) {
            inputs.push_back(value.to(gpu_).requires_grad_());
            inputs.back().mutable_grad() = at::ones(value.sizes(), inputs.back().options());
            exact.push_back(value.to(at::kDouble).requires_grad_());
        }
        const at::Tensor output = onGpu(inputs);
        const at::Tensor expected = exactly(exact);
        const at::Tensor direction = noise(expected.sizes());
        output.backward(direction.to(gpu_, output.scalar_type()));
        expected.backward(direction.to(at::kDouble));
        VERIFY_AT_MOST(relativeGap(output.cpu(), expected), tolerance);
        for (std::size_t i = 0; i < inputs.size(); ++i) {
            VERIFY_AT_MOST(relativeGap(inputs[i].grad().cpu(), exact[i].grad().add(1)), tolerance);
        }
        const at::NoGradGuard noGradients;
        QVERIFY(onGpu(inputs).equal(output));
    }

    static Dropout siteOf(std::uint64_t site, const std::vector<std::int64_t>& frames) {
        std::vector<RandomKey> keys;
        std::ranges::transform(frames, std::back_inserter(keys), [](std::int64_t count) { return RandomKey(count); });
        return {0.25, RandomKey(site), makeRowKeys(keys, frames)};
    }

    [[nodiscard]] Mask maskOf(const Dropout& site) const { return {site.rowKeys.to(gpu_), site.key()}; }

    static at::Tensor dropped(const at::Tensor& input, const Dropout& site) {
        return input.mul(site.maskedPortably(at::ones(input.sizes())));
    }

    static at::Tensor norm(const at::Tensor& input, const at::Tensor& gain, const at::Tensor& shift) {
        return at::layer_norm(input, {input.size(1)}, gain, shift, 1e-5);
    }

    static at::Tensor partOf(const at::Tensor& whole, std::int64_t part) {
        at::Tensor own = tensorWithin(whole, part * whole[0].numel(), whole[0].sizes()).requires_grad_();
        own.mutable_grad() = whole.grad()[part];
        return own;
    }

    static void addTypes() {
        QTest::addColumn<at::ScalarType>("type");
        for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
            QTest::newRow(c10::toString(type)) << type;
        }
    }

private Q_SLOTS:
    void initTestCase() {
        engine::load();
        if (cudaDeviceCount() == 0) {
            QSKIP("It needs a GPU, or the simulated one.");
        }
        activate(chooseDeviceFor({.device = {.use = {"cuda:0"}, .threads = 1}}));
    }

    void aLayersEnd_data() { addTypes(); }
    void aLayersEnd() {
        QFETCH(at::ScalarType, type);
        for (const auto& [rows, hidden, wide] : {std::tuple{1, 4, 12}, {37, 20, 1036}, {131, 132, 28}}) {
            for (const int form : {0, 1, 2}) { // Post-norm, pre-norm, and that with no last dropout.
                const bool preNorm = form > 0;
                const std::array sites{siteOf(1, {rows}), siteOf(2, {rows}), siteOf(3, {rows})};
                Tensors values{noise({rows, hidden}).add(3), noise({rows, hidden})};
                for (const auto& [outputs, inputs] : {std::pair{hidden, hidden}, {wide, hidden}, {hidden, wide}}) {
                    values.insert(values.end(), {noise({outputs, inputs}, 1 / std::sqrt(inputs)), noise({outputs})});
                }
                std::generate_n(std::back_inserter(values), preNorm ? 2 : 4,
                                [&, size = hidden] { return noise({size}); });
                const Work onGpu = [&](const Tensors& in) {
                    return fusedLayerEnd(in[0], in[1].to(type),
                                         {{in[2], in[3]},
                                          {in[4], in[5]},
                                          {in[6], in[7]},
                                          {in[8], in[9]},
                                          preNorm ? AffineTensors() : AffineTensors{in[10], in[11]},
                                          1e-5,
                                          maskOf(sites[0]),
                                          maskOf(sites[1]),
                                          form == 2 ? Mask() : maskOf(sites[2])});
                };
                const Work exactly = [&](const Tensors& in) {
                    const at::Tensor sum = in[0].add(dropped(at::linear(in[1], in[2], in[3]), sites[0]));
                    const at::Tensor normed = norm(sum, in[8], in[9]);
                    const at::Tensor inner = dropped(at::gelu(at::linear(normed, in[4], in[5])), sites[1]);
                    const at::Tensor contracted = at::linear(inner, in[6], in[7]);
                    const at::Tensor branch = form == 2 ? contracted : dropped(contracted, sites[2]);
                    return preNorm ? sum.add(branch) : norm(normed.add(branch), in[10], in[11]);
                };
                compare(values, onGpu, exactly, toleranceOf(type));
            }
        }
    }

    void linearLayersAndANorm_data() { addTypes(); }
    void linearLayersAndANorm() {
        QFETCH(at::ScalarType, type);
        for (const int rows : {1, 301}) {
            const Work onGpu = [&](const Tensors& in) {
                const Tensors parts = fusedLinears(
                    fusedNorm(in[0], {in[3], in[4]}, 1e-5),
                    {{partOf(in[1], 0), partOf(in[2], 0)}, {partOf(in[1], 1), partOf(in[2], 1)}}, type, true);
                return at::cat({parts[0], parts[1], fusedLinears(parts[2].mul(1), {{in[5]}}, type).front()}, 1);
            };
            const Work exactly = [](const Tensors& in) {
                const at::Tensor normed = norm(in[0], in[3], in[4]);
                return at::cat({at::linear(normed, in[1].flatten(0, 1), in[2].flatten()), at::linear(normed, in[5])},
                               1);
            };
            compare({noise({rows, 36}), noise({2, 20, 36}), noise({2, 20}), noise({36}), noise({36}), noise({4, 36})},
                    onGpu, exactly, toleranceOf(type));
        }
    }

    void aFirstNormAndLayersOfWhichOneHasNoBias_data() { addTypes(); }
    void aFirstNormAndLayersOfWhichOneHasNoBias() {
        QFETCH(at::ScalarType, type);
        const Work onGpu = [&](const Tensors& in) {
            const Tensors parts =
                fusedNormedLinears(in[0], {in[3], in[4]}, 1e-5, {{partOf(in[1], 0), in[2]}, {partOf(in[1], 1)}}, type,
                                   std::make_shared<ColumnSums>());
            return at::cat(parts, 1);
        };
        const Work exactly = [](const Tensors& in) {
            const at::Tensor normed = norm(in[0], in[3], in[4]);
            return at::cat({at::linear(normed, in[1][0], in[2]), at::linear(normed, in[1][1]), in[0]}, 1);
        };
        for (const int rows : {1, 77}) {
            compare({noise({rows, 36}), noise({2, 20, 36}), noise({20}), noise({36}), noise({36})}, onGpu, exactly,
                    toleranceOf(type));
        }
    }

    void attentionByBatchedMatmuls_data() { addTypes(); }
    void attentionByBatchedMatmuls() {
        QFETCH(at::ScalarType, type);
        const std::vector<std::int64_t> frames{1, 33, 261, 7, 2}; // Two groups, and two batches of queries.
        const Dropout site = siteOf(1, frames);
        for (const bool biased : {false, true}) {
            const Work onGpu = [&](const Tensors& in) {
                const Tensors parts = in[0].to(type).split(36, 1);
                return batchedAttention(parts[0], parts[1], parts[2],
                                        {frames, clipStarts(frames, gpu_), 3, maskOf(site),
                                         biased ? in[1] : at::Tensor(), biased ? in[2] : at::Tensor()});
            };
            const Work exactly = [&](const Tensors& in) {
                Tensors clips;
                for (std::int64_t first = 0; const std::int64_t count : frames) {
                    const Tensors parts =
                        in[0].narrow(0, first, count).view({count, 3, 3, 12}).permute({1, 2, 0, 3}).unbind();
                    at::Tensor scores = parts[0].bmm(parts[1].mT()).div(std::sqrt(12));
                    if (biased) {
                        scores = scores.addcmul(GatedBias{in[1], in[2]}.ungated(0, count, count),
                                                in[1].narrow(0, first, count).t().unsqueeze(2));
                    }
                    clips.push_back(
                        dropped(scores.softmax(2), site.rows(first, count)).bmm(parts[2]).transpose(0, 1).flatten(1));
                    first += count;
                }
                return at::cat(clips);
            };
            Tensors values{noise({304, 108}), noise({304, 3}), noise({3, 521})};
            values.resize(biased ? 3 : 1);
            compare(values, onGpu, exactly, toleranceOf(type));
        }
    }

    void attentionWithRelativeKeys_data() { addTypes(); }
    void attentionWithRelativeKeys() {
        QFETCH(at::ScalarType, type);
        const std::vector<std::int64_t> frames{1, 33, 257, 2};
        const Work onGpu = [&](const Tensors& in) {
            const Tensors parts = in[0].to(type).split(24, 1);
            return batchedAttention(parts[0], parts[1], parts[2],
                                    {.frames = frames,
                                     .starts = clipStarts(frames, gpu_),
                                     .heads = 2,
                                     .relativeQueries = parts[3],
                                     .relativeKeys = in[1]});
        };
        const Work exactly = [&](const Tensors& in) {
            Tensors clips;
            for (const at::Tensor& clip : in[0].split_with_sizes(frames)) {
                const Tensors parts = clip.view({-1, 4, 2, 12}).permute({1, 2, 0, 3}).unbind();
                const at::Tensor places = at::arange(clip.size(0));
                const at::Tensor distances = places.sub(places.unsqueeze(1)).add(256).expand({2, -1, -1});
                const at::Tensor relative =
                    parts[3].bmm(in[1].view({-1, 2, 12}).permute({1, 2, 0})).gather(2, distances);
                const at::Tensor scores = parts[0].bmm(parts[1].mT()).add(relative).div(std::sqrt(12));
                clips.push_back(scores.softmax(2).bmm(parts[2]).transpose(0, 1).flatten(1));
            }
            return at::cat(clips);
        };
        compare({noise({293, 96}), noise({513, 24})}, onGpu, exactly, toleranceOf(type));
    }

    void theDepthwiseConv() {
        const std::vector<std::int64_t> frames{1, 70, 3, 40, 5};
        for (const std::int64_t before : {3, 6}) {
            const Work exactly = [&](const Tensors& in) {
                Tensors clips;
                for (const at::Tensor& clip : in[0].split_with_sizes(frames)) {
                    clips.push_back(at::conv1d(clip.t(), in[1], {}, 1, before, 1, 13).narrow(1, 0, clip.size(0)).t());
                }
                return at::cat(clips);
            };
            compare(
                {noise({119, 13}), noise({13, 1, 7})},
                [&](const Tensors& in) { return fusedDepthwiseConv(in[0], in[1], clipStarts(frames, gpu_), before); },
                exactly, 1e-5);
        }
    }

    void thePositionalConv_data() { addTypes(); }
    void thePositionalConv() {
        QFETCH(at::ScalarType, type);
        const std::vector<std::int64_t> frames{1, 290, 17, 40};
        for (const std::int64_t taps : {1, 19, 48}) {
            const Work onGpu = [&](const Tensors& in) {
                return fusedPositionalConv(in[0], in[1], in[2], frames, {taps, {.sliceFrames = 32}}, type);
            };
            const Work exactly = [&](const Tensors& in) {
                Tensors clips;
                for (const at::Tensor& clip : in[0].split_with_sizes(frames)) {
                    clips.push_back(
                        at::conv1d(clip.t(), in[1], in[2], 1, taps / 2, 1, 4).narrow(1, 0, clip.size(0)).t());
                }
                return at::gelu(at::cat(clips));
            };
            compare({noise({348, 12}), noise({12, 3, taps}, 0.1), noise({12})}, onGpu, exactly, toleranceOf(type));
        }
    }

    void theWeightNorm() {
        for (const auto& [outputs, inputs, taps] : {std::tuple{1, 2, 1}, {12, 3, 19}, {96, 6, 300}}) {
            compare(
                {noise({outputs, inputs, taps}), noise({1, 1, taps})},
                [](const Tensors& in) { return fusedWeightNorm(in[0], in[1]); },
                [](const Tensors& in) { return at::_weight_norm(in[0], in[1], 2); }, 1e-5);
        }
    }

    /// Neighbouring numbers of rows share a kernel, which was chosen for none of them.
    void plannedMatmuls() {
        for (const at::ScalarType type : {at::kBFloat16, at::kHalf}) {
            const auto check = [&](const Product& product, at::ScalarType resultType, bool adds) {
                const auto exact = [](const at::Tensor& own) { return own.cpu().to(at::kDouble); };
                at::Tensor expected = exact(product.left).matmul(exact(product.right));
                const at::Tensor result = noise(expected.sizes()).to(gpu_, resultType);
                expected = adds ? expected.add(exact(result)) : expected;
                expected = product.bias.defined() ? expected.add(exact(product.bias)) : expected;
                QVERIFY2(tryPlannedMatmul(result, product, adds),
                         c10::str(product.left.sizes(), product.right.sizes()).c_str());
                VERIFY_AT_MOST(relativeGap(result.cpu(), expected),
                               resultType == at::kFloat ? 1e-4 : toleranceOf(type));
            };
            const auto values = [&](at::IntArrayRef shape) { return noise(shape, 0.2).to(gpu_, type); };
            const at::Tensor weight = values({136, 72});
            for (const int rows : {2, 7, 300, 513, 1021, 4093}) {
                const at::Tensor input = values({rows, 144}).narrow(1, 72, 72);
                const at::Tensor slope = values({rows, 136});
                check({input, weight.t(), values({136})}, type, false);
                check({slope, weight}, type, false);
                check({slope, weight}, at::kFloat, true);
                check({slope.t(), input}, at::kFloat, true);
                check({values({3, rows, 24}), values({3, 24, 40})}, type, false);
                check({values({3, rows, 24}).mT(), values({3, rows, 40})}, at::kFloat, false);
            }
            QVERIFY(!tryPlannedMatmul(values({5, 16}), {values({5, 12}), values({12, 16})}, false));
            QVERIFY(!tryPlannedMatmul(values({4097, 16}), {values({4097, 8}), values({8, 16})}, false));
        }
    }

    void pooling() {
        const std::vector<std::int64_t> frames{5, 67, 9};
        using Reduce = at::Tensor (*)(const at::Tensor&, const at::Tensor&);
        const std::vector<std::pair<ClipPooling, Reduce>> cases{
            {{PoolingMode::Mean}, [](const at::Tensor& clip, const at::Tensor&) { return clip.mean(0); }},
            {{PoolingMode::Max}, [](const at::Tensor& clip, const at::Tensor&) { return clip.amax(0); }},
            {{PoolingMode::Weighted},
             [](const at::Tensor& clip, const at::Tensor& scores) { return clip.mul(scores.softmax(0)).sum(0); }},
            {{.mode = PoolingMode::Statistics, .lost = 2, .correction = 1},
             [](const at::Tensor& clip, const at::Tensor&) {
                 return at::cat({clip.mean(0), clip.std(0, true, false)});
             }}};
        for (const auto& each : cases) {
            const ClipPooling& settings = each.first;
            const Work onGpu = [&](const Tensors& in) {
                ClipPooling own = settings;
                own.starts = clipStarts(frames, gpu_);
                own.scores = in.size() > 1 ? in[1] : at::Tensor();
                return poolClips(in[0], own);
            };
            const Work exactly = [&](const Tensors& in) {
                Tensors clips;
                for (std::int64_t first = 0; const std::int64_t count : frames) {
                    clips.push_back(each.second(in[0].narrow(0, first, count - settings.lost),
                                                in.back().narrow(0, first, count - settings.lost)));
                    first += count;
                }
                return at::stack(clips);
            };
            Tensors values{noise({81 - settings.lost, 101}), noise({81, 1})};
            values.resize(settings.mode == PoolingMode::Weighted ? 2 : 1);
            compare(values, onGpu, exactly, 1e-5);
        }
    }

    void theCtcLoss() {
        const std::vector<std::int64_t> frames{1, 3, 401, 17};
        Transcripts transcripts{{}, {1, 1}, {}, {0, 4, 4, 3}};
        for (std::uint64_t token = 0; token < 150; ++token) { // More states than a block has threads.
            transcripts[2].push_back(3 + static_cast<std::int64_t>(RandomKey(token).bits() % 4));
        }
        compare(
            {noise({422, 7})},
            [&](const Tensors& in) { return fusedCtcLoss(in[0].log_softmax(1), frames, transcripts, 2); },
            [&](const Tensors& in) {
                return ctcLossByClip(in[0].log_softmax(1).split_with_sizes(frames), transcripts, 2);
            },
            1e-5);
    }

    void adamWAndTheNorm() {
        AdamWKernel kernel(gpu_);
        std::vector<TensorUpdate> tensors;
        Tensors gradients;
        Tensors expected;
        for (std::int64_t place = 0; place < 83; ++place) { // More than one launch takes.
            const std::int64_t size = place % 40 == 1 ? 40001 : place + 1;
            const at::Tensor weight = noise({size}).to(at::kDouble);
            const at::Tensor moments = noise({2, size}).square().to(at::kDouble);
            const at::Tensor gradient = gradients.emplace_back(noise({size}).to(gpu_));
            const auto step = static_cast<double>(place + 1);
            tensors.push_back({weight.to(gpu_, at::kFloat), moments.to(gpu_, at::kFloat),
                               kernel.makeCounter().fill_(place), step / 100, 0.2});
            tensors.back().weight.mutable_grad() = gradient;
            const at::Tensor clipped = gradient.cpu().to(at::kDouble).div(4);
            const at::Tensor first = moments[0].lerp(clipped, 0.1);
            const at::Tensor second = moments[1].lerp(clipped.square(), 0.001);
            const at::Tensor change =
                first.div(1 - std::pow(0.9, step)).div(second.div(1 - std::pow(0.999, step)).sqrt().add(1e-8));
            expected.push_back(at::stack({weight.sub(change.add(weight, 0.2), step / 100), first, second}));
        }
        VERIFY_AT_MOST(std::abs(normOf(gradients) / at::cat(gradients).cpu().to(at::kDouble).norm().item<double>() - 1),
                       1e-6);
        kernel.setDivisor(4);
        kernel.update(tensors);
        for (std::size_t i = 0; i < tensors.size(); ++i) {
            VERIFY_AT_MOST(
                relativeGap(at::cat({tensors[i].weight.unsqueeze(0), tensors[i].moments}).cpu(), expected[i]), 1e-6);
            QCOMPARE(tensors[i].steps.item<float>(), static_cast<float>(i + 1));
        }
        gradients[41][40000].fill_(INFINITY);
        QVERIFY(!std::isfinite(normOf(gradients)));
    }
};

HEADROOM_TEST(GpuKernelsTest)
#include "gpu_kernels_test.moc"
