#include "hub/mock_hub.h"
#include "models/model_files.h"

#include "support/fixtures.h"
#include "support/no_symlinks.h"
#include "support/test_main.h"
#include "support/torch_files.h"

#include <future>

using namespace headroom;
using namespace headroom::test;

class HubTest : public QObject {
    Q_OBJECT

    std::unique_ptr<Scratch> home_;
    std::unique_ptr<MockHub> hub_;
    const std::string weights_ = std::string(60000, 'a') + std::string(40000, 'b');

    /// The mock answers from this thread's event loop, so the download runs on another.
    static ModelFiles fetch(const Monitor& monitor = {}, const std::string& name = "me/model") {
        auto files = std::async(std::launch::async, [&] { return locateModel(name, ModelPart::Everything, monitor); });
        while (files.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready) {
            QCoreApplication::processEvents();
        }
        return files.get();
    }

private Q_SLOTS:
    void init() {
        home_ = std::make_unique<Scratch>();
        hub_ = std::make_unique<MockHub>();
        hub_->files = {{"config.json", "{}"}, {"model.safetensors", QByteArray::fromStdString(weights_)}};
        for (const char* name : {"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE",
                                 "HF_TOKEN", "HF_TOKEN_PATH", "HF_HUB_DISABLE_IMPLICIT_TOKEN"}) {
            qunsetenv(name);
        }
        qputenv("no_proxy", "127.0.0.1");
        qputenv("HF_HOME", (*home_ / "").c_str());
        qputenv("HF_ENDPOINT", "http://127.0.0.1:" + QByteArray::number(hub_->serverPort()));
    }

    void fillsTheSharedCacheAndThenUsesIt() {
        home_->write("token", "secret\n");
        std::int64_t reported = 0;
        const ModelFiles files =
            fetch({[&](const Progress& progress) { reported = std::max(reported, progress.done); }});
        QCOMPARE(files.weights.at(0), *home_ / "hub/models--me--model/snapshots/abc123/model.safetensors");
        QCOMPARE(bytesOf(files.weights.at(0)), weights_);
        QCOMPARE(bytesOf(*home_ / "hub/models--me--model/refs/main"), "abc123");
        QCOMPARE(reported, 100000);
        QVERIFY(hub_->requests.first().contains("Authorization: Bearer secret"));
        hub_->requests.clear();
        QCOMPARE(fetch().weights, files.weights);
        QVERIFY(hub_->requests.isEmpty());
    }

    void resumesABrokenDownload() {
        hub_->mostBytesPerReply = 30000;
        QCOMPARE(bytesOf(fetch().weights.at(0)), weights_);
        QVERIFY(hub_->requests.last().contains("Range: bytes=90000-"));
    }

    void startsOverWhenRangesAreIgnored() {
        hub_->mostBytesPerReply = 30000;
        hub_->honoursRanges = false;
        VERIFY_CONTAINS(refusalOf([] { fetch(); }, ErrorKind::Internal), "broke off");
        hub_->mostBytesPerReply = -1;
        QCOMPARE(bytesOf(fetch().weights.at(0)), weights_);
    }

    void discardsADamagedDownload() {
        hub_->corrupts = true;
        VERIFY_CONTAINS(refusalOf([] { fetch(); }, ErrorKind::Internal), "arrived damaged");
        hub_->corrupts = false;
        QCOMPARE(bytesOf(fetch().weights.at(0)), weights_);
    }

    void explainsWhatIsNotThere() {
        hub_->files.clear();
        VERIFY_CONTAINS(refusalOf([] { fetch(); }), "Check the spelling");
        hub_->requests.clear();
        qputenv("HF_HUB_OFFLINE", "1");
        VERIFY_CONTAINS(refusalOf([] { fetch(); }), "HF_HUB_OFFLINE");
        QVERIFY(hub_->requests.isEmpty());
    }

    void fallsBackOnShardsAndPickles() {
        hub_->files = {{"config.json", "{}"},
                       {"pytorch_model.bin.index.json", R"({"weight_map": {"w": "one.bin"}})"},
                       {"one.bin", QByteArray::fromStdString(legacyTorchFile())}};
        QCOMPARE(fetch().weights.at(0).filename(), "one.bin");
    }

    void aPipelineGoesThroughTorchaudiosCache() {
        const char* name = "wav2vec2_fairseq_base_ls960_asr_ls960.pth";
        qputenv("TORCH_HOME", (*home_ / "torch").c_str());
        qputenv("HEADROOM_TORCHAUDIO_URL", qgetenv("HF_ENDPOINT") + "/store");
        const auto pipeline = [] { return fetch({}, "WAV2VEC2_ASR_BASE_960H"); };
        VERIFY_CONTAINS(refusalOf(pipeline, ErrorKind::Internal), "copy that file to");
        hub_->files[name] = "<html>";
        VERIFY_CONTAINS(refusalOf(pipeline, ErrorKind::Internal), "arrived damaged");
        hub_->files[name] = QByteArray::fromStdString(zippedTorchFile());
        QCOMPARE(pipeline().weights.at(0), *home_ / "torch/hub/checkpoints" / name);
        hub_->requests.clear();
        const ModelSpec spec = readModelSpec(pipeline());
        QVERIFY(hub_->requests.isEmpty() && !spec.normalize && spec.labels.size() == 32 && spec.labels[5] == "E");
        VERIFY_CONTAINS(describeUnusedHead(spec, {}), "output layer is left out");
        QVERIFY(describeUnusedHead(spec, {"ctc"}).empty() && describeUnusedHead(baseModelSpec(), {}).empty());
        VERIFY_CONTAINS(refusalOf([] { fetch({}, "WAV2VEC2_BAES"); }), "Did you mean WAV2VEC2_BASE");
    }

    void sharesOnlyAnAbsenceThatTheHubVouchesFor() {
        const fs::path shared = *home_ / "hub/models--me--model/.no_exist";
        const QString vouched = std::exchange(hub_->whenAbsent, "X-Error-Code: RepoNotFound\r\n");
        VERIFY_CONTAINS(refusalOf([] { fetch(); }), "does not know the name");
        hub_->whenAbsent.clear(); // As mirrors answer.
        fetch();
        QVERIFY(!fs::exists(shared));
        qputenv("HF_HUB_OFFLINE", "1");
        QCOMPARE(fetch().weights.size(), 1U);
        qunsetenv("HF_HUB_OFFLINE");
        hub_->whenAbsent = vouched;
        fetch();
        QVERIFY(fs::exists(shared / "abc123/preprocessor_config.json"));
    }

    void aPreprocessorThatIsNotCachedIsNotAbsent() {
        hub_->files["preprocessor_config.json"] = R"({"do_normalize": true})";
        fs::remove(fetch().weights.at(0).parent_path() / "preprocessor_config.json");
        qputenv("HF_HUB_OFFLINE", "1");
        VERIFY_CONTAINS(refusalOf([] { fetch(); }), "preprocessor_config.json is not in the cache");
    }

    void aTokenizerOrHeadThatIsNotCachedIsNotAbsent() {
        hub_->files.insert({{"vocab.json", R"({"a": 0})"},
                            {"tokenizer_config.json", "{}"},
                            {"special_tokens_map.json", "{}"},
                            {"added_tokens.json", R"({"b": 1})"},
                            {"head.safetensors", "bytes"}});
        hub_->files["config.json"] = R"({"vocab_size": 2, "headroom": {"task.kind": "ctc"}})";
        const fs::path snapshot = fetch().origin.parent_path();
        qputenv("HF_HUB_OFFLINE", "1");
        for (const std::string name :
             {"head.safetensors", "added_tokens.json", "special_tokens_map.json", "tokenizer_config.json"}) {
            fs::remove(snapshot / name);
            VERIFY_CONTAINS(refusalOf([] { fetch(); }), name + " is not in the cache");
        }
    }

    void theProcessorsExtractorWins() {
        hub_->files["preprocessor_config.json"] = R"({"do_normalize": false})";
        hub_->files["processor_config.json"] = R"({"feature_extractor": {"do_normalize": true}})";
        QVERIFY(fetch().preprocessor.at("do_normalize") == true);
    }

    void theCacheServesWhileTheHubIsDown() {
        hub_->files = {{"config.json", "{}"},
                       {"preprocessor_config.json", "{}"},
                       {"pytorch_model.bin", QByteArray::fromStdString(legacyTorchFile())}};
        hub_->busyFor = 3;
        const ModelFiles files = fetch();
        fs::remove_all(*home_ / "hub/models--me--model/.no_exist"); // Python leaves none for what it never asked.
        hub_->busyFor = 1000;
        QCOMPARE(fetch().weights, files.weights);
        VERIFY_CONTAINS(refusalOf([] { fetch({}, "me/other"); }, ErrorKind::Internal), "HTTP 429");
    }

    void keepsSecrets() {
        qputenv("HF_TOKEN", "secret");
        qputenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1");
        fetch();
        QVERIFY(!hub_->requests.join("").contains("secret"));
        qputenv("HF_ENDPOINT", qgetenv("HF_ENDPOINT").replace("//", "//me:secret@"));
        hub_->busyFor = 1000;
        VERIFY_CONTAINS(refusalOf([] { fetch({}, "me/other"); }, ErrorKind::Internal), "and http://127.0.0.1:");
    }

    void downloadsToADiskWithoutLinks() {
        std::once_flag once;
        const ModelFiles files = fetch({[&](const Progress&) { std::call_once(once, forbidSymlinksOnThisThread); }});
        QVERIFY(!fs::is_symlink(files.weights.at(0)));
        QCOMPARE(bytesOf(files.weights.at(0)), weights_);
    }

    void aFolderOfUnusableWeightsIsNoRandomModel() {
        for (const std::string name : {"flax_model.msgpack", "tf_model.h5", "model.safetensors.tmp",
                                       ".cache/huggingface/download/abc.incomplete"}) {
            const Scratch folder;
            folder.write("config.json", "{}");
            folder.write(name, "bytes");
            VERIFY_CONTAINS(refusalOf([&] { fetch({}, folder / ""); }), name + ", but no whole PyTorch weights");
        }
    }
};

HEADROOM_TEST(HubTest)
#include "hub_test.moc"
