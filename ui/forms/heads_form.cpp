#include "ui/forms/heads_form.h"

#include "base/text.h"
#include "experiment/heads.h"
#include "ui/common/widgets.h"
#include "ui/forms/key_form.h"
#include "ui/state/workbench.h"

#include <QBoxLayout>
#include <QPushButton>

namespace headroom {
namespace {

/// A name for the head of that column which no head has yet.
std::string freeHeadName(const std::string& column, const Experiment& experiment) {
    constexpr std::size_t longest = 32;
    std::string stem = lowerCase(column).substr(0, longest);
    std::ranges::replace_if(
        stem, [](char letter) { return !isAlphanumeric(letter, "-"); }, '_');
    stem = stem.find_first_not_of('_') == std::string::npos ? "head" : stem;
    std::string name = stem;
    for (int number = 2; name == experiment.task.name || findHead(experiment.heads, name) != nullptr; ++number) {
        name = stem + "-" + std::to_string(number);
    }
    return name;
}

/// Whether its first cells are numbers, and not all whole ones, which may be the codes of classes.
bool holdsRatings(const Dataset& dataset, const std::string& column) {
    constexpr std::size_t mostRows = 1000;
    bool hasFraction = false;
    for (const Clip& clip : std::span(dataset.clips).first(std::min(dataset.clips.size(), mostRows))) {
        const std::string_view cell = clip.sheet->cell(clip.row, clip.sheet->table.find(column));
        if (!meansNoTarget(cell) && !parseNumber(cell)) {
            return false;
        }
        hasFraction = hasFraction || (!meansNoTarget(cell) && !parseInteger(cell));
    }
    return hasFraction;
}

} // namespace

HeadsForm::HeadsForm(Workbench& workbench)
    : workbench_(workbench), layout_(new QVBoxLayout(this)), columns_(new ChoiceBox) {
    columns_->setObjectName("add head");
    columns_->setAccessibleName(tr("Add a head"));
    columns_->setPlaceholderText(tr("Add a head for a column…"));
    columns_->setToolTip(plainToolTip(qt(keyNamed("heads").wholeHelp())));
    columns_->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    layout_->setContentsMargins({});
    layout_->addWidget(columns_);
    connect(columns_, &QComboBox::textActivated, this,
            [this](const QString& column) { addHead(column.toStdString()); });
    connect(&workbench, &Workbench::experimentChanged, this, &HeadsForm::refresh);
    connect(&workbench, &Workbench::dataChanged, this, &HeadsForm::refresh);
    refresh();
}

void HeadsForm::addHead(const std::string& column) {
    const auto view = workbench_.data();
    workbench_.set("heads." + freeHeadName(column, workbench_.experiment()),
                   {{"kind", view && holdsRatings(view->dataset, column) ? "regress" : "classify"},
                    {"targets", Json::array({column})}});
}

QWidget* HeadsForm::makeForm(const std::string& head) {
    auto* form = new KeyForm(workbench_);
    form->layout()->setContentsMargins(0, textLines(this, 0.6), 0, 0);
    form->addHeading(tr("Head: %1").arg(qt(head)));
    for (const Key* key : keysOfHead(head)) {
        form->addKeys({key->name});
    }
    form->addWidget(
        makeButton(tr("Remove this head"), qt("remove heads." + head), [this, head] { workbench_.removeHead(head); }));
    return form;
}

void HeadsForm::refresh() {
    const std::vector<HeadSettings>& heads = workbench_.experiment().heads;
    std::erase_if(forms_, [&](const auto& form) {
        if (findHead(heads, form.first) != nullptr) {
            return false;
        }
        layout_->removeWidget(form.second);
        form.second->hide();
        form.second->deleteLater(); // Its own button may have called.
        return true;
    });
    for (int place = 0; const HeadSettings& head : heads) {
        if (!forms_.contains(head.name())) {
            layout_->insertWidget(place, forms_[head.name()] = makeForm(head.name()));
        }
        ++place;
    }
    QStringList columns;
    if (const auto view = workbench_.data()) {
        std::ranges::transform(view->dataset.columns, std::back_inserter(columns), qt);
    }
    setChoices(columns_, columns);
    columns_->setCurrentIndex(-1);
    columns_->setEnabled(!columns.isEmpty());
}

} // namespace headroom
