#include "tasks/head_layout.h"

namespace headroom {
namespace {

class HeadBuilder {
public:
    HeadBuilder(TensorList& tensors, const ModelSpec& spec, std::int64_t outputs)
        : tensors_(tensors), spec_(spec), outputs_(outputs) {}

    [[nodiscard]] PooledHead pooled(const TaskSettings& task) const {
        PooledHead head;
        std::int64_t width = spec_.hidden;
        if (task.head == HeadForm::Projector) {
            head.projector = linear("projector", width, spec_.projectorSize);
            width = spec_.projectorSize;
        }
        if (task.pooling == Pooling::Attention) { // It starts as the mean.
            head.attention.weight = tensors_.add({"pooling.weight", {1, width}, headBlock});
        }
        width *= task.pooling == Pooling::Statistics ? 2 : 1;
        if (task.head == HeadForm::DenseTanh) {
            head.dense = tensors_.addUniformLinear("classifier.dense", headBlock, width, spec_.hidden);
            head.output = linear("classifier.out_proj", spec_.hidden, outputs_);
        } else {
            head.output = linear("classifier", width, outputs_);
        }
        return head;
    }

    [[nodiscard]] XVectorHead xVector() const {
        std::int64_t width = spec_.delays.front().width;
        XVectorHead head{linear("projector", spec_.hidden, width)};
        for (const DelaySpec& delay : spec_.delays) {
            head.delays.push_back(
                linear("tdnn." + std::to_string(head.delays.size()) + ".kernel", width * delay.kernel, delay.width));
            width = delay.width;
        }
        head.embedding = linear("feature_extractor", 2 * width, spec_.embeddingWidth);
        head.output = linear("classifier", spec_.embeddingWidth, spec_.embeddingWidth);
        head.speakers = tensors_.add(
            {"objective.weight", {spec_.embeddingWidth, outputs_}, headBlock, {Initializer::Kind::Normal, 1}});
        return head;
    }

    [[nodiscard]] CtcHead ctc() const { return {linear("lm_head", spec_.hidden, outputs_)}; }

    [[nodiscard]] ContrastiveHead contrastive() const {
        const PretrainSpec& own = spec_.pretrain;
        const std::int64_t codes = own.groups * own.codes;
        return {tensors_.addLinear("quantizer.weight_proj", headBlock, spec_.convs.back().channels, codes, 1),
                tensors_.add({"quantizer.codevectors",
                              {1, codes, own.codeWidth / own.groups},
                              headBlock,
                              {Initializer::Kind::Unit}}),
                tensors_.addUniformLinear("project_hid", headBlock, spec_.hidden, own.projectedWidth),
                tensors_.addUniformLinear("project_q", headBlock, own.codeWidth, own.projectedWidth)};
    }

private:
    [[nodiscard]] Affine linear(const std::string& name, std::int64_t inputs, std::int64_t outputs) const {
        return tensors_.addLinear(name, headBlock, inputs, outputs, spec_.initializerRange);
    }

    TensorList& tensors_;
    const ModelSpec& spec_;
    std::int64_t outputs_;
};

} // namespace

HeadLayout layOutHead(TensorList& tensors, const ModelSpec& spec, std::size_t taps, const TaskSettings& task,
                      std::vector<std::string> labels) {
    const bool dropsByDefault = task.kind == TaskKind::Ctc || task.head != HeadForm::Projector;
    HeadLayout layout{task, std::move(labels), task.headDropout.value_or(dropsByDefault ? spec.dropout.head : 0)};
    layout.firstBoundToLabels = static_cast<TensorId>(tensors.all().size());
    if (taps > 1) {
        layout.tapWeights = tensors.add({"layer_weights",
                                         {static_cast<std::int64_t>(taps)},
                                         headBlock,
                                         {Initializer::Kind::Constant, 1.0 / static_cast<double>(taps)}});
    }
    const HeadBuilder build(tensors, spec, std::ssize(layout.labels));
    if (task.pools()) {
        layout.parts = build.pooled(task);
    } else if (task.kind == TaskKind::Speaker) {
        layout.firstBoundToLabels = layout.parts.emplace<XVectorHead>(build.xVector()).speakers;
    } else if (task.kind == TaskKind::Ctc) {
        layout.parts = build.ctc();
    } else {
        layout.parts = build.contrastive();
        layout.firstBoundToLabels = static_cast<TensorId>(tensors.all().size());
    }
    return layout;
}

} // namespace headroom
