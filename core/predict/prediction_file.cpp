#include "predict/prediction_file.h"

#include "base/format.h"
#include "base/paths.h"
#include "base/text.h"
#include "predict/annotation_writers.h"
#include "predict/prediction_table.h"
#include "runs/output.h"

#include <unistd.h>

namespace headroom {
namespace {

/// Also makes its folder, so that a bad place shows before the model has run.
Output outputFor(const fs::path& file, bool force, const std::vector<std::string>& inputs) {
    Output output(file, OutputKind::Predictions, force, inputs);
    const fs::path folder = fs::absolute(file).parent_path();
    std::error_code error;
    fs::create_directories(folder, error);
    if (error || fs::is_directory(file)) {
        failWriting(file, error ? error.value() : EISDIR);
    }
    if (::access((fs::exists(file) ? file : folder).c_str(), W_OK) != 0) {
        failWriting(file);
    }
    return output;
}

class TableFile final : public PredictionFile {
public:
    TableFile(fs::path file, PredictionTable::Format format, bool force, double unsureBelow)
        : file_(std::move(file)), force_(force), table_(header_, format, unsureBelow) {}

    void add(const PredictionPart& part) override {
        if (const auto* row = std::get_if<PredictionRow>(&part)) {
            write(table_.lineOf(*row));
            return;
        }
        header_ = std::get<PredictionHeader>(part);
        output_ = outputFor(file_, force_, header_.tables);
    }

    std::vector<std::string> finish(bool isComplete) override {
        if (isComplete && !lines_) {
            write(table_.emptyTable());
        }
        if (!lines_) {
            return {};
        }
        output_.value().write([this](const fs::path&) { lines_->finish(); });
        return {file_};
    }

private:
    void write(std::string_view text) {
        if (!lines_) {
            lines_ = std::make_unique<OutputFile>(file_, OutputFile::Mode::Replace);
        }
        lines_->write(text);
    }

    fs::path file_;
    bool force_;
    PredictionHeader header_;
    PredictionTable table_;
    std::optional<Output> output_;
    std::unique_ptr<OutputFile> lines_;
};

class AnnotationFiles final : public PredictionFile {
public:
    using Writer = std::string (*)(const AnnotatedRecording&);

    AnnotationFiles(fs::path pattern, Writer writer, bool force, double unsureBelow)
        : pattern_(std::move(pattern)), writer_(writer), force_(force), unsureBelow_(unsureBelow) {}

    void add(const PredictionPart& part) override {
        const auto* row = std::get_if<PredictionRow>(&part);
        if (row == nullptr) {
            header_ = std::get<PredictionHeader>(part);
            nameFiles();
            return;
        }
        // A table may go back and forth between recordings.
        if (const auto before = std::exchange(current_, row->recording);
            before && row->clip > header_.recordings[*before].lastClip) {
            save(*before);
        }
        entries_[row->recording].rows.push_back(*row);
    }

    std::vector<std::string> finish(bool isComplete) override {
        std::vector<std::string> written;
        for (std::size_t place = 0; const Entry& entry : entries_) {
            if (!entry.isSaved && (isComplete || !entry.rows.empty())) {
                save(place);
            }
            written.insert(written.end(), entry.isSaved ? 1 : 0, entry.file);
            ++place;
        }
        return written;
    }

private:
    struct Entry {
        fs::path file;
        Output output;
        std::vector<PredictionRow> rows;
        bool isSaved = false;
    };

    void nameFiles() {
        const std::size_t place = pattern_.native().find(recordingPlaceholder);
        if (place == std::string::npos && header_.recordings.size() > 1) {
            refuse("{}: can hold one recording, and there are {}. For a file for each, put {} in its name, as in {}{}.",
                   pattern_, header_.recordings.size(), recordingPlaceholder, recordingPlaceholder,
                   pattern_.extension());
        }
        std::map<fs::path, std::vector<std::string>> inputs;
        for (const std::string& table : header_.tables) {
            inputs[fs::weakly_canonical(table)].push_back(table);
        }
        std::map<std::string, std::string> owners;
        for (const PredictedRecording& recording : header_.recordings) {
            std::string file = pattern_;
            if (place != std::string::npos) {
                file.replace(place, recordingPlaceholder.size(), stemOf(recording.path));
            }
            if (const auto [owner, isNew] = owners.emplace(file, recording.path); !isNew) {
                refuse("{}: would be the file of both {} and {}. Predict them apart, or save a table.", file,
                       owner->second, recording.path);
            }
            entries_.push_back({file, outputFor(file, force_, inputs[fs::weakly_canonical(file)])});
        }
    }

    void save(std::size_t place) {
        Entry& entry = entries_[place];
        entry.output.write([&](const fs::path& file) {
            writeAtomically(file, writer_({header_, header_.recordings[place], entry.rows, unsureBelow_, file}));
        });
        entry.isSaved = true;
        entry.rows = std::vector<PredictionRow>();
    }

    fs::path pattern_;
    Writer writer_;
    bool force_;
    double unsureBelow_;
    PredictionHeader header_;
    std::vector<Entry> entries_;
    std::optional<std::size_t> current_;
};

} // namespace

const std::vector<PredictionFormat>& predictionFormats() {
    static const std::vector<PredictionFormat> formats{{".csv", "CSV"},
                                                       {".tsv", "TSV"},
                                                       {".jsonl", "JSON Lines"},
                                                       {".TextGrid", "Praat TextGrid", true},
                                                       {".eaf", "ELAN", true},
                                                       {".txt", "Audacity labels", true},
                                                       {".srt", "Subtitles", true}};
    return formats;
}

const PredictionFormat& predictionFormatOf(const fs::path& file) {
    std::vector<std::string> known;
    for (const PredictionFormat& format : predictionFormats()) {
        if (lowerCase(format.extension) == extensionOf(file.native())) {
            return format;
        }
        known.push_back(fmt::format("{} ({})", format.extension, format.title));
    }
    refuse("{}: its ending chooses the format, and must be one of {}.", file, listed(known));
}

std::unique_ptr<PredictionFile> PredictionFile::open(const fs::path& file, bool force, double unsureBelow) {
    static const std::map<std::string_view, AnnotationFiles::Writer> writers{
        {".TextGrid", toTextGrid}, {".eaf", toElan}, {".txt", toAudacityLabels}, {".srt", toSubRip}};
    using Format = PredictionTable::Format;
    const PredictionFormat& format = predictionFormatOf(file);
    static_cast<void>(Output(file, OutputKind::Predictions, force));
    if (format.isAnnotation) {
        return std::make_unique<AnnotationFiles>(file, writers.at(format.extension), force, unsureBelow);
    }
    if (file.native().find(recordingPlaceholder) != std::string::npos) {
        refuse("{}: one table holds all recordings. Take {} out of its name.", file, recordingPlaceholder);
    }
    const Format table =
        format.extension == ".csv" ? Format::Csv : (format.extension == ".tsv" ? Format::Tsv : Format::JsonLines);
    return std::make_unique<TableFile>(file, table, force, unsureBelow);
}

} // namespace headroom
