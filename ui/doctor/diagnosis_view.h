#pragma once

#include "memory/doctor/diagnosis.h"

#include <QScrollArea>

#include <functional>

class QVBoxLayout;

namespace headroom {

/// A diagnosis from top to bottom. All of its text is shown as plain text.
class DiagnosisView : public QScrollArea {
public:
    /// `apply` is called for a remedy that a setting gives, and that the user takes. If it is empty, the
    /// setting is only named.
    DiagnosisView(const QString& name, std::function<void(const Advice&)> apply);

    void showDiagnosis(const Diagnosis& diagnosis);
    void showText(const QString& text);

private:
    QVBoxLayout& restart();
    void addEvidence(QVBoxLayout& column, const Diagnosis& diagnosis);
    void addRemedies(QVBoxLayout& column, const Diagnosis& diagnosis);

    std::function<void(const Advice&)> apply_;
};

} // namespace headroom
