#pragma once

#include "ui/common/widgets.h"

#include <QChartView>

#include <vector>

class QGraphicsSimpleTextItem;

namespace headroom {

/// Sizes as horizontal bars that lead from one total down to another, against a line for a limit.
class WaterfallChart : public QChartView {
public:
    struct Bar {
        QString name;
        std::int64_t fromBytes = 0;
        std::int64_t toBytes = 0;
        QString label;
        Ink ink = Ink::Blue;
    };

    explicit WaterfallChart(const QString& name);
    ~WaterfallChart() override;

    /// A limit far beyond every bar is not drawn, as it would flatten them.
    void setBars(const QString& title, const std::vector<Bar>& bars, std::int64_t limitBytes);
    [[nodiscard]] const std::vector<Bar>& bars() const { return bars_; }

protected:
    void changeEvent(QEvent* event) override;

private:
    void rebuild();
    void placeMarks();

    QString title_;
    std::vector<Bar> bars_;
    std::int64_t limitBytes_ = 0;
    double axisBytes_ = 1;
    QGraphicsLineItem* limit_;
    std::vector<std::unique_ptr<QGraphicsSimpleTextItem>> labels_;
};

} // namespace headroom
