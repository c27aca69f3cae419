#pragma once

#include "analysis/examination.h"
#include "ui/state/background_task.h"

#include <QTimer>
#include <QWidget>

class QLabel;
class QPlainTextEdit;
class QPushButton;

namespace headroom {

class DiagnosisView;

/// Any log, snapshot or run, and what the doctor makes of it.
class DoctorPage : public QWidget {
    Q_OBJECT

public:
    DoctorPage();

    void open(const fs::path& path);
    /// In place of what was there.
    void paste(const QString& text);

signals:
    void timelineWanted(const QString& name, const Timeline& timeline);

private:
    void diagnose(const QString& text);
    void setInput(const QString& text, const QString& name);
    void showResult(const QString& name, const std::shared_ptr<const Examination>& result);
    void refresh();

    QPlainTextEdit* editor_;
    QLabel* input_;
    QPushButton* copy_;
    QPushButton* timeline_;
    DiagnosisView* view_;
    QTimer typing_;
    QString name_;
    std::shared_ptr<const Examination> result_;
    BackgroundTask task_;
};

} // namespace headroom
