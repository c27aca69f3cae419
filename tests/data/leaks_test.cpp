#include "base/random.h"
#include "data/caveats.h"
#include "data/leaks.h"
#include "data/split.h"
#include "support/datasets.h"
#include "support/test_main.h"

#include <set>

using namespace headroom;
using namespace headroom::test;

class LeaksTest : public QObject {
    Q_OBJECT

    static Clip segmentOf(int file, double start, double end, const std::string& label,
                          const std::string& speaker = "") {
        Clip clip{std::to_string(file) + ".wav", label, speaker};
        clip.segment = std::make_shared<Segment>(Segment{start, end});
        return clip;
    }

    /// Whole seconds of a few files, so that copies and overlaps are common.
    static Dataset randomDataset(RandomKey key) {
        const auto draw = [&key](int count) { return static_cast<int>((key = key.with(1)).bits() % count); };
        const int files = 1 + draw(8);
        const int speakers = draw(6);
        const bool labelsFollowFiles = draw(2) == 0;
        Dataset dataset{.groupColumn = speakers > 0 ? "speaker" : ""};
        for (int row = 0; row < 80; ++row) {
            const int file = draw(files);
            const int start = draw(200);
            dataset.clips.push_back(segmentOf(file, start, start + 1 + draw(3),
                                              std::to_string(labelsFollowFiles ? file % 2 : draw(2)),
                                              speakers > 0 ? "s" + std::to_string(draw(speakers)) : ""));
        }
        return dataset;
    }

    static bool shareAudio(const Dataset& dataset, const ClipIds& some, const ClipIds& others) {
        return std::ranges::any_of(some, [&](std::size_t one) {
            return std::ranges::any_of(others, [&](std::size_t other) {
                const Clip& left = dataset.clips[one];
                const Clip& right = dataset.clips[other];
                return left.path == right.path && left.segment->start < right.segment->end &&
                       right.segment->start < left.segment->end;
            });
        });
    }

    static std::set<std::string> valuesOf(SharedText Clip::*field, const Dataset& dataset, const ClipIds& ids) {
        const auto keys = keysOf(bucketsBy(field, dataset.clips, ids));
        return {keys.begin(), keys.end()};
    }

    static bool share(SharedText Clip::*field, const Dataset& dataset, const ClipIds& some, const ClipIds& others) {
        const auto values = valuesOf(field, dataset, some);
        return std::ranges::any_of(others, [&](std::size_t id) { return values.contains(dataset.clips[id].*field); });
    }

    static std::string kindsOf(const Dataset& dataset, const Split& split) {
        std::string kinds;
        for (const Caveat& caveat : caveatsOf(dataset, split)) {
            kinds += (kinds.empty() ? "" : " ") + caveat.kind;
        }
        return kinds;
    }

private Q_SLOTS:
    void noDrawnSplitScoresWhatItTrainsOn() {
        std::size_t scored = 0;
        std::size_t withheld = 0;
        for (int seed = 0; seed < 300; ++seed) {
            const Dataset dataset = randomDataset(RandomKey(seed));
            const ClipIds all = usableClips(dataset.clips);
            DataSettings settings{.splitSeed = seed};
            if (seed % 2 == 0) {
                settings.test.share = 0.2;
            } else {
                settings.folds = std::to_string(usualFoldCount(dataset, all));
            }
            const Split split = splitDataset(dataset, settings);
            QVERIFY2(!shareAudio(dataset, split.train, split.validation) &&
                         !shareAudio(dataset, split.train, split.test) &&
                         !shareAudio(dataset, split.validation, split.test),
                     qPrintable(QString::number(seed)));
            if (valuesOf(&Clip::group, dataset, all).size() > 1) {
                QVERIFY(!share(&Clip::group, dataset, split.train, split.validation) &&
                        !share(&Clip::group, dataset, split.train, split.test));
            } else if (share(&Clip::path, dataset, split.train, split.test)) {
                QVERIFY2(valuesOf(&Clip::path, dataset, all).size() <= 3, qPrintable(QString::number(seed)));
                VERIFY_CONTAINS(kindsOf(dataset, split), "shared_recording");
            }
            QCOMPARE(split.train.size() + split.validation.size() + split.test.size() + split.leaks.size(), all.size());
            scored += split.test.size();
            withheld += split.leaks.size();
        }
        QVERIFY(withheld > 0 && scored > 3 * withheld);
    }

    void coverageAgreesWithComparingEveryPair() {
        for (int seed = 0; seed < 50; ++seed) {
            const Dataset dataset = randomDataset(RandomKey(seed));
            ClipIds seen = usableClips(dataset.clips);
            seen.resize(50);
            for (std::size_t id = 50; id < 80; ++id) {
                QCOMPARE(!leaksAmong(dataset, {id}, seen).empty(), shareAudio(dataset, {id}, seen));
            }
        }
    }

    void oneRecordingIsCutIntoStretches() {
        Dataset dataset;
        for (int second = 0; second < 50; ++second) {
            dataset.clips.push_back(segmentOf(0, second, second + 2, second % 2 == 0 ? "a" : "b"));
        }
        const Split split = splitDataset(dataset, {});
        QVERIFY(split.leaks == ClipIds{40} && split.validation == (ClipIds{41, 42, 43, 44, 45, 46, 47, 48, 49}));
        QCOMPARE(kindsOf(dataset, split), "no_speakers shared_recording");
        QVERIFY(std::ranges::is_sorted(splitDataset(dataset, {.folds = "5"}).folds));
    }

    void aClassWithOneRecordingGivesItsOwnStretch() {
        Dataset dataset;
        for (int row = 0; row < 20; ++row) {
            dataset.clips.push_back(segmentOf(row / 10, row, row + 1, row < 10 ? "a" : "b"));
        }
        QCOMPARE(splitDataset(dataset, {}).validation, (ClipIds{8, 9, 18, 19}));
    }

    void copiesUnderOtherNamesStayTogether() {
        const Scratch scratch;
        std::string table = "path,label\n";
        for (std::size_t clip = 0; clip < 40; ++clip) {
            scratch.writeAudio(std::to_string(clip) + ".wav", tone(300, 800, 16000, 1 + clip / 2));
            table += std::to_string(clip) + (clip < 20 ? ".wav,a\n" : ".wav,b\n");
        }
        for (int seed = 0; seed < 5; ++seed) {
            const Survey survey = surveyOf({.data = {.sources = {scratch.write("t.csv", table)}, .splitSeed = seed}});
            QCOMPARE(survey.split.validation.size(), 8U);
            for (const std::size_t id : survey.split.validation) {
                QVERIFY(survey.split.parts[id ^ 1U] == Part::Validation);
            }
        }
    }

    void aCopyUnderAnotherSpeakerIsLeftOutOrDeclared() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        for (const char* copy : {"audio/6.wav", "audio/12.wav", "audio/18.wav"}) {
            fs::copy_file(scratch / "audio/0.wav", scratch / copy, fs::copy_options::overwrite_existing);
        }
        const Survey named = surveyOf(experiment);
        QVERIFY(named.split.validation.size() == 6 && named.split.test.size() == 6);
        QCOMPARE(kindsOf(named.dataset, named.split), "shared_audio shared_audio");
        experiment.data.validation = experiment.data.test = {};
        const Survey drawn = surveyOf(experiment);
        QVERIFY(drawn.split.validation.size() == 5 && drawn.summary.leftOut.at("leak") == 1);
        QCOMPARE(kindsOf(drawn.dataset, drawn.split), "");
    }

    void theTrainingTableIsNoTestSet() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        experiment.data = {.sources = experiment.data.sources, .group = "", .test = {.source = scratch / "clips.csv"}};
        VERIFY_CONTAINS(refusalOf([&] { describeJob(experiment); }),
                        "24 of the 24 clips of the test split are training clips");
        const Survey survey = surveyOf(experiment);
        VERIFY_CONTAINS(survey.splitRefusal, "training clips too");
        QCOMPARE(survey.findingsOfKind("duplicate_across_splits").at(0)->clips.size(), 48U);
    }

    void aRecordingInTwoFormatsIsOne() {
        Dataset dataset;
        for (int clip = 0; clip < 40; ++clip) {
            dataset.clips.push_back({std::to_string(clip / 2) + (clip % 2 == 0 ? ".wav" : ".m4a"), "a"});
        }
        const Split split = splitDataset(dataset, {});
        QCOMPARE(split.validation.size(), 8U);
        for (const std::size_t id : split.validation) {
            QVERIFY(split.parts[id ^ 1U] == Part::Validation);
        }
        QVERIFY(leaksAmong(dataset, {1, 3}, {0}) == ClipIds{1});
    }

    void speakersThatLookAlikeShareASplit() {
        for (int seed = 0; seed < 20; ++seed) {
            Dataset dataset{.groupColumn = "speaker"};
            for (const char* speaker : {"3", "03", "Anna", "anna", "B 1", "b_1"}) {
                dataset.clips.push_back({std::to_string(dataset.clips.size()), "a", speaker});
            }
            const Split split = splitDataset(dataset, {.splitSeed = seed});
            QVERIFY(split.validation.size() == 2 && split.validation[0] == (split.validation[1] ^ 1U));
        }
    }

    void speakersThatAreTheLabelAreAllTrainedOn() {
        Dataset dataset{.labelColumn = "speaker", .groupColumn = "speaker"};
        for (int clip = 0; clip < 30; ++clip) {
            dataset.clips.push_back({std::to_string(clip), std::to_string(clip % 3), std::to_string(clip % 3)});
        }
        const Split split = splitDataset(dataset, {});
        QVERIFY(valuesOf(&Clip::label, dataset, split.validation).size() == 3 && split.train.size() == 24);
        QCOMPARE(kindsOf(dataset, split), "");
        dataset.labelColumn = "class";
        for (Clip& clip : dataset.clips) {
            clip.label = "c" + clip.label.str();
        }
        QCOMPARE(splitDataset(dataset, {}).train.size(), 24U);
        QCOMPARE(kindsOf(dataset, split), "one_speaker_a_class");
    }
};

HEADROOM_TEST(LeaksTest)
#include "leaks_test.moc"
