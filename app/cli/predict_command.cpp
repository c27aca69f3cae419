#include "analysis/calibration.h"
#include "base/format.h"
#include "base/text.h"
#include "commands.h"
#include "data/survey.h"
#include "jobs/worker_process.h"
#include "predict/prediction_file.h"
#include "runs/event_json.h"

namespace headroom {
namespace {

/// Adds what is known of all rows.
void addHeader(Report& report, const PredictionHeader& header) {
    Json skipped = Json::array();
    for (const SkippedInput& input : header.skipped) {
        skipped.push_back({{"path", input.source.file},
                           {"segment", segmentToJson(input.source.segment)},
                           {"kind", problemName(input.problem)},
                           {"message", input.message}});
        if (input.wasNamed && report.exitStatus == 0) {
            report.json["error"] = toJson(Failure{ErrorKind::BadInput, input.message});
            report.exitStatus = exitStatus(ErrorKind::BadInput);
        }
    }
    const PredictedHead& first = header.heads.front();
    report.json["skipped"] = skipped;
    report.json["task"] = first.task;
    report.json["temperature"] = first.temperature ? Json(*first.temperature) : Json();
}

struct PredictCommand {
    static inline const CommandInfo info{"predict",
                                         "Classify, tag, rate, embed or transcribe clips with a run's best checkpoint",
                                         {"runs/first a.wav b.flac", "runs/first folder-of-clips --out predictions.csv",
                                          "runs/first interview.wav --out interview.TextGrid",
                                          "runs/first interview.wav --every 2 --json",
                                          "facebook/wav2vec2-base-960h talks --out 'subtitles/{name}.srt'"}};
    std::string model;
    std::vector<std::string> audio;
    std::string out;
    bool force = false;
    bool timeline = false;
    std::optional<double> every;
    std::optional<double> contextSeconds;
    bool keepsSilence = false;
    double unsureBelow = usualUnsureBelow;

    void addOptions(CLI::App& parser) {
        parser.add_option("RUN_OR_MODEL", model, "A run, or a model with a trained head")->required();
        parser.add_option("AUDIO", audio, "Audio files, folders or tables")->required();
        parser.add_option(
            "--out", out,
            "Write a table (.csv, .tsv, .jsonl), or a timeline for Praat (.TextGrid), ELAN (.eaf), "
            "Audacity (.txt) or a player (.srt). For a timeline, {name} stands for the name of each recording");
        parser.add_flag("--timeline", timeline, "Give an answer for each utterance, with its times");
        parser.add_option("--every", every, "Give an answer for each window of this length")->type_name("SECONDS");
        parser
            .add_option("--context", contextSeconds,
                        "What the model hears around a shorter window. Default: a run's median training clip")
            ->type_name("SECONDS")
            ->needs("--every");
        parser.add_flag("--keep-silence", keepsSilence, "Let a timeline cover the pauses too");
        parser.add_option("--unsure-below", unsureBelow, "Mark answers whose confidence is lower. Default: 0.6")
            ->type_name("PROBABILITY");
    }

    [[nodiscard]] TimelineOptions timelineOptions() const {
        if (every && !(*every >= TimelineOptions::shortestWindowSeconds && std::isfinite(*every))) {
            refuse("--every {}: give a number of seconds, from {} up.", *every, TimelineOptions::shortestWindowSeconds);
        }
        if (contextSeconds && !(*contextSeconds >= 0)) {
            refuse("--context {}: give a number of seconds, or 0 for none.", *contextSeconds);
        }
        const bool isOverTime =
            timeline || every || keepsSilence || (!out.empty() && predictionFormatOf(out).isAnnotation);
        return {isOverTime ? 0 : HUGE_VAL, every.value_or(0), keepsSilence, contextSeconds};
    }

    Report run(const Context& context) const {
        if (!(unsureBelow >= 0 && unsureBelow <= 1)) {
            refuse("--unsure-below {}: give a probability from 0 to 1, such as 0.8.", unsureBelow);
        }
        const PredictRequest request{inferenceSettings(context, model), audio, timelineOptions()};
        const auto file = out.empty() ? nullptr : PredictionFile::open(out, force, unsureBelow);
        Report report{{{"predictions", Json::array()}}};
        PredictionHeader header;
        std::size_t rows = 0;
        double longest = 0;
        const PredictionSink take = [&](const PredictionPart& part) {
            if (file) {
                file->add(part);
            }
            const auto* row = std::get_if<PredictionRow>(&part);
            if (row == nullptr) {
                header = std::get<PredictionHeader>(part);
                std::ranges::for_each(header.notices, context.sink);
                return;
            }
            ++rows;
            longest = std::max(longest, row->span.length());
            if (context.wantsJson) {
                report.json["predictions"].push_back(toJson(*row, header, unsureBelow));
            } else if (!file) {
                report.text += describeRow(*row, header, unsureBelow);
            }
        };
        try {
            std::ranges::for_each(runJob(request, context.monitor(), take), context.sink);
        } catch (const Error& error) {
            const std::vector<std::string> kept = file ? file->finish(false) : std::vector<std::string>();
            throw kept.empty() ? error
                               : Error(error.kind(), fmt::format("{} Kept {} in {}.", error.what(),
                                                                 counted(rows, "row"), listed(kept, 3)));
        }
        if (constexpr double longClipSeconds = 60; !header.isOverTime && longest > longClipSeconds) {
            context.sink(Notice{fmt::format("A recording of {} got one answer. For answers over time, add --timeline.",
                                            formatDuration(longest))});
        }
        addHeader(report, header);
        const std::vector<std::string> written = file ? file->finish(true) : std::vector<std::string>();
        report.json["files"] = written;
        if (file) {
            report.text = fmt::format("Wrote {} to {}.\n", counted(rows, "row"), listed(written, 3));
        } else if (header.heads.front().answer() == Answer::Embedding) {
            report.text += "The embeddings themselves come with --json or --out.\n";
        }
        return report;
    }
};

} // namespace

void addPredictCommand(CommandLine& commands) {
    commands.add<PredictCommand>();
}

} // namespace headroom
