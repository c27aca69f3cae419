#pragma once

class QTableWidget;

namespace headroom {

struct Predictions;

/// A row for each clip, with what every head made of it.
void fillPredictions(QTableWidget* table, const Predictions& predictions);

} // namespace headroom
