#include "audio/audio.h"
#include "base/format.h"
#include "base/system.h"
#include "base/text.h"
#include "commands.h"
#include "data/export.h"
#include "data_reports.h"
#include "data_survey.h"
#include "experiment/experiment_file.h"
#include "on_server.h"
#include "remote/server_data.h"
#include "remote/server_link.h"
#include "runs/output.h"

namespace headroom {
namespace {

struct InspectCommand {
    static inline const CommandInfo info{"inspect",
                                         "Count a dataset's clips, labels and speakers, and audit them",
                                         {"clips.tsv", "clips.csv --set data.label=emotion --json",
                                          "folder --set 'data.pattern={label}_{speaker}_*'",
                                          "clips.tsv --where 'label = anger; seconds > 5' --sort seconds",
                                          "experiment.toml --max-seconds 10", "clip.flac"}};
    std::string source;
    std::optional<std::size_t> rows;
    std::string where;
    std::string findingKind;
    std::string sort;
    bool descending = false;
    std::string clipName;
    std::string wav;
    std::optional<double> maxSeconds;
    std::string findUnder;
    ServerOptions remote;
    bool force = false;

    void addOptions(CLI::App& parser) {
        addDataArgument(parser, source);
        parser.add_option("--rows", rows, "List this many clips. Default with --where, --sort or --finding: 20")
            ->check(CLI::Range(0, 1'000'000'000));
        parser.add_option("--where", where, "List the clips that match words or conditions, separated by semicolons");
        parser.add_option("--finding", findingKind, "List the clips of an audit finding, such as silent");
        parser.add_option("--sort", sort, "List clips in the order of this column");
        parser.add_flag("--descending", descending, "Sort from the largest to the smallest")->needs("--sort");
        parser.add_option("--clip", clipName, "Draw this clip's waveform and spectrogram, and give its cost in memory");
        parser.add_option("--wav", wav, "Save that clip as a WAV file, to hear it in any player")
            ->type_name("FILE")
            ->needs("--clip");
        parser.add_option("--max-seconds", maxSeconds, "Show the audio lost and the memory saved by a length limit")
            ->check(CLI::Range(0.01, 1e6));
        addFindUnderOption(parser, findUnder);
        remote.addTo(
            parser, "The data is on this machine, which ssh reaches. A relative path starts at your home folder there");
        parser.get_option("--host")->excludes("--find-under");
    }

    Report run(const Context& context) const {
        const auto server = remote.chosen();
        const bool isPathThere = server && !isExperimentFile(source) && source.find("://") == std::string::npos;
        Experiment experiment = context.experimentOfData(
            isPathThere ? ServerLink(*server).ask(PlaceQuery{source}, context.monitor()) : source);
        Report report{Json::object()};
        const Survey survey =
            server ? readAndSurvey(listClipsOn(*server, experiment.data, context.monitor()), experiment, context)
                   : openSurvey(experiment, findUnder, context, report);
        const std::string opening = report.text;
        addOverview(report, survey, experiment, context);
        const bool listsRows = rows || !where.empty() || !findingKind.empty() || !sort.empty();
        if (listsRows || !clipName.empty() || maxSeconds) {
            report.text = opening; // What was asked for is not to be buried under the overview.
        }
        if (listsRows) {
            reportRows(report, survey, queryClips(survey.dataset, survey.split, queryOf(survey)), rows.value_or(20));
        }
        if (!clipName.empty()) {
            addNamedClip(report, survey, experiment, context);
        }
        if (maxSeconds) {
            reportLengthLimit(report, survey, *maxSeconds, experiment, specFor(experiment, context));
        }
        return report;
    }

    void addOverview(Report& report, const Survey& survey, const Experiment& experiment, const Context& context) const {
        const Dataset& dataset = survey.dataset;
        const Clip& first = dataset.clips.front();
        const bool loneFile = dataset.clips.size() == 1 && first.path.str() == resolvePath(source);
        if (loneFile && isFault(first.problem) && first.problem != Problem::TooShort) {
            refuse("{}", first.problemMessage());
        }
        if (!loneFile) {
            tellNotices(survey, context);
            if (!dataset.whyUnlabelled.empty()) {
                context.sink(Notice{dataset.whyUnlabelled});
            }
        }
        reportSummary(report, survey);
        if (loneFile) {
            const ClipAudio audio(remote.chosen(), first.source(), context.monitor());
            reportClip(report, dataset, first, audio.source(), experiment, specFor(experiment, context),
                       context.monitor());
        }
        reportFindings(report, survey, resolvePath(source));
    }

    ClipQuery queryOf(const Survey& survey) const {
        ClipQuery query{.search = where, .descending = descending};
        if (!findingKind.empty()) {
            query.among.emplace();
            for (const Finding* finding : survey.findingsOfKind(findingKind)) {
                query.among->insert(query.among->end(), finding->clips.begin(), finding->clips.end());
            }
        }
        if (!sort.empty()) {
            const ClipField wanted = ClipField::named(sort, survey.dataset, &survey.split);
            const auto fields = shownFields(survey.dataset, survey.split);
            const auto found = std::ranges::find_if(fields, [&](const ClipField& field) {
                return field.kind() == wanted.kind() &&
                       (field.kind() != ClipField::Kind::Column || field.name() == wanted.name());
            });
            // The path column is shown as the file, which is the first field.
            query.sortField = found == fields.end() ? 0 : found - fields.begin();
        }
        return query;
    }

    void addNamedClip(Report& report, const Survey& survey, const Experiment& experiment,
                      const Context& context) const {
        const Dataset& dataset = survey.dataset;
        const std::size_t id = findClip(dataset, clipName);
        const ClipAudio audio(remote.chosen(), dataset.clips[id].source(), context.monitor());
        reportClip(report, dataset, dataset.clips[id], audio.source(), experiment, specFor(experiment, context),
                   context.monitor());
        report.json["clip"]["flaws"] = survey.flawsOf(id);
        for (const std::string& flaw : survey.flawsOf(id)) {
            report.text += fmt::format("Audit: {}\n", printable(flaw));
        }
        if (!wav.empty()) {
            requireNoSource(dataset.clips, wav);
            Output(wav, OutputKind::Clip, force, {source}).write([&](const fs::path& file) {
                if (fs::is_regular_file(file)) {
                    fs::remove(file);
                }
                saveExcerpt(audio.source(), file, context.monitor());
            });
            report.text += fmt::format("Wrote {}.\n", wav);
        }
    }
};

} // namespace

void addInspectCommand(CommandLine& commands) {
    commands.add<InspectCommand>();
}

} // namespace headroom
