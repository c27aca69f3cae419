#include "base/random.h"
#include "base/text.h"
#include "data/caveats.h"
#include "data/export.h"
#include "support/datasets.h"
#include "support/test_main.h"

#include <set>

using namespace headroom;
using namespace headroom::test;

class SplitTest : public QObject {
    Q_OBJECT

    /// 120 rows of three classes, and twelve speakers in four sessions.
    fs::path sessions() {
        std::string table = "path,label,speaker,session,gender\n";
        for (int row = 0; row < 120; ++row) {
            table += QString("%1.wav,c%2,s%3,%4,%5\n")
                         .arg(row)
                         .arg(row % 3)
                         .arg(row / 10)
                         .arg(row / 30 + 1)
                         .arg(row / 10 % 2 == 0 ? "f" : "m")
                         .toStdString();
        }
        return scratch_.write("t.csv", table);
    }

    Scratch scratch_;

private Q_SLOTS:
    void aGroupNeverSpansTwoSplits() {
        for (int seed = 0; seed < 100; ++seed) {
            Dataset dataset{.groupColumn = "speaker"};
            for (int clip = 0; clip < 60; ++clip) {
                dataset.clips.push_back(
                    {std::to_string(clip), "a", std::to_string(RandomKey(seed).with(clip).bits() % (3 + seed % 9))});
            }
            const Split split = splitDataset(dataset, {.test = {.share = 0.2}, .splitSeed = seed});
            std::map<std::string, std::set<Part>> partsOfGroup;
            for (const Part part : {Part::Train, Part::Validation, Part::Test}) {
                QVERIFY(!split.of(part).empty());
                for (const std::size_t id : split.of(part)) {
                    partsOfGroup[dataset.clips[id].group].insert(part);
                    QCOMPARE(partsOfGroup[dataset.clips[id].group].size(), 1U);
                }
            }
            QCOMPARE(split.train.size() + split.validation.size() + split.test.size(), 60U);
        }
    }

    void withoutGroupsEachClassGivesItsShare() {
        Dataset dataset;
        for (int clip = 0; clip < 50; ++clip) {
            dataset.clips.push_back({std::to_string(clip), clip < 40 ? "common" : "rare"});
        }
        const ClipIds held = splitDataset(dataset, {}).validation;
        QCOMPARE(held.size(), 10U);
        QCOMPARE(std::ranges::count_if(held, [](std::size_t id) { return id >= 40; }), 2);
    }

    void keepsTheDatasetsOwnSplit() {
        const fs::path table = scratch_.write("own.csv", "path,Set\n1.wav,Train\n2.wav,dev\n3.wav,test\n4.wav,train\n");
        const Dataset dataset = listedFrom(table);
        const Split split = splitDataset(dataset, {});
        QVERIFY(split.train == (ClipIds{0, 3}) && split.validation == ClipIds{1} && split.test == ClipIds{2});
        QCOMPARE(linesOf(listedFrom(table, {.splitColumn = ""}), scratch_ / ""), "1.wav\n2.wav\n3.wav\n4.wav\n");
        VERIFY_CONTAINS(refusalOf([&] { splitDataset(dataset, {.test = {.share = 0.5}}); }), "has its own test split");
    }

    void excludingAClipMovesNoOther() {
        for (int seed = 0; seed < 24; ++seed) {
            Experiment experiment{.data = {.sources = {sessions()},
                                           .group = seed % 2 == 0 ? "speaker" : "",
                                           .splitSeed = seed,
                                           .folds = seed % 3 == 0 ? "" : "5"}};
            const Dataset dataset = listClips(experiment.data);
            Split expected = splitDataset(dataset, experiment.data);
            const std::size_t gone = RandomKey(seed).bits() % 120;
            applyFix(experiment, dataset, excluding({gone}));
            expected.parts[gone].reset();
            QVERIFY(splitDataset(listClips(experiment.data), experiment.data).parts == expected.parts);
        }
    }

    void numberedFoldsTestEachClipOnce() {
        std::set<std::vector<int>> deals;
        for (int seed = 0; seed < 20; ++seed) {
            DataSettings settings{.group = seed % 2 == 0 ? "speaker" : "", .splitSeed = seed, .folds = "4"};
            const Dataset dataset = listedFrom(sessions(), settings);
            std::set<std::size_t> tested;
            for (const char* fold : {"1", "2", "3", "4"}) {
                settings.fold = fold;
                const Split split = splitDataset(dataset, settings); // It refuses a speaker in two parts.
                QCOMPARE(split.test.size(), 30U);
                for (const auto& label : bucketsBy(&Clip::label, dataset.clips, split.test)) {
                    VERIFY_AT_MOST(std::abs(std::ssize(label.second) - 10), seed % 2 == 0 ? 2 : 0);
                }
                tested.insert(split.test.begin(), split.test.end());
                deals.insert(split.folds);
            }
            QCOMPARE(tested.size(), 120U);
        }
        QCOMPARE(deals.size(), 20U); // One for each seed.
    }

    void leavesOneValueOutAfterTheFilters() {
        DataSettings settings{.folds = "session", .fold = "3", .filters = {"gender = f", "label in c0, c1"}};
        const Dataset dataset = listedFrom(sessions(), settings);
        const Split split = splitDataset(dataset, settings);
        QCOMPARE(split.foldNames, (std::vector<std::string>{"1", "2", "3", "4"}));
        QCOMPARE(keysOf(bucketsBy(&Clip::group, dataset.clips, split.test)), (std::vector<std::string>{"s6", "s8"}));
        QCOMPARE(split.test.size(), 13U);
        QCOMPARE(summarize(dataset.clips).leftOut.at("filtered"), 80);
        settings.filters = {"gender = F"};
        VERIFY_CONTAINS(listedFrom(sessions(), settings).notices.at(0).message, "no clip has gender \"F\"");
    }

    void refusesImpossibleSplits() {
        Dataset dataset{.clips = {{"1", "a", "03"}, {"2", "a", "08"}, {"3", "a", "08"}}, .groupColumn = "speaker"};
        const auto refusal = [&](const DataSettings& settings) {
            return refusalOf([&] { splitDataset(dataset, settings); });
        };
        VERIFY_CONTAINS(refusal({.validation = {{"3"}}}), "Choose from: 03, 08");
        VERIFY_CONTAINS(refusal({.validation = {{"03"}}, .test = {{"03"}}}), "both");
        VERIFY_CONTAINS(refusal({.validation = {{"03", "08"}}}), "No clip is left");
        VERIFY_CONTAINS(refusal({.folds = "3"}), "2 groups to divide");
        VERIFY_CONTAINS(refusal({.folds = "2", .fold = "0"}), "Choose from: 1, 2");
        VERIFY_CONTAINS(refusal({.test = {{"03"}}, .folds = "2"}), "Remove one");
    }

    void aSpeakerInTwoPartsIsRefusedUnlessTheDatasetHasItSo() {
        DataSettings settings{.label = "gender", .folds = "label"};
        VERIFY_CONTAINS(refusalOf([&] { splitDataset(listedFrom(sessions(), settings), settings); }), "inflate");
        settings = {.test = {.source = scratch_.write("more.csv", "path,label,speaker\nx.wav,c0,s1\n")}};
        VERIFY_CONTAINS(refusalOf([&] { splitDataset(listedFrom(sessions(), settings), settings); }), "inflate");
        const Dataset own =
            listedFrom(scratch_.write("own.csv", "path,speaker,split\n1.wav,a,train\n2.wav,b,train\n3.wav,a,dev\n"));
        QCOMPARE(caveatsOf(own, splitDataset(own, {})).at(0).kind, "shared_speakers");
    }

    void anExportReadsBackUnchanged() {
        const Scratch scratch;
        Experiment experiment = toneExperiment(scratch);
        const std::vector<std::string> labels{"=1+1", "@x", "-2", "0,5", "'=q", "a\"b;\tc", "#1", "é"};
        const Dataset first = listClips(experiment.data);
        for (std::size_t id = 0; id < 24; ++id) {
            applyFix(experiment, first, relabelling({id}, labels[id % labels.size()]));
        }
        applyFix(experiment, first, excluding({4}));
        fs::remove(scratch / "audio/5.wav");
        const Survey survey = surveyOf(experiment);
        for (const std::string ending : {".csv", ".tsv"}) {
            exportSplit(survey.dataset, survey.split, scratch / ("one" + ending));
            const Survey again = surveyOf({.data = {.sources = {scratch / ("one" + ending)}}});
            QVERIFY(again.split.parts == survey.split.parts);
            for (std::size_t id = 0; id < 24; ++id) {
                const Clip& clip = again.dataset.clips[id];
                QCOMPARE(clip.label.str(), labels[id % labels.size()]);
                QVERIFY(clip.path == first.clips[id].path && clip.group == first.clips[id].group);
                QVERIFY(clip.problem == survey.dataset.clips[id].problem);
            }
            exportSplit(again.dataset, again.split, scratch / ("two" + ending));
            const std::string text = bytesOf(scratch / ("one" + ending));
            QCOMPARE(bytesOf(scratch / ("two" + ending)), text);
            QVERIFY(!QString::fromStdString(text).contains(QRegularExpression("[,\t\n]\"?[=@]")));
            VERIFY_CONTAINS(refusalOf([&] { exportSplit(again.dataset, again.split, scratch / ("one" + ending)); }),
                            "the data is read from this file");
        }
    }

    void anExportKeepsSegments() {
        scratch_.write("k/wav.scp", "r ../a.wav\nz x.ark:17\n");
        scratch_.write("k/segments", "u1 r 0 0.1\nu2 r 0.333333333333 -1 1\nu3 z 1 2\n");
        const fs::path recipe = scratch_.write("b.csv", "ID,wav,start,stop\nu,a.wav,800,1601\n");
        for (const fs::path& source : {scratch_ / "k", recipe}) {
            const Dataset dataset = listedFrom(source);
            exportSplit(dataset, splitDataset(dataset, {}), scratch_ / "out.tsv");
            QVERIFY(std::ranges::equal(
                listedFrom(scratch_ / "out.tsv").clips, dataset.clips, [](const Clip& one, const Clip& other) {
                    return one.path == other.path && one.source().segment == other.source().segment;
                }));
        }
    }
};

HEADROOM_TEST(SplitTest)
#include "split_test.moc"
