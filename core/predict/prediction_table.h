#pragma once

#include "predict/predictions.h"

namespace headroom {

/// Spells predictions as the lines of a table, with the sources' columns behind Headroom's.
class PredictionTable {
public:
    enum class Format { Csv, Tsv, JsonLines };

    /// The header must outlive it.
    PredictionTable(const PredictionHeader& header, Format format, double unsureBelow)
        : header_(header), format_(format), unsureBelow_(unsureBelow) {}

    /// The first comes with the names of the columns.
    std::string lineOf(const PredictionRow& row);
    /// Those names, for a table that gets no row.
    [[nodiscard]] std::string emptyTable() const;

private:
    [[nodiscard]] std::vector<std::string> ownColumns(const PredictionRow& first) const;
    [[nodiscard]] std::vector<std::string> ownCells(const PredictionRow& row) const;
    /// One that has the name of a column of Headroom's gets "source_" before it.
    [[nodiscard]] std::vector<std::string> sourceColumns(const std::vector<std::string>& own) const;
    [[nodiscard]] std::string headingOf(const PredictionRow& first) const;
    [[nodiscard]] char separator() const { return format_ == Format::Csv ? ',' : '\t'; }

    const PredictionHeader& header_;
    Format format_;
    double unsureBelow_;
    bool hasRows_ = false;
    std::vector<std::string> sourceKeys_;
};

} // namespace headroom
