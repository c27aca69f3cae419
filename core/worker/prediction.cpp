#include "worker/jobs.h"

#include "analysis/calibration.h"
#include "audio/silence.h"
#include "base/format.h"
#include "base/text.h"
#include "batches/crops.h"
#include "predict/long_clips.h"
#include "predict/pauses.h"
#include "tasks/kept_clips.h"
#include "tasks/several_heads.h"
#include "tasks/task.h"
#include "worker/inference.h"

#include <deque>

namespace headroom {
namespace {

/// Takes the bad clips out and names them, unless they are all that there is.
void skipBadClips(std::vector<Clip>& clips, PredictionHeader& header) {
    if (usableClips(clips).empty()) {
        refuseBadClips(clips, "Fix them, or leave them out.");
    }
    for (const Clip& clip : clips) {
        if (!clip.usable()) {
            header.skipped.push_back({clip.source(), clip.problem, clip.problemMessage(), !clip.sheet});
            header.notices.push_back({"No prediction for " + clip.problemMessage(), true});
        }
    }
    std::erase_if(clips, [](const Clip& clip) { return !clip.usable(); });
}

/// The columns of all the tables that list some clips.
class SourceColumns {
public:
    SourceColumns(const std::vector<Clip>& clips, PredictionHeader& header) : header_(header) {
        std::map<std::string, std::size_t> places;
        for (const Clip& clip : clips) {
            const Sheet* sheet = clip.sheet.get();
            if (sheet == nullptr || !bySheet_.try_emplace(sheet).second) {
                continue;
            }
            header.tables.push_back(sheet->table.file);
            std::ranges::copy(sheet->annotationFiles, std::back_inserter(header.tables));
            std::set<std::string> taken;
            for (std::size_t column = 0; column < sheet->table.columns.size(); ++column) {
                std::string name = sheet->table.columns[column];
                const bool isMadeUp = sheet->listsFoundFiles() || sheet->holdsAudio;
                if ((isMadeUp && column == sheet->roles.path) ||
                    ((isMadeUp || name.empty()) && !sheet->table.isFilled(column))) {
                    continue;
                }
                if (name.empty() || !taken.insert(columnKey(name)).second) {
                    name = fmt::format("{}_{}", name.empty() ? "column" : name, column + 1);
                }
                const auto [place, isNew] = places.emplace(columnKey(name), header.columns.size());
                header.columns.insert(header.columns.end(), isNew ? 1 : 0, name);
                bySheet_[sheet].emplace_back(column, place->second);
            }
        }
    }

    [[nodiscard]] std::vector<std::string> cellsOf(const Clip& clip) const {
        std::vector<std::string> cells(header_.columns.size());
        if (clip.sheet) {
            for (const auto& [own, place] : bySheet_.at(clip.sheet.get())) {
                cells[place] = clip.sheet->table.cell(clip.row, own);
            }
        }
        return cells;
    }

private:
    const PredictionHeader& header_;
    std::map<const Sheet*, std::vector<std::pair<std::size_t, std::size_t>>> bySheet_;
};

/// To the microsecond, so that 0.1 + 0.2 is written as 0.3.
TimeSpan shifted(TimeSpan span, double seconds) {
    return {std::round((span.start + seconds) * 1e6) / 1e6, std::round((span.end + seconds) * 1e6) / 1e6};
}

/// 0 unless the source is a run that has its list of clips.
double medianTrainingSeconds(const std::string& source) {
    const auto run = RunFolder::around(source);
    std::vector<double> lengths;
    for (const KeptClip& clip : run&& fs::exists(run->clipsFile()) ? readKeptClips(run->clipsFile()) : KeptClips()) {
        lengths.insert(lengths.end(), clip.part == Part::Train ? 1 : 0, clip.audio.seconds());
    }
    std::ranges::sort(lengths);
    return lengths.empty() ? 0 : lengths[lengths.size() / 2];
}

HeardSeconds heardSecondsOf(const ModelSpec& spec, const PredictRequest& request) {
    constexpr double rounding = 0.002;
    const double rate = spec.sampleRate;
    const TimelineOptions& options = request.timeline;
    const double most =
        static_cast<double>(windowRuleFor(request.settings.data.maxClipSeconds, spec).mostSamples) / rate - rounding;
    const bool asksRun = options.everySeconds > 0 && !options.contextSeconds;
    const double context = asksRun
                               ? std::min(medianTrainingSeconds(request.settings.model.source), longestUtteranceSeconds)
                               : options.contextSeconds.value_or(0);
    return {static_cast<double>(spec.audioFormat().window.samples) / rate + rounding, most, std::min(context, most)};
}

/// A row is a clip or one of its windows. A pooled head hears just that, and a recogniser the passage around it.
class Predictor {
public:
    Predictor(const PredictRequest& request, const PredictionSink& sink, const Monitor& monitor)
        : request_(request), sink_(sink), monitor_(monitor), job_{planModelWithHead(request.settings.model, monitor)} {
        if (job_.model.pretrains()) {
            refuse("{}: is a pretrained encoder, and predicts nothing yet. Make it the model.source of another task, "
                   "or take its `features`.",
                   request.settings.model.source);
        }
        header_.notices = job_.model.warnings();
        describeHeads();
        clips_ = checkedClips(request.audio, request.settings.data, job_.model.spec, header_.notices, monitor);
        skipBadClips(clips_, header_);
    }

    std::vector<Notice> run() {
        const SourceColumns columns(clips_, header_);
        listRecordings();
        sink_(header_);
        const HeardSeconds lengths = heardSecondsOf(job_.model.spec, request_);
        for (std::size_t clip = 0; clip < clips_.size(); ++clip) {
            planClip(clip, lengths);
        }
        const auto take = [&](std::size_t reading, const ClipOutputs& outputs) {
            answer(readings_[reading], outputs, columns);
        };
        readOutputs(job_, request_.settings, monitor_, take, FrameOutputs::LikeliestTokens);
        job_.device.warnOfFallbacks(notices_);
        return notices_;
    }

private:
    /// Audio that the model hears, and the windows that it answers for.
    struct Reading {
        std::size_t clip = 0;
        TimeSpan heard;
        std::size_t firstWindow = 0;
        std::size_t endWindow = 0;
        bool forWords = true;
        bool forRows = true;
        bool isSilent = false;
    };

    struct ClipPlace {
        std::size_t recording = 0;
        double start = 0;
    };

    static bool isRecogniser(const PredictedHead& head) { return head.answer() == Answer::Text; }
    [[nodiscard]] bool transcribes() const { return std::ranges::any_of(header_.heads, isRecogniser); }
    [[nodiscard]] bool isOverTime(const Clip& clip) const {
        return clip.audio.seconds() > request_.timeline.fromSeconds;
    }

    void describeHeads() {
        const Temperatures temperatures = temperaturesOf(request_.settings.model.source, job_.model, header_.notices);
        for (std::size_t place = 0; place < job_.model.heads.size(); ++place) {
            const HeadLayout& head =
                models_.emplace_back(place == 0 ? job_.model : modelOfHead(job_.model, place)).head();
            PredictedHead own{head.task.name, head.task.kind, head.labels};
            if (temperatures.contains(own.name)) {
                own.temperature = temperatures.at(own.name);
            }
            if (own.answer() == Answer::Embedding || own.answer() == Answer::Text) {
                own.labels.assign(own.answer() == Answer::Text ? 0 : 1, similarityName);
            }
            header_.heads.push_back(std::move(own));
        }
        firsts_.resize(models_.size());
        words_.resize(models_.size());
    }

    void listRecordings() {
        std::map<std::string, std::size_t> places;
        for (const Clip& clip : clips_) {
            const std::string path = clip.path.str() + clip.source().segment.place().suffix();
            const auto [place, isNew] = places.emplace(path, header_.recordings.size());
            header_.recordings.insert(header_.recordings.end(), isNew ? 1 : 0, {path});
            const double start = places_.emplace_back(ClipPlace{place->second, Excerpts(clip).startSeconds()}).start;
            header_.recordings[place->second].lastClip = places_.size() - 1;
            double& end = header_.recordings[place->second].seconds;
            end = std::max(end, start + clip.audio.seconds());
            header_.isOverTime = header_.isOverTime || isOverTime(clip);
        }
    }

    void addReading(const Reading& reading, const Clip& audio) {
        readings_.push_back(reading);
        job_.clips.push_back(audio);
    }

    void planClip(std::size_t id, const HeardSeconds& model) {
        const Clip& clip = clips_[id];
        const TimeSpan whole{0, clip.audio.seconds()};
        const std::size_t first = windows_.size();
        if (!isOverTime(clip)) {
            windows_.push_back({whole, whole});
            addReading({id, whole, first, first + 1}, clip);
            if (isSilent(clip.source(), monitor_)) {
                readings_.back().isSilent = true;
                notices_.push_back({clip.located("it is silent, so its answer cannot be trusted."), true});
            }
            return;
        }
        const std::vector<TimeSpan> utterances = request_.timeline.keepsSilence
                                                     ? std::vector{whole}
                                                     : findUtterances(levelsOf(clip.source(), monitor_), whole.end);
        if (utterances.empty()) {
            notices_.push_back({clip.located("it is silent throughout, and has no rows."), true});
        }
        const std::vector<TimeWindow> windows =
            cutWindows(utterances, whole.end, request_.timeline.everySeconds, model);
        windows_.insert(windows_.end(), windows.begin(), windows.end());
        const Excerpts excerpt(clip);
        const bool pools = !std::ranges::all_of(header_.heads, isRecogniser);
        for (const auto& [heard, from, to] : groupPassages(windows, whole.end, model)) {
            if (transcribes()) {
                addReading({id, heard, first + from, first + to, true, !pools}, excerpt(heard.start, heard.end));
            }
            for (std::size_t window = from; pools && window < to; ++window) {
                const TimeSpan own = windows[window].heard;
                if (window > from && own == windows[window - 1].heard) { // Both hear all of a short utterance.
                    ++readings_.back().endWindow;
                } else {
                    addReading({id, own, first + window, first + window + 1, false, true}, excerpt(own.start, own.end));
                }
            }
        }
    }

    Prediction interpret(std::size_t head, const ClipOutputs& outputs) {
        Prediction prediction;
        taskOf(models_[head])
            .interpret(prediction, outputs[head], models_[head], firsts_[head] ? *firsts_[head] : prediction);
        calibrate(prediction, header_.heads[head].answer(), header_.heads[head].temperature.value_or(1));
        if (!firsts_[head]) {
            firsts_[head] = prediction;
        }
        return prediction;
    }

    /// What the model does not hear of a reading's start.
    [[nodiscard]] double trimmedSeconds(const Reading& reading) const {
        const auto clip = static_cast<std::size_t>(&reading - readings_.data());
        const AudioFormat format = job_.model.spec.audioFormat();
        const int rate = format.window.sampleRate;
        if (!format.trimDecibels || !isTrimmed(job_, clip)) {
            return 0;
        }
        Waveform samples = readMono(job_.clips[clip].source(), rate, monitor_);
        return static_cast<double>(trimSilence(samples, *format.trimDecibels, format.window)) / rate;
    }

    /// Queues a transcript for each of the reading's windows.
    void transcribe(std::size_t head, const Reading& reading, const ClipOutputs& outputs) {
        Prediction whole = interpret(head, outputs);
        const TimeSpan heard{reading.heard.start + trimmedSeconds(reading), reading.heard.end};
        const double length = heard.length();
        for (TimedText& word : whole.words) { // Whisper's padding has frames too.
            word.span = shifted({std::min(word.span.start, length), std::min(word.span.end, length)}, heard.start);
        }
        const auto windows = std::span(windows_).subspan(reading.firstWindow, reading.endWindow - reading.firstWindow);
        for (std::vector<TimedText>& words : dealWords(std::move(whole.words), windows)) {
            for (TimedText& word : words) {
                word.span = shifted(word.span, places_[reading.clip].start);
            }
            words_[head].push_back(
                {.label = isOverTime(clips_[reading.clip]) ? joinWords(words) : whole.label, .words = words});
        }
    }

    void answer(const Reading& reading, const ClipOutputs& outputs, const SourceColumns& columns) {
        for (std::size_t head = 0; reading.forWords && head < models_.size(); ++head) {
            if (isRecogniser(header_.heads[head])) {
                transcribe(head, reading, outputs);
            }
        }
        const Clip& clip = clips_[reading.clip];
        const auto [recording, start] = places_[reading.clip];
        for (std::size_t window = reading.firstWindow; reading.forRows && window < reading.endWindow; ++window) {
            PredictionRow row{clip.source(),
                              reading.clip,
                              recording,
                              shifted({0, clip.audio.seconds()}, start),
                              shifted(windows_[window].span, start),
                              columns.cellsOf(clip)};
            for (std::size_t head = 0; head < models_.size(); ++head) {
                if (isRecogniser(header_.heads[head])) {
                    row.heads.push_back(std::move(words_[head].front()));
                    words_[head].pop_front();
                } else {
                    std::optional<double>& confidence = row.heads.emplace_back(interpret(head, outputs)).confidence;
                    confidence = confidence && reading.isSilent ? 0 : confidence;
                }
            }
            sink_(std::move(row));
        }
    }

    const PredictRequest& request_;
    const PredictionSink& sink_;
    const Monitor& monitor_;
    InferenceJob job_;              ///< It has a clip for each reading.
    std::vector<ModelPlan> models_; ///< Each with one head.
    PredictionHeader header_;
    std::vector<Clip> clips_;
    std::vector<ClipPlace> places_;
    std::vector<TimeWindow> windows_;
    std::vector<Reading> readings_;
    std::vector<std::optional<Prediction>> firsts_;
    std::vector<std::deque<Prediction>> words_;
    std::vector<Notice> notices_;
};

} // namespace

std::vector<Notice> predictClips(const PredictRequest& request, const PredictionSink& sink, const Monitor& monitor) {
    return Predictor(request, sink, monitor).run();
}

} // namespace headroom
