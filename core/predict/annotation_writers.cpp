#include "predict/annotation_writers.h"

#include "analysis/svg_chart.h"
#include "base/files.h"
#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "predict/time_windows.h"

#include <fmt/chrono.h>

#include <set>

namespace headroom {
namespace {

/// All four formats get whole milliseconds, which is what ELAN and SubRip have.
struct Mark {
    std::int64_t start = 0;
    std::int64_t end = 0;
    std::string text;
};

struct MarkTier {
    std::string name;
    std::vector<Mark> marks;
};

double secondsOf(std::int64_t milliseconds) {
    return static_cast<double>(milliseconds) / 1000;
}

/// Unlike printable(), it keeps the joiners that Persian and Indic words have.
std::string onOneLine(std::string text) {
    std::ranges::replace_if(
        text, [](unsigned char letter) { return letter < ' '; }, ' ');
    return text;
}

void addMark(std::vector<Mark>& marks, TimeSpan span, const std::string& text) {
    if (const std::int64_t start = std::llround(span.start * 1000); !trim(text).empty()) {
        marks.push_back({start, std::max<std::int64_t>(std::llround(span.end * 1000), start + 1), onOneLine(text)});
    }
}

void sortMarks(std::vector<Mark>& marks) {
    std::ranges::stable_sort(marks, {}, &Mark::start);
}

std::vector<MarkTier> tiersOfHead(const AnnotatedRecording& annotated, std::size_t place) {
    const PredictedHead& head = annotated.header.heads[place];
    const std::string prefix = place == 0 ? "" : head.name + ".";
    const Answer answer = head.answer();
    const bool isText = answer == Answer::Text;
    std::vector<MarkTier> tiers;
    if (!isText && !head.givesProbabilities()) {
        for (const std::string& label : head.labels) {
            MarkTier& tier = tiers.emplace_back(MarkTier{prefix + label});
            for (const PredictionRow& row : annotated.rows) {
                addMark(tier.marks, row.span, fmt::format("{:.4g}", row.heads[place].value(tiers.size() - 1)));
            }
        }
        return tiers;
    }
    tiers = {{prefix + (isText ? "transcript" : "label")},
             {prefix + (isText ? (head.task == "phones" ? "phones" : "words") : "unsure")}};
    for (const PredictionRow& row : annotated.rows) {
        const Prediction& prediction = row.heads[place];
        addMark(tiers[0].marks, row.span, answerText(prediction, answer));
        addMark(tiers[1].marks, row.span, prediction.isUnsure(annotated.unsureBelow) ? "unsure" : "");
        for (const TimedText& word : prediction.words) {
            addMark(tiers[1].marks, word.span, word.text);
        }
    }
    return tiers;
}

/// Praat and ELAN allow no overlap in a tier, which two channels or a table's segments can have.
std::vector<MarkTier> tiersOf(const AnnotatedRecording& annotated) {
    std::vector<MarkTier> tiers;
    std::set<std::string> names;
    const auto addTier = [&](const std::string& wanted) {
        std::string name = wanted;
        for (int number = 2; !names.insert(name).second; ++number) {
            name = fmt::format("{} {}", wanted, number);
        }
        tiers.push_back({name});
    };
    for (std::size_t head = 0; head < annotated.header.heads.size(); ++head) {
        for (MarkTier& own : tiersOfHead(annotated, head)) {
            const std::size_t first = tiers.size();
            addTier(printable(own.name));
            sortMarks(own.marks);
            for (Mark& mark : own.marks) {
                std::size_t lane = first;
                while (!tiers[lane].marks.empty() && tiers[lane].marks.back().end > mark.start) {
                    if (++lane == tiers.size()) {
                        addTier(printable(own.name));
                    }
                }
                tiers[lane].marks.push_back(std::move(mark));
            }
        }
    }
    return tiers;
}

/// One for each row, with the answers of all heads.
std::vector<Mark> marksOfRows(const AnnotatedRecording& annotated) {
    std::vector<Mark> marks;
    for (const PredictionRow& row : annotated.rows) {
        std::vector<std::string> answers;
        for (std::size_t head = 0; const Prediction& prediction : row.heads) {
            if (const std::string text = answerText(prediction, annotated.header.heads[head++].answer());
                !text.empty()) {
                answers.push_back(prediction.isUnsure(annotated.unsureBelow) ? text + "?" : text);
            }
        }
        addMark(marks, row.span, fmt::to_string(fmt::join(answers, " / ")));
    }
    sortMarks(marks);
    return marks;
}

/// Subtitles have at most two lines of 42 characters.
void addCues(std::vector<Mark>& cues, std::span<const TimedText> words) {
    const auto takeLine = [&words] {
        std::size_t count = std::min<std::size_t>(words.size(), 1);
        while (count < words.size() && charactersOf(joinWords(words.first(count + 1))).size() <= 42) {
            ++count;
        }
        return std::exchange(words, words.subspan(count)).first(count);
    };
    while (!words.empty()) {
        const auto upper = takeLine();
        const auto lower = takeLine();
        addMark(cues, {upper.front().span.start, (lower.empty() ? upper : lower).back().span.end}, joinWords(upper));
        if (!lower.empty()) {
            cues.back().text.append("\n").append(onOneLine(joinWords(lower)));
        }
    }
}

std::string praatText(std::string_view text) {
    std::string quoted = "\"";
    for (const char letter : text) {
        quoted.append(letter == '"' ? 2 : 1, letter);
    }
    return quoted + '"';
}

} // namespace

std::string toTextGrid(const AnnotatedRecording& annotated) {
    const std::vector<MarkTier> tiers = tiersOf(annotated);
    std::int64_t end = std::max<std::int64_t>(std::llround(annotated.recording.seconds * 1000), 1);
    for (const MarkTier& tier : tiers) {
        end = tier.marks.empty() ? end : std::max(end, tier.marks.back().end);
    }
    std::string text = fmt::format("File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\n"
                                   "xmin = 0 \nxmax = {} \ntiers? <exists> \nsize = {} \nitem []: \n",
                                   secondsOf(end), tiers.size());
    for (int number = 0; const MarkTier& tier : tiers) {
        std::string intervals;
        int count = 0;
        std::int64_t time = 0;
        const auto fillUpTo = [&](std::int64_t until, std::string_view label) {
            if (until > time) {
                intervals += fmt::format("        intervals [{}]:\n            xmin = {} \n            xmax = {} \n"
                                         "            text = {} \n",
                                         ++count, secondsOf(time), secondsOf(until), praatText(label));
                time = until;
            }
        };
        for (const Mark& mark : tier.marks) {
            fillUpTo(mark.start, "");
            fillUpTo(mark.end, mark.text);
        }
        fillUpTo(end, "");
        text += fmt::format("    item [{}]:\n        class = \"IntervalTier\" \n        name = {} \n        xmin = 0 \n"
                            "        xmax = {} \n        intervals: size = {} \n{}",
                            ++number, praatText(tier.name), secondsOf(end), count, intervals);
    }
    return text;
}

std::string toElan(const AnnotatedRecording& annotated) {
    std::string slots;
    std::string body;
    int count = 0;
    for (const MarkTier& tier : tiersOf(annotated)) {
        body +=
            fmt::format(R"(    <TIER LINGUISTIC_TYPE_REF="default-lt" TIER_ID="{}">{})", htmlEscaped(tier.name), '\n');
        for (const Mark& mark : tier.marks) {
            ++count;
            slots += fmt::format(R"(        <TIME_SLOT TIME_SLOT_ID="ts{}" TIME_VALUE="{}"/>
        <TIME_SLOT TIME_SLOT_ID="ts{}" TIME_VALUE="{}"/>
)",
                                 2 * count - 1, mark.start, 2 * count, mark.end);
            body += fmt::format(R"(        <ANNOTATION>
            <ALIGNABLE_ANNOTATION ANNOTATION_ID="a{}" TIME_SLOT_REF1="ts{}" TIME_SLOT_REF2="ts{}">
                <ANNOTATION_VALUE>{}</ANNOTATION_VALUE>
            </ALIGNABLE_ANNOTATION>
        </ANNOTATION>
)",
                                count, 2 * count - 1, 2 * count, markupEscaped(mark.text));
        }
        body += "    </TIER>\n";
    }
    const fs::path audio = fs::absolute(annotated.recording.path).lexically_normal();
    const fs::path near = audio.lexically_relative(fs::absolute(annotated.file).lexically_normal().parent_path());
    return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<ANNOTATION_DOCUMENT AUTHOR="Headroom" DATE="{:%FT%T}Z" FORMAT="3.0" VERSION="3.0"
    xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
    xsi:noNamespaceSchemaLocation="http://www.mpi.nl/tools/elan/EAFv3.0.xsd">
    <HEADER MEDIA_FILE="" TIME_UNITS="milliseconds">
        <MEDIA_DESCRIPTOR MEDIA_URL="file://{}" MIME_TYPE="{}" RELATIVE_MEDIA_URL="{}{}"/>
        <PROPERTY NAME="lastUsedAnnotationId">{}</PROPERTY>
    </HEADER>
    <TIME_ORDER>
{}    </TIME_ORDER>
{}    <LINGUISTIC_TYPE GRAPHIC_REFERENCES="false" LINGUISTIC_TYPE_ID="default-lt" TIME_ALIGNABLE="true"/>
</ANNOTATION_DOCUMENT>
)",
                       fmt::gmtime(std::time(nullptr)), htmlEscaped(audio.native()),
                       extensionOf(audio.native()) == ".wav" ? "audio/x-wav" : "audio/*",
                       near.native().starts_with("../") ? "" : "./", htmlEscaped(near.native()), count, slots, body);
}

std::string toAudacityLabels(const AnnotatedRecording& annotated) {
    std::string text;
    for (const Mark& mark : marksOfRows(annotated)) {
        text += fmt::format("{:.6f}\t{:.6f}\t{}\n", secondsOf(mark.start), secondsOf(mark.end), mark.text);
    }
    return text;
}

std::string toSubRip(const AnnotatedRecording& annotated) {
    const std::vector<PredictedHead>& heads = annotated.header.heads;
    const auto recogniser = std::ranges::find(heads, Answer::Text, &PredictedHead::answer);
    std::vector<Mark> cues;
    if (recogniser == heads.end()) {
        cues = marksOfRows(annotated);
    } else {
        for (const PredictionRow& row : annotated.rows) {
            addCues(cues, row.heads[static_cast<std::size_t>(recogniser - heads.begin())].words);
        }
        sortMarks(cues);
    }
    const auto clock = [](std::int64_t time) {
        return fmt::format("{:02}:{:02}:{:02},{:03}", time / 3'600'000, time / 60'000 % 60, time / 1000 % 60,
                           time % 1000);
    };
    std::string text;
    for (int number = 0; const Mark& cue : cues) {
        text += fmt::format("{}\n{} --> {}\n{}\n\n", ++number, clock(cue.start), clock(cue.end), cue.text);
    }
    return text;
}

} // namespace headroom
