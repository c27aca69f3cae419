#include "base/cell_text.h"
#include "base/random.h"
#include "base/units.h"
#include "data/table/table.h"
#include "fuzz/targets.h"
#include "support/datasets.h"
#include "support/test_main.h"

using namespace headroom;
using namespace headroom::test;

class TableTest : public QObject {
    Q_OBJECT

    static QByteArray inUtf16(const QString& text, bool bigEndian) {
        QByteArray bytes;
        for (const QChar letter : text) {
            bytes += static_cast<char>(bigEndian ? letter.row() : letter.cell());
            bytes += static_cast<char>(bigEndian ? letter.cell() : letter.row());
        }
        return bytes;
    }

    static std::string repeated(std::string_view piece, std::size_t times) {
        std::string text;
        for (std::size_t i = 0; i < times; ++i) {
            text += piece;
        }
        return text;
    }

    std::string refusalOfTable(std::string_view text, const DataSettings& settings = {}) {
        return refusalOf([&] { listedFrom(scratch_.write("t.csv", text), settings); });
    }

    Scratch scratch_;

private Q_SLOTS:
    void aTableInsideACellIsNotTheTable() {
        const std::string cell = "see\n;Path;Emotion;Speaker\n1;a/1.wav;x;y;z";
        const Table table = parseDelimited("path,note\n" + tableLine({"a.wav", cell}, ','), "t.csv");
        QVERIFY(table.rows() == 1 && table.cell(0, 1) == cell);
    }

    void readsTablesAsPeopleSaveThem_data() {
        QTest::addColumn<QByteArray>("bytes");
        const QString clean = "path,emotion,speaker,start,end\na/é.wav,gaieté,03,0.5,1.25\na/é.wav,peur,08,2,3\n";
        const auto changed = [&](std::initializer_list<std::pair<const char*, const char*>> changes) {
            QString text = clean;
            for (const auto& [from, to] : changes) {
                text.replace(QRegularExpression(from), to);
            }
            return text.toUtf8();
        };
        QTest::newRow("clean") << clean.toUtf8();
        QTest::newRow("tabs") << changed({{",", "\t"}});
        QTest::newRow("semicolons") << changed({{",", ";"}});
        QTest::newRow("bars") << changed({{",", "|"}});
        QTest::newRow("decimal commas") << changed({{",", ";"}, {R"((\d)\.)", R"(\1,)"}});
        QTest::newRow("quoted decimal commas") << changed({{R"((\d)\.(\d+))", R"("\1,\2")"}});
        QTest::newRow("byte-order mark") << (QChar(0xFEFF) + clean).toUtf8();
        QTest::newRow("UTF-16LE") << inUtf16(QChar(0xFEFF) + clean, false);
        QTest::newRow("UTF-16BE") << inUtf16(QChar(0xFEFF) + clean, true);
        QTest::newRow("UTF-16 with no mark") << inUtf16(clean, false);
        QTest::newRow("Windows-1252") << clean.toLatin1();
        QTest::newRow("CRLF") << changed({{"\n", "\r\n"}});
        QTest::newRow("CR") << changed({{"\n", "\r"}});
        QTest::newRow("no last line end") << clean.trimmed().toUtf8();
        QTest::newRow("quotes") << changed({{"([^,\n]+)", R"("\1")"}});
        QTest::newRow("blank rows") << changed({{"\n", "\n\n,,,,\n \n"}});
        QTest::newRow("title") << changed({{"^", "My clips, 2024,,,\n\n"}});
        QTest::newRow("Excel's hint") << changed({{"^", "sep=,\n"}});
        QTest::newRow("comments") << changed({{"\n", "\n# checked\n"}});
        QTest::newRow("header twice") << changed({{"1.25\n", "1.25\npath,emotion,speaker,start,end\n"}});
        QTest::newRow("letter case") << changed({{"path", "Path"}, {"emotion", "EMOTION"}, {"speaker", "Speaker ID"}});
        QTest::newRow("stray spaces") << changed({{",", " ,\u00A0"}});
        QTest::newRow("index column") << changed({{"^", ","}, {"\na", "\n7,a"}});
        QTest::newRow("backslashes") << changed({{"/", "\\"}});
        QTest::newRow("accents apart") << clean.normalized(QString::NormalizationForm_D).toUtf8();
        QTest::newRow("minutes") << changed({{",2,3", ",0:02,00:00:03.0"}});
        QTest::newRow("JSON Lines") << QByteArray(
            "{\"path\": \"a/\\u00e9.wav\", \"emotion\": \"gaieté\", \"speaker\": \"03\", \"start\": 0.5, \"end\": 1.25}"
            "\r\n\n{\"end\": 3, \"start\": 2, \"speaker\": \"08\", \"emotion\": \"peur\", \"path\": \"a/é.wav\"}");
    }

    void readsTablesAsPeopleSaveThem() {
        QFETCH(QByteArray, bytes);
        scratch_.write("a/é.wav", "");
        QCOMPARE(linesOf(listedFrom(scratch_.write("t.csv", bytes.toStdString())), scratch_ / ""),
                 "a/é.wav@0.5-1.25 gaieté 03\na/é.wav@2-3 peur 08\n");
    }

    void namesOtherEncodings_data() {
        QTest::addColumn<QByteArray>("label");
        QTest::addColumn<QString>("stated");
        QTest::addColumn<QString>("expected");
        QTest::newRow("Chinese") << QByteArray("\xBD\xF1\xCC\xEC\xCC\xEC\xC6\xF8\xBA\xDC\xBA\xC3") << ""
                                 << "今天天气很好";
        QTest::newRow("Russian") << QByteArray("\xF0\xE0\xE4\xEE\xF1\xF2\xFC") << ""
                                 << "радость";
        QTest::newRow("Spanish") << QByteArray("ni\xF1o") << ""
                                 << "niño";
        QTest::newRow("Italian") << QByteArray("felicit\xE0") << ""
                                 << "felicità";
        QTest::newRow("stated") << QByteArray("col\x8Fre") << "macintosh"
                                << "colère";
        QTest::newRow("stated, with a backslash") << QByteArray("\x8A\xEC\x82\xD1\\") << "Shift_JIS"
                                                  << "喜び\\";
    }

    void namesOtherEncodings() {
        QFETCH(QByteArray, label);
        QFETCH(QString, stated);
        QFETCH(QString, expected);
        const std::string text = "path,label\n" + repeated("a.wav," + label.toStdString() + "\n", 4);
        const Dataset dataset = listedFrom(scratch_.write("t.csv", text), {.encoding = stated.toStdString()});
        QCOMPARE(dataset.clips[3].label.str(), expected.toStdString());
        VERIFY_CONTAINS(dataset.allNotices().at(0).message, dataset.sheets[0]->encoding + ", which gives");
    }

    void refusesABadByteWithItsLine() {
        const std::string good = repeated("a.wav,colère\r\n", 3);
        VERIFY_CONTAINS(refusalOfTable("path,label\nb.wav,col\xC3re\n" + good), "t.csv:2: the byte 0xC3 is not valid");
        VERIFY_CONTAINS(refusalOfTable("path,label\n" + good + "b.wav,\xE9"), "t.csv:5: the byte 0xE9");
        VERIFY_CONTAINS(refusalOfTable("path,label\n\na.wav,\x98\n", {.encoding = "cp1251"}), "t.csv:3: the byte 0x98");
        VERIFY_CONTAINS(refusalOfTable("path\na.wav\n", {.encoding = "klingon"}), "is unknown");
        const fs::path unicode = scratch_.write("t.csv", "path,label\n" + good);
        QCOMPARE(listedFrom(unicode, {.encoding = "cp1251"}).clips[0].label.str(), "colère");
    }

    void cellsStayTextUntilANumberIsNeeded() {
        const fs::path file = scratch_.write("t.csv", "path;label;x\n1.wav;1,2;0,5\n2.wav;2,10;1,250\n");
        const Dataset dataset = listedFrom(file, {.filters = {"x > 1"}});
        QCOMPARE(linesOf(dataset, scratch_ / ""), "1.wav 1,2 filtered\n2.wav 2,10\n");
        QCOMPARE(listedFrom(file, {.firstFormat = true}).clips[1].label.str(), "2.10");
        QCOMPARE(parseDelimited("path\tx\n1.wav\t1,250\n", "t.tsv").numberText(0, 1), "1,250");
    }

    void keepsOtherScriptsAndOpenQuotes() {
        const fs::path file = scratch_.write(
            "t.tsv",
            "файл\ttext\tlabel\n声/一.wav\t\"open\tфорум\nصوت.wav\tshut\"\t喜び\nc.wav\t\"a\nb\"\t\"x\"\"y\"\n");
        QCOMPARE(linesOf(listedFrom(file), scratch_ / ""), "声/一.wav форум\nصوت.wav 喜び\nc.wav x\"y\n");
    }

    void flattensJson() {
        const Table table = parseJsonTable(
            R"([{"a": {"b": 1.50, "c": [1, "x"]}, "n": NaN, "s": "NaN"}, {"late": true, "a": {"b": null}}])", "t.json");
        QCOMPARE(table.columns, (std::vector<std::string>{"a.b", "a.c", "n", "s", "late"}));
        std::string cells;
        for (std::size_t cell = 0; cell < 10; ++cell) {
            cells.append(table.cell(cell / 5, cell % 5)).append("|");
        }
        QCOMPARE(cells, "1.50|1, x||NaN||||||true|");
    }

    void namesThePlaceAndTheCause() {
        VERIFY_CONTAINS(refusalOfTable(""), "empty");
        VERIFY_CONTAINS(refusalOfTable("path,label\n"), "t.csv: lists no clips");
        VERIFY_CONTAINS(refusalOfTable("a.wav,joy\nb.wav,fear\n"), "header line is missing");
        VERIFY_CONTAINS(refusalOfTable("path,label\na.wav,joy\nb.wav,joy,fear\n"), "t.csv:3: the row has 3 cells");
        VERIFY_CONTAINS(refusalOfTable("path,arousal\na.wav,0,5\n"), "decimal comma");
        VERIFY_CONTAINS(refusalOfTable("path,x,x\na.wav,1,2\n"), "t.csv:1: two columns are named");
        VERIFY_CONTAINS(refusalOfTable("path,x\na.wav,\"b\nc.wav,d\ne.wav,f\"\n"), "t.csv:2: a quote opens here");
        VERIFY_CONTAINS(refusalOfTable("who,what\nx,y\n"), "data.path_column");
        VERIFY_CONTAINS(refusalOfTable("path,emotion\na.wav,joy\n", {.label = "emoton"}), "Did you mean \"emotion\"");
        VERIFY_CONTAINS(refusalOfTable("{\"path\": \"a.wav\"}\n{\"path\": 'b.wav'}\n"), "t.csv:2: is not valid JSON");
        VERIFY_CONTAINS(refusalOfTable(R"(["a.wav"])"), "t.csv:1: a clip must be a JSON object");
        const auto listedText = [&](const char* text) { return listedFrom(scratch_.write("t.csv", text)); };
        VERIFY_CONTAINS(listedText("path,x,y\na.wav,1,1\nb.wav,1,2\nc.wav,2,2\n").whyUnlabelled,
                        "more than one column");
        VERIFY_CONTAINS(listedText("path\tstart\tend\na.wav\t0\t1\na.wav\t1\t1,250\n").clips[1].problemMessage(),
                        "decimals or thousands");
    }

    void refusesWhatIsBeyondTheLimits() {
        VERIFY_CONTAINS(refusalOfTable("path\n" + std::string(limits::lineBytes + 1, 'a')), "t.csv:2: the line is");
        VERIFY_CONTAINS(refusalOfTable(repeated("c,", limits::columns) + "path\n"), "more than 4096 columns");
        VERIFY_CONTAINS(refusalOfTable(repeated("{\"a\":", 100'000)), "more than 32 levels");
        std::string wide = "path";
        for (std::size_t column = 1; column < limits::columns; ++column) {
            wide += ",c" + std::to_string(column);
        }
        VERIFY_CONTAINS(refusalOfTable(wide + repeated("\na.wav", limits::cells / limits::columns + 1)),
                        "250000000 cells");
        std::string rows(2 * (limits::rows + 2), '\n');
        for (char* letter = rows.data(); letter != rows.data() + rows.size(); letter += 2) {
            *letter = 'a';
        }
        VERIFY_CONTAINS(refusalOfTable(rows), "more than 10000000 rows");
        fs::resize_file(scratch_.write("t.csv", ""), limits::tableBytes + 1);
        VERIFY_CONTAINS(refusalOf([&] { listedFrom(scratch_ / "t.csv"); }), "2.00 GiB");
        scratch_.write("deep/" + repeated("a/", limits::nesting + 1) + "1.wav", "");
        VERIFY_CONTAINS(refusalOf([&] { listedFrom(scratch_ / "deep"); }), "more than 32 deep");
    }

    void writesNoFormula() {
        QCOMPARE(tableLine({"=1+1", "+x", "-x", "@x", "-1.5", "\t=1", "'=1", "it's", "a;=1"}, ','),
                 "\"'=1+1\",\"'+x\",\"'-x\",\"'@x\",-1.5,\"'\t=1\",\"''=1\",it's,\"a;=1\"\n");
    }

    void survivesAnyChangeOfGoodInput() {
        const std::vector<std::string> pieces{"a.wav", "path", ",", ";",  "\t", "\"", "\n",   " ",
                                              "#",     "'",    "=", "0,", "{",  "[",  "\xE9", "\f"};
        for (const auto& [folder, target] :
             {std::pair{"table", &fuzzTable}, {"json", &fuzzJson}, {"manifest", &fuzzManifest}}) {
            for (const auto& seed :
                 fs::directory_iterator(fs::path(HEADROOM_SOURCE_DIR) / "tests/fuzz/seeds" / folder)) {
                for (int round = 0; round < 300; ++round) {
                    std::string text = bytesOf(seed);
                    for (int edit = 0; edit < round % 6; ++edit) {
                        const RandomKey key = RandomKey(round).with(edit);
                        text.replace(key.bits() % text.size(), key.with(1).bits() % 4,
                                     pieces[key.with(2).bits() % pieces.size()]);
                    }
                    QVERIFY_THROWS_NO_EXCEPTION(target(text));
                }
            }
        }
    }
};

HEADROOM_TEST(TableTest)
#include "table_test.moc"
