#include "base/process.h"
#include "base/system.h"
#include "base/text.h"
#include "experiment/keys.h"
#include "hardware/torch/kernel_compiler.h"
#include "setup/torch_builds.h"
#include "support/simulated_gpu.h"
#include "support/test_main.h"
#include "support/watched_run.h"

#include <torch/headeronly/version.h>

#include <set>

using namespace headroom;
using namespace headroom::test;

/// What one step asks of the simulated GPU, beside the record in launches.tsv.
class LaunchesTest : public QObject {
    Q_OBJECT

    /// At full size the simulator computes no values, and so is as quick.
    const bool fullSize_ = environment("HEADROOM_FULL").has_value();
    Scratch scratch_;
    std::string gpu_;
    std::string counted_ = "gpu\tjob\tlaunches\tcopies\twaits\n";

    /// wav2vec2 base's layers at tap 10, on batches of 8 short clips.
    Experiment experimentOf(const std::string& encoder, const std::vector<std::string>& assignments) {
        Json config{{"model_type", encoder}, {"layerdrop", 0}, {"num_hidden_layers", 12}};
        if (!fullSize_) {
            config.update({{"conv_dim", std::vector(7, 16)},
                           {"hidden_size", 32},
                           {"num_attention_heads", 2},
                           {"intermediate_size", 64},
                           {"tdnn_dim", {16, 16, 16, 16, 32}}});
        }
        if (encoder == "whisper" && fullSize_) {
            config.update({{"d_model", 768}, {"encoder_attention_heads", 12}, {"encoder_ffn_dim", 3072}});
        }
        Experiment experiment{.data = {.sources = {(scratch_ / "clips.csv").string()}},
                              .model = {.source = scratch_.write("config.json", config.dump()),
                                        .freeze = {encoder == "wav2vec2-bert" ? "mel" : "cnn"},
                                        .taps = {"10"}},
                              .train = {.batch = 8, .epochs = 20},
                              .device = {.use = {"cuda:0"}, .threads = 1}};
        applyAssignment(experiment, "data.validation=0", {});
        for (const std::string& assignment : assignments) {
            applyAssignment(experiment, assignment, {});
        }
        return experiment;
    }

    /// Of the first step after the first epoch that makes an update, and that follows no checkpoint.
    simulated_gpu::Counts countStep(const Experiment& experiment) {
        simulated_gpu::Counts before;
        std::optional<simulated_gpu::Counts> ofStep;
        Watched run;
        run.react = [&](const Event& event) {
            if (const auto* step = std::get_if<StepEvent>(&event); step != nullptr && !ofStep) {
                simulated_gpu::Counts now;
                SIMULATOR(simulatedCounts)(&now);
                if (step->epoch > 1 && step->step % 2 == 0 && !step->skipped) {
                    ofStep = {now.launches - before.launches, now.copies - before.copies, now.waits - before.waits};
                    run.control.stop = true;
                }
                before = now;
            }
        };
        const RunSummary summary = run.train(experiment, scratch_ / "run");
        fs::remove_all(scratch_ / "run");
        if (const auto& fallbacks = run.history.start.value().device.fallbacks; !ofStep || !fallbacks.empty()) {
            throw std::runtime_error(summary.error.value_or(Failure()).message + listed(fallbacks));
        }
        return *ofStep;
    }

    static std::vector<std::string> recordOf(const std::string& gpu, const std::string& job) {
        for (const std::string& line : splitList(bytesOf(HEADROOM_SOURCE_DIR "/tests/cuda/launches.tsv"), '\n')) {
            if (line.starts_with(c10::str(gpu, "\t", job, "\t"))) {
                return splitList(line, '\t');
            }
        }
        return {};
    }

    static void addRow(const std::string& job, const std::string& encoder, const std::vector<std::string>& settings) {
        QTest::newRow(job.c_str()) << encoder << settings;
    }

    /// Those of the build's range that its NVRTC knows.
    static std::vector<int> capabilitiesOf(const TorchBuild& build, const fs::path& nvrtc) {
        const VendorLibrary library(nvrtc.c_str());
        int count = 0;
        mustCall(library, "nvrtcGetNumSupportedArchs", &count);
        std::vector<int> capabilities(count);
        mustCall(library, "nvrtcGetSupportedArchs", capabilities.data());
        std::erase_if(capabilities, [&](int own) { return own < build.oldestGpu || own > build.newestGpu; });
        return capabilities;
    }

private Q_SLOTS:
    void initTestCase() {
        SKIP_WITHOUT_SIMULATOR();
        gpu_ = environment("SIMULATED_GPU").value_or("h100");
        std::string table = "path,label,speaker,arousal,text\n";
        for (std::size_t clip = 0; clip < 16; ++clip) {
            const std::string name = std::to_string(clip) + ".wav";
            scratch_.writeAudio(name, tone(440, fullSize_ ? 20000 + 3466 * clip : 6000 + 400 * clip, 16000, clip + 1));
            table += name + (clip % 2 == 0 ? ",a,s1,1,yes\n" : ",b,s2,4,no\n");
        }
        scratch_.write("clips.csv", table);
    }

    void cleanupTestCase() {
        const fs::path file = programFolder() / ("../launches-" + gpu_ + (fullSize_ ? "-full.tsv" : ".tsv"));
        writeAtomically(file, counted_);
        qInfo("Counted on the simulated GPU, and written to %s:\n%s", file.lexically_normal().c_str(),
              counted_.c_str());
    }

    void aStepAsksNoMoreThanOnRecord_data() {
        QTest::addColumn<std::string>("encoder");
        QTest::addColumn<std::vector<std::string>>("settings");
        const std::string size = fullSize_ ? "base " : "";
        for (const EncoderFamily& family : wav2vec2().families()) {
            const std::string encoder(family.modelType);
            for (const std::string task : allTasks) {
                std::vector<std::string> settings{"task.kind=" + std::string(task)};
                if (task == "pretrain") {
                    settings.insert(settings.end(), {"model.freeze=[]", "model.time_mask=0.65"});
                }
                if ((!fullSize_ && encoder != "data2vec-audio") || task == "classify" || encoder == "wav2vec2") {
                    addRow(size + encoder + " " + std::string(task), encoder, settings);
                }
            }
        }
        addRow(size + "wav2vec2 multilabel", "wav2vec2", {"task.kind=multilabel"});
        for (const std::string encoder : {"whisper", "wav2vec2-bert", "wav2vec2-conformer"}) {
            addRow(size + encoder + " classify", encoder, {});
        }
        for (const std::string encoder : {"wav2vec2", "whisper"}) {
            addRow(size + encoder + " classify, model.taps=5", encoder, {"model.taps=5"});
        }
        for (const char* setting : {"model.freeze=[]", "model.lora=all", "memory.strategy=smallest",
                                    "train.precision=fp16", "train.precision=fp32"}) {
            addRow(size + "wav2vec2 classify, " + setting, "wav2vec2", {setting});
        }
    }

    void aStepAsksNoMoreThanOnRecord() {
        QFETCH(std::string, encoder);
        QFETCH(std::vector<std::string>, settings);
        const std::string job = QTest::currentDataTag();
        const auto [launches, copies, waits] = countStep(experimentOf(encoder, settings));
        counted_ += c10::str(gpu_, "\t", job, "\t", launches, "\t", copies, "\t", waits, "\n");
        if (std::string_view(TORCH_VERSION) != "2.11.0" && !environment("HEADROOM_TORCH_IS_PINNED")) {
            QSKIP("The record is of LibTorch 2.11.0.");
        }
        const std::vector<std::string> record = recordOf(gpu_, job);
        QVERIFY2(!record.empty(), "tests/cuda/launches.tsv lacks this job. Add its row from the table below.");
        // A count that has fallen goes on record too, or it could rise again unseen.
        QCOMPARE(c10::str(launches, " launches, ", copies, " copies, ", waits, " waits"),
                 c10::str(record.at(2), " launches, ", record.at(3), " copies, ", record.at(4), " waits"));
    }

    /// The test above holds the code to the record, at full size under `packaging/test --full`.
    void theRecordIsWithinTheTargets() {
        const std::vector<std::tuple<const char*, std::string, int>> targets{
            {"h100", "wav2vec2 classify", 350},
            {"t4", "wav2vec2 classify", 450},
            {"h100", "wav2vec2 classify, model.freeze=[]", 800},
            {"h100", "wav2vec2 ctc", 450},
            {"h100", "wavlm classify", 1000}};
        for (const auto& [gpu, job, most] : targets) {
            for (const char* size : {"", "base "}) {
                const std::vector<std::string> record = recordOf(gpu, size + job);
                VERIFY_AT_MOST(std::stoi(record.at(2)) + std::stoi(record.at(3)), most);
                QCOMPARE(record.at(4), "1");
            }
        }
    }

    void aWhisperLayerTakesNoMoreLaunchesThanOneOfWav2Vec2() {
        for (const char* gpu : {"h100", "t4"}) {
            const auto ofFiveLayers = [&](const std::string& encoder) {
                return std::stoi(recordOf(gpu, encoder + " classify").at(2)) -
                       std::stoi(recordOf(gpu, encoder + " classify, model.taps=5").at(2));
            };
            VERIFY_AT_MOST(ofFiveLayers("whisper"), ofFiveLayers("wav2vec2"));
            VERIFY_AT_MOST(ofFiveLayers("base whisper"), ofFiveLayers("base wav2vec2"));
        }
    }

    /// It comes after the jobs above, so it has every kernel that any of them compiled.
    void eachKernelCompilesForEveryGpuOfEveryLibTorch() {
        std::set<std::string> sources;
        for (std::size_t i = 0; const char* source = SIMULATOR(simulatedKernelSource)(i); ++i) {
            sources.insert(source);
        }
        QVERIFY(!sources.empty());
        const auto others = environment("HEADROOM_NVRTCS");
        if (!others) {
            QSKIP("HEADROOM_NVRTCS does not name the folder of the other builds' compilers, as it does under ctest.");
        }
        std::set<int> served;
        for (const TorchBuild& build : torchBuilds()) {
            if (build.cuda == 0) {
                continue;
            }
            const fs::path nvrtc = build.cuda >= 13000
                                       ? fs::path(HEADROOM_TORCH_DIR) / "../nvidia/cu13/lib/libnvrtc.so.13"
                                       : fs::path(*others) / build.name / "nvidia/cuda_nvrtc/lib/libnvrtc.so.12";
            const KernelCompiler compiler(nvrtc);
            const std::vector<int> capabilities = capabilitiesOf(build, nvrtc);
            for (const int capability : capabilities) {
                // Each takes seconds. So but for the full checks, a compiler skips most GPUs that another has served.
                if (!fullSize_ && served.contains(capability) && capability != capabilities.front()) {
                    continue;
                }
                for (const std::string& source : sources) {
                    QVERIFY(compiler.compile(source, capability).starts_with("\177ELF"));
                }
                served.insert(capability);
            }
        }
        QVERIFY(std::ranges::includes(served, std::array{50, 61, 70, 75, 80, 86, 89, 90, 100, 120}));
    }
};

HEADROOM_TEST(LaunchesTest)
#include "launches_test.moc"
