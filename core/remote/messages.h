#pragma once

// All that a server can be asked, as plain values. serve.cpp answers each. Any of them may be asked again after a
// lost link, and then does no harm.

#include "data/audio_metadata.h"
#include "remote/facts.h"
#include "remote/job_state.h"
#include "remote/transfer.h"

#include <variant>

namespace headroom {

/// Raise it with any change to these, so that two builds of one version notice that they differ.
constexpr int linkFormat = 2;

// The machine.

/// For the whole path of Server::folder, or of another that may start at the home folder.
struct PlaceQuery {
    using Result = std::string;
    std::string folder;
};

struct FactsQuery {
    using Result = ServerFacts;
    std::string folder;
};

struct TorchOrder {
    using Result = std::string;
    std::string build;
};

struct DevicesQuery {
    using Result = std::vector<DeviceChoice>;
    Experiment experiment;
    bool usesSlurm = false;
};

struct ModelQuery {
    using Result = ModelFiles;
    ModelSettings model;
};

struct FolderQuery {
    using Result = ServerFolder;
    std::string path;
};

// Data that is there.

struct ListedClip {
    std::string path;
    std::optional<Segment> segment;
    std::uint32_t sheet = 0;
    std::uint32_t row = 0;
};

/// A Dataset before it is curated.
struct ListedData {
    std::vector<Sheet> sheets;
    std::vector<ListedClip> clips;
    std::vector<std::string> columns;
    std::string labelColumn;
    std::string groupColumn;
    std::string corpusColumn;
    std::string whyUnlabelled;
    std::string base;
    std::optional<Failure> failure; ///< The sheets were read, but give no clips.
};

struct ClipsQuery {
    using Result = ListedData;
    DataSettings settings;
};

struct AudioStatsQuery {
    using Result = std::vector<AudioMetadata::Entry>;
    DataSettings settings;
    std::string clipNames; ///< A digest of all of them, by which both ends know that they mean the same list.
    std::vector<std::uint32_t> sounds;
    Depth depth = Depth::Header;
};

/// For the bytes of a WAV file.
struct ExcerptQuery {
    using Result = std::string;
    AudioSource source;
};

// Copying there.

struct CopyStatus {
    static constexpr std::int64_t whole = -1;
    bool isShared = false;           ///< It has every file at the same path, and needs no copy.
    std::vector<std::int64_t> held;  ///< The bytes of each file.
    std::vector<std::string> others; ///< What earlier copies have left in the sources.
};

struct CopyQuery {
    using Result = CopyStatus;
    std::string root; ///< It stands for / of the machine that asks.
    std::vector<FileVersion> files;
    std::vector<std::string> sources;
    bool mayShare = false;
};

struct CopyOrder {
    using Result = int;
    std::string root;
    std::vector<FilePiece> pieces;
    std::vector<std::string> removed;
};

/// For digestOfClips() of a copy.
struct CopiedClipsQuery {
    using Result = std::string;
    DataSettings settings;
    std::string root;
};

// Jobs.

struct TrainOrder {
    using Result = int;
    std::string folder;
    std::string attempt; ///< It tells an order that is repeated from a new one.
    Experiment experiment;
    std::optional<std::vector<std::string>> resumesWith; ///< Assignments to the run's own experiment.
    bool usesSlurm = false;
    std::vector<std::string> sbatchOptions;
};

struct WatchOrder {
    using Result = int;
    std::string folder;
    std::vector<std::string> command;
    std::string directory;
    std::int64_t budgetBytes = 0;
};

/// To remove the folder of a job that ended before it had made a run.
struct DiscardOrder {
    using Result = int;
    std::string folder;
};

// Copying from there.

struct FolderNews {
    std::string root; ///< Empty if there is no such path. For a file, the folder around it.
    bool isFile = false;
    JobState job;
    std::vector<FileVersion> files;
    std::vector<std::pair<std::string, std::string>> checkpointLinks;
    std::int64_t lastCheckpoint = -1; ///< As lastWholeCheckpoint().
};

/// Of a run, a watched script or a single file.
struct NewsQuery {
    using Result = FolderNews;
    std::string path;
    std::optional<JobWish> wish;
    bool withWeights = false;
};

struct WantedRange {
    FileVersion file;
    std::int64_t offset = 0;
    std::int64_t count = 0;
    bool mayHaveGrown = false;
};

/// For the bytes of each range. Nothing for a file that is no longer of that version.
struct RangesQuery {
    using Result = std::vector<std::optional<std::string>>;
    std::string root;
    std::vector<WantedRange> ranges;
};

using ServerRequest = std::variant<PlaceQuery, FactsQuery, TorchOrder, DevicesQuery, ModelQuery, FolderQuery,
                                   ClipsQuery, AudioStatsQuery, ExcerptQuery, CopyQuery, CopyOrder, CopiedClipsQuery,
                                   TrainOrder, WatchOrder, DiscardOrder, NewsQuery, RangesQuery>;

/// Several times a second a Progress, which may be empty, and last the encoded result or a failure. An empty frame in
/// the other direction asks the server to give up.
using ServerAnswer = std::variant<Progress, std::string, Failure>;

} // namespace headroom
