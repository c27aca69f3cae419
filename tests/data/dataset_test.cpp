#include "base/random.h"
#include "data/split.h"
#include "data/table.h"
#include "support/fixtures.h"
#include "support/test_main.h"

#include <set>

using namespace headroom;
using namespace headroom::test;

class DatasetTest : public QObject {
    Q_OBJECT

    static Dataset listed(const fs::path& source, DataSettings settings = {}) {
        settings.sources = {source};
        return listClips(settings);
    }

private Q_SLOTS:
    void readsTablesAsPeopleSaveThem() {
        const Scratch scratch;
        for (const char* text :
             {"path,emotion,speaker\na/1.wav,joy,03\na/2.wav,fear,08\n",
              "path\temotion\tspeaker\r\na/1.wav\tjoy\t03\r\n\r\na/2.wav\tfear\t08",
              "My clips, 2024\n\n Path ;EMOTION;Speaker ID\n;;\na\\1.wav; joy ;03\na\\2.wav;fear;08\n",
              "sep=,\n,name,path,emotion,speaker\n0,1.wav,\"a/1.wav\",\"joy\",03\n1,2.wav,a/2.wav,fear,08\n",
              "path\ttext\temotion\tspeaker\na/1.wav\t\"open\tjoy\t03\na/2.wav\tshut\"\tfear\t08\n"}) {
            const Dataset dataset = listed(scratch.write("t.csv", text));
            QVERIFY2(dataset.clips.size() == 2, text);
            QCOMPARE(dataset.clips[1].path, scratch / "a/2.wav");
            QCOMPARE(dataset.clips[0].label + dataset.clips[0].group, "joy03");
        }
    }

    void refusesBadTablesByPlace() {
        const Scratch scratch;
        const auto refusal = [&](const char* text, const DataSettings& settings = {}) {
            return refusalOf([&] { listed(scratch.write("t.csv", text), settings); });
        };
        VERIFY_CONTAINS(refusal(""), "empty");
        VERIFY_CONTAINS(refusal("a.wav,joy\nb.wav,fear\n"), "header line is missing");
        VERIFY_CONTAINS(refusal("path,label\na.wav,joy\nb.wav,joy,fear\n"), "t.csv:3: the row has 3 cells");
        VERIFY_CONTAINS(refusal("path,emotion\na.wav,joy\n", {.label = "emoton"}), "Did you mean \"emotion\"");
        VERIFY_CONTAINS(listed(scratch.write("t.csv", "path,x,y\na.wav,1,1\nb.wav,1,2\nc.wav,2,2\n")).whyUnlabelled,
                        "data.label");
        QCOMPARE(listed(scratch.write("t.csv", "path,label\na.wav,\n")).clips[0].problem, "no_label");
    }

    void survivesAnyText() {
        const std::vector<std::string> pieces{"a.wav", "path", ",", ";", "\t", "\"", "\n", " ", "#", "x"};
        int parsed = 0;
        for (int seed = 0; seed < 3000; ++seed) {
            std::string text;
            for (int i = 0; i < seed % 30; ++i) {
                text += pieces[RandomKey(seed).with(i).bits() % pieces.size()];
            }
            try {
                const Table table = parseTable(text, "t.csv");
                for (const TableRow& row : table.rows) {
                    QCOMPARE(row.cells.size(), table.columns.size());
                    ++parsed;
                }
            } catch (const Error& error) {
                VERIFY_CONTAINS(error.what(), "t.csv");
            }
        }
        QVERIFY(parsed > 500);
    }

    void findsTheTableOfClipsInAFolder() {
        for (const char* name : {"a.wav", "a.AIFF", "a.b.au"}) {
            const Scratch scratch;
            scratch.write("set/notes.csv", "author,score\nx.author,0.5\n");
            scratch.write("set/clips.csv", std::string("path,emotion\n") + name + ",joy\n");
            QCOMPARE(listed(scratch / "set").clips.at(0).label, "joy");
        }
    }

    void takesFoldersAsClassesOrSplits() {
        const Scratch scratch;
        for (const char* name :
             {"a/joy/1.WAV", "a/joy/._1.wav", "a/fear/deep/2.flac", "b/train/joy/1.wav", "b/test/joy/2.wav"}) {
            scratch.write(name, "");
        }
        const Dataset classes = listed(scratch / "a");
        QCOMPARE(classes.clips.size(), 2U);
        QCOMPARE(classes.clips[0].label + classes.clips[1].label, "fearjoy");
        scratch.write("c/joy/1.wav", "");
        scratch.write("c/fear/1.wav", "");
        for (const char* pattern : {"c/*", "c/*/*.wav"}) {
            const Dataset matched = listed(scratch / pattern);
            QCOMPARE(matched.whyUnlabelled + matched.clips.at(0).label + matched.clips.at(1).label, "fearjoy");
        }
        const Dataset splits = listed(scratch / "b");
        QCOMPARE(splits.clips[0].label, "joy");
        QVERIFY(splits.clips[0].part == Part::Test && !splits.clips[1].part);
    }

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

    void warnsOfLabelsThatLookAlike() {
        const auto warnings = [](const std::string& one, const std::string& other) {
            return findLookAlikes(summarize({{"1", one}, {"2", other}})).size();
        };
        for (const char* twin : {"Gaiet\u00E9", "gaiete\u0301", "gaiet\u00E9.", "\uFF47aiet\u00E9"}) {
            QCOMPARE(warnings("gaiet\u00E9", twin), 1U);
        }
        QCOMPARE(warnings("-1", "1") + warnings("1.5", "15"), 0U);
    }

    void refusesImpossibleSplits() {
        Dataset dataset{.clips = {{"1", "a", "03"}, {"2", "a", "08"}, {"3", "a", "08"}}, .groupColumn = "speaker"};
        const auto refusal = [&](const DataSettings& settings) {
            return refusalOf([&] { splitDataset(dataset, settings); });
        };
        VERIFY_CONTAINS(refusal({.validation = {{"3"}}}), "Choose from: 03, 08");
        VERIFY_CONTAINS(refusal({.validation = {{"03"}}, .test = {{"03"}}}), "both");
        VERIFY_CONTAINS(refusal({.validation = {{"03", "08"}}}), "No clip is left");
        dataset.clips[2].part = Part::Validation;
        VERIFY_CONTAINS(refusal({}), "inflate");
    }
};

HEADROOM_TEST(DatasetTest)
#include "dataset_test.moc"
