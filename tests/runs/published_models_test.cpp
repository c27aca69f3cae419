#include "hub/safetensors.h"
#include "support/predicted.h"
#include "support/test_main.h"
#include "support/watched_run.h"
#include "tasks/measures.h"
#include "worker/jobs.h"

using namespace headroom;
using namespace headroom::test;

/// Models that others have saved: each tensor and key is honoured, or refused by name.
class PublishedModelsTest : public QObject {
    Q_OBJECT

    using Shapes = std::map<std::string, Shape>;

    std::unique_ptr<Scratch> scratch_;
    Experiment tones_;

    /// A classifier of two tones with these tensors beside its encoder. All are zeros but for the output's bias, so the
    /// logits are 1 and 2.
    void writeModel(const Json& changes, Shapes shapes) {
        Json config = tinyConfig(
            {{"architectures", {"Wav2Vec2ForSequenceClassification"}}, {"id2label", {{"0", "low"}, {"1", "high"}}}});
        config.update(changes);
        scratch_->write("model/config.json", config.dump());
        const ModelPlan encoder = planEncoder(readModelSpec({"config.json", tinyConfig()}), {{}, {3}});
        for (const TensorSpec& tensor : encoder.tensors.all()) {
            shapes[tensor.name] = tensor.shape;
        }
        std::vector<float> values;
        for (const auto& [name, shape] : shapes) {
            const bool isDirection = name.ends_with("original1"); // It is divided by its norm.
            values.insert(values.end(), static_cast<std::size_t>(elementCount(shape)), isDirection ? 1 : 0);
            if (shape == Shape{2}) {
                std::iota(values.end() - 2, values.end(), 1.0F);
            }
        }
        scratch_->write("model/model.safetensors",
                        safetensorsHeader({shapes.begin(), shapes.end()})
                            .append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)));
        tones_.model = {.source = *scratch_ / "model"};
    }

    static Shapes projectorHead(Shapes more = {}) {
        more.insert({{"projector.weight", {8, 16}},
                     {"projector.bias", {8}},
                     {"classifier.weight", {2, 8}},
                     {"classifier.bias", {2}}});
        return more;
    }

    static Shapes denseHead(Shapes more = {}) {
        more.insert({{"classifier.dense.weight", {16, 16}},
                     {"classifier.dense.bias", {16}},
                     {"classifier.output.weight", {2, 16}},
                     {"classifier.output.bias", {2}}});
        return more;
    }

    [[nodiscard]] Prediction predicted() const { return predictClips(tones_, {*scratch_ / "audio/0.wav"}).clips.at(0); }

    std::string refusalOfModel(const Json& changes, const Shapes& shapes) {
        writeModel(changes, shapes);
        return refusalOf([&] { static_cast<void>(predicted()); });
    }

private Q_SLOTS:
    void init() {
        scratch_ = std::make_unique<Scratch>();
        tones_ = toneExperiment(*scratch_);
    }

    void aMultiLabelModelGivesSigmoids() {
        writeModel({{"problem_type", "multi_label_classification"}}, projectorHead());
        const auto check = [&] {
            const Prediction prediction = predicted();
            QCOMPARE(prediction.labels, (std::vector<std::string>{"low", "high"}));
            VERIFY_AT_MOST(std::abs(prediction.scores.at(0).second - 0.7310586), 1e-6);
            VERIFY_AT_MOST(std::abs(prediction.scores.at(1).second - 0.8807971), 1e-6);
        };
        check();
        const Evaluation evaluation = evaluateModel(tones_, {}, {});
        VERIFY_CONTAINS(evaluation.table, "0.7310586,0.8807971");
        VERIFY_AT_MOST(std::abs(evaluation.scores.of("loss") - 0.9700949), 1e-6); // BCEWithLogitsLoss
        tones_.model.source = exportModel(tones_.model.source, *scratch_ / "export").folder;
        tones_.data.maxClipSeconds = 0.1; // In two windows.
        check();
        writeModel({{"problem_type", "multi_label_classification"},
                    {"headroom", {{"task.kind", "classify"}}}, // As earlier exports have it.
                    {"thresholds", {{"high", 0.9}}}},
                   projectorHead());
        QCOMPARE(predicted().labels, std::vector<std::string>{"low"});
        QCOMPARE(predicted().label, "low");
    }

    void aDenseHeadIsKnownByItsTensors() {
        writeModel(Json::object(), denseHead());
        VERIFY_AT_MOST(std::abs(predicted().scores.at(1).second - sigmoidOf(1)), 1e-6);
        VERIFY_CONTAINS(refusalOfModel({{"pooling_mode", "sum"}}, denseHead()), "pooling_mode");
        VERIFY_CONTAINS(refusalOfModel(Json::object(), denseHead({{"lstm.weight", {4}}})), "lstm.weight");
        VERIFY_CONTAINS(refusalOfModel(Json::object(), denseHead({{"classifier.norm.weight", {16}}})),
                        "classifier.norm.weight");
    }

    void anUnknownTensorOfALoadedBlockIsAnError() {
        for (const std::string name :
             {"wav2vec2.encoder.layers.2.attention.grep_a", "wav2vec2.feature_extractor.conv_layers.0.conv.bias",
              "wav2vec2.feature_projection.scale", "wav2vec2.encoder.pos_conv_embed.batch_norm.weight",
              "classifier.scale", "layer_weights"}) {
            VERIFY_CONTAINS(refusalOfModel(Json::object(), projectorHead({{name, {8}}})), name);
        }
        writeModel(Json::object(), projectorHead({{"wav2vec2.encoder.layers.2.attention.grep_a", {8}}}));
        tones_.model.taps = {"2"};
        QVERIFY(!prepareJob(tones_).model.weights.leftOut.empty());
    }

    void aKeyIsHonouredOrRefusedByName() {
        writeModel({{"id2label", nullptr}, {"num_labels", 3}},
                   projectorHead({{"classifier.weight", {3, 8}}, {"classifier.bias", {3}}}));
        QCOMPARE(predicted().scores.at(2).first, "LABEL_2");
        const Json refused{{"is_causal", true},
                           {"quantization_config", {{"bits", 8}}},
                           {"problem_type", "ranking"},
                           {"transformers_weights", "other.safetensors"},
                           {"id2label", {{"0", "low"}, {"1", "low"}}}};
        for (const auto& item : refused.items()) {
            VERIFY_CONTAINS(refusalOfModel({{item.key(), item.value()}}, projectorHead()), item.key());
        }
        VERIFY_CONTAINS(refusalOfModel({{"id2label", nullptr}, {"num_labels", 5}}, projectorHead()), "5 labels");
        scratch_->write("model/processor_config.json", R"({"audio_processor": {"feature_size": 80}})");
        VERIFY_CONTAINS(refusalOfModel(Json::object(), projectorHead()), "/processor_config.json: feature_size");
        QVERIFY(!readModelSpec({"config.json", tinyConfig(), {{"do_normalize", nullptr}}}).normalize);
        VERIFY_CONTAINS(refusalOf([] {
                            readModelSpec({"config.json", tinyConfig(), {{"feature_extractor_type", "Whisper"}}});
                        }),
                        "feature_extractor_type");
    }

    void byDefaultNothingRandomIsFrozen() {
        tones_.model.freeze = ModelSettings().freeze;
        tones_.train.epochs = 1;
        const Job random = prepareJob(tones_);
        QVERIFY(random.model.weightCount(false) == 0 && random.experiment.model.freeze.empty());

        Watched run;
        run.react = [&](const Event&) { run.control.stop = !run.history.steps.empty(); };
        QVERIFY(run.train(tones_, *scratch_ / "run").status == RunStatus::Stopped);
        const Watched resumed;
        QVERIFY(resumed.trainOrResume(tones_, *scratch_ / "run").status == RunStatus::Finished);
        QVERIFY(resumed.history.start.value().step > 0 && resumed.history.start.value().frozenWeights == 0);

        tones_.model.freeze = {"cnn"};
        QCOMPARE(describeJob(tones_).model.selection.frozen, std::set{cnnBlock});
        writeModel(Json::object(), {});
        QCOMPARE(describeJob(tones_).model.selection.frozen, std::set{cnnBlock});
    }
};

HEADROOM_TEST(PublishedModelsTest)
#include "published_models_test.moc"
