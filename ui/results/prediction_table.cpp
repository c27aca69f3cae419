#include "ui/results/prediction_table.h"

#include "base/text.h"
#include "base/units.h"
#include "jobs/requests.h"
#include "ui/common/widgets.h"

#include <QTableWidget>

namespace headroom {
namespace {

using TitledCells = std::vector<std::pair<QString, QTableWidgetItem*>>;

/// What one head made of a clip. `prefix` starts the titles.
void addCells(TitledCells& cells, const Predictions& predictions, std::size_t clip, const QString& prefix,
              const QWidget* table) {
    const Answer answer = taskInfo(predictions.task).answer;
    const Prediction& prediction = predictions.clips[clip];
    const bool classifies = answer == Answer::Class || answer == Answer::Tags;
    if (classifies || answer == Answer::Text) {
        const QString text =
            qt(answer == Answer::Tags ? listed(prediction.labels, prediction.labels.size()) : prediction.label);
        cells.emplace_back(prefix + QObject::tr("Prediction"), new QTableWidgetItem(text))
            .second->setToolTip(plainToolTip(text));
    }
    for (const auto& [label, value] : prediction.scores) {
        cells.emplace_back(prefix + (prediction.embedding.empty()
                                         ? qt(label)
                                         : QObject::tr("Cosine similarity to the first clip's speaker embedding")),
                           classifies ? makeShadedCell(qt(formatPercent(value)), value, table)
                                      : makeNumberCell(QString::number(value, 'g', 4)));
    }
}

} // namespace

void fillPredictions(QTableWidget* table, const Predictions& predictions) {
    table->setRowCount(static_cast<int>(predictions.clips.size()));
    table->setColumnCount(0);
    for (std::size_t clip = 0; clip < predictions.clips.size(); ++clip) {
        const std::string name = predictions.clips[clip].source.name();
        TitledCells cells{{QObject::tr("File"), new QTableWidgetItem(qt(fs::path(name).filename().string()))}};
        cells.front().second->setToolTip(plainToolTip(qt(name)));
        addCells(cells, predictions, clip, {}, table);
        for (const Predictions& further : predictions.further) {
            addCells(cells, further, clip, qt(further.head + ": "), table);
        }
        table->setColumnCount(static_cast<int>(cells.size()));
        QStringList titles;
        for (const auto& [title, cell] : cells) {
            table->setItem(static_cast<int>(clip), static_cast<int>(titles.size()), cell);
            titles << title;
        }
        if (clip == 0) {
            table->setHorizontalHeaderLabels(titles);
        }
    }
}

} // namespace headroom
