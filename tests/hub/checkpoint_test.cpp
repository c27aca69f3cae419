#include "architectures/wav2vec2/wav2vec2.h"
#include "base/random.h"
#include "fuzz/targets.h"
#include "hub/safetensors.h"
#include "support/fixtures.h"
#include "support/test_main.h"
#include "support/torch_files.h"

using namespace headroom;
using namespace headroom::test;

class CheckpointTest : public QObject {
    Q_OBJECT

    static std::string safetensorsOf(const char* name) {
        return safetensorsHeader({{name, {3, 2}}}) + std::string(24, '\0');
    }

    std::string refusalOfFile(const std::string& bytes) {
        return refusalOf([&] { readCheckpointIndex(scratch_.write("m.bin", bytes)); });
    }

    Scratch scratch_;

private Q_SLOTS:
    void refusesAFileCutAnywhereAndSurvivesAnyChange() {
        for (const std::string& whole : {safetensorsOf("w"), legacyTorchFile(), zippedTorchFile()}) {
            QCOMPARE(readCheckpointIndex(scratch_.write("m.bin", whole)).at(0).shape, (Shape{3, 2}));
            for (std::size_t size = 0; size + 2 < whole.size();
                 ++size) { // An archive ends in a length that is not read.
                VERIFY_CONTAINS(refusalOfFile(whole.substr(0, size)), "m.bin: ");
            }
            for (std::uint64_t seed = 0; seed < 3000; ++seed) {
                std::string changed = whole;
                for (std::uint64_t change = 0; change <= seed % 3; ++change) {
                    const RandomKey key = RandomKey(seed).with(change);
                    changed[key.bits() % changed.size()] = static_cast<char>(key.with(1).bits());
                }
                fuzzCheckpoint(changed);
            }
        }
    }

    void refusesAHeaderThatLies() {
        VERIFY_CONTAINS(refusalOfFile(zippedTorchFile(pickledTensor(4))), "the shape of w does not fit");
        VERIFY_CONTAINS(refusalOfFile(legacyTorchFile(pickledTensor(100))), "the shape of w does not fit");
        std::string lying = safetensorsOf("w");
        VERIFY_CONTAINS(refusalOfFile(lying.replace(lying.find("[3,2]"), 5, "[9,9]")), "shape of w");
        VERIFY_CONTAINS(refusalOfFile(lying.replace(0, 8, littleEndian(std::size_t{1} << 62U, 8))),
                        "whole safetensors header");
        std::string shared = safetensorsHeader({{"a", {2}}, {"b", {2}}}) + std::string(16, '\0');
        VERIFY_CONTAINS(refusalOfFile(shared.replace(shared.find("[8,16]"), 6, "[4,12]")), "overlaps");
    }

    void refusesCodeByItsName() {
        const std::string pickle = "\x80\x02(cos\nsystem\n)R.";
        VERIFY_CONTAINS(refusalOfFile(zippedTorchFile(pickle)), "asks for os.system");
        VERIFY_CONTAINS(refusalOfFile(legacyTorchFile(pickle)), "asks for os.system");
    }

    void renamesGammaOnlyInANorm() {
        QCOMPARE(wav2vec2().canonicalName("hubert.encoder.layers.0.final_layer_norm.gamma"),
                 "encoder.layers.0.final_layer_norm.weight");
        QCOMPARE(wav2vec2().canonicalName("encoder.layer_norm.gamma.x") + wav2vec2().canonicalName(" head.beta"),
                 "encoder.layer_norm.gamma.x head.beta");
    }

    void readsOnlyTheShardsOfTheIndex() {
        const Scratch scratch;
        scratch.write("m/config.json", "{}");
        scratch.write("m/1.safetensors", safetensorsOf("a"));
        scratch.write("m/2.safetensors", safetensorsOf("b"));
        scratch.write("m/3.safetensors", "not read");
        scratch.write("outside.safetensors", safetensorsOf("b"));
        const auto located = [&](const std::string& shard) {
            scratch.write("m/model.safetensors.index.json",
                          Json{{"weight_map", {{"a", "1.safetensors"}, {"b", shard}}}}.dump());
            return locateModel(scratch / "m", ModelPart::Everything).weights;
        };
        QCOMPARE(keysOf(wav2vec2().indexCheckpoint(located("2.safetensors"))), (std::vector<std::string>{"a", "b"}));
        VERIFY_CONTAINS(refusalOf([&] { located("4.safetensors"); }), "the shard 4.safetensors is not there");
        VERIFY_CONTAINS(refusalOf([&] { located("1.safetensors"); }), "1.safetensors: lacks b");
        for (const std::string& path :
             {std::string("../outside.safetensors"), (scratch / "outside.safetensors").string()}) {
            VERIFY_CONTAINS(refusalOf([&] { located(path); }), "not a file of the model's own folder");
        }
    }

    void aCheckpointOfUnknownSizeNeedsAConfig() {
        const Scratch scratch;
        VERIFY_CONTAINS(
            refusalOf([&] { locateModel(scratch.write("m.pt", zippedTorchFile()), ModelPart::Description); }),
            "not of a published size");
    }
};

HEADROOM_TEST(CheckpointTest)
#include "checkpoint_test.moc"
