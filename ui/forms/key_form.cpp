#include "ui/forms/key_form.h"

#include "base/text.h"
#include "experiment/experiment_file.h"
#include "experiment/heads.h"
#include "experiment/keys.h"
#include "experiment/values.h"
#include "ui/common/widgets.h"
#include "ui/state/workbench.h"

#include <QCheckBox>
#include <QGridLayout>
#include <QKeyEvent>
#include <QLabel>
#include <QLineEdit>

namespace headroom {
namespace {

/// A value as a person would type it: without quotes, unless they are needed to read it back.
QString editableText(const Json& value) {
    if (value.is_string() && !value.get_ref<const std::string&>().empty()) {
        return qt(value.get<std::string>());
    }
    const auto isSimple = [](const Json& item) { return dumpJson(item).find_first_of(",/") == std::string::npos; };
    if (value.is_array() && !value.empty() && std::all_of(value.begin(), value.end(), isSimple)) {
        return qt(listed(values::words(value), value.size()));
    }
    return value.is_null() ? QString() : qt(values::literal(value));
}

/// With no typing of its own to take back, it leaves Undo and Redo to the experiment.
class SettingLine : public QLineEdit {
protected:
    bool event(QEvent* event) override {
        if (event->type() == QEvent::ShortcutOverride && !isModified()) {
            const auto* keys = static_cast<QKeyEvent*>(event);
            if (keys->matches(QKeySequence::Undo) || keys->matches(QKeySequence::Redo)) {
                return false;
            }
        }
        return QLineEdit::event(event);
    }
};

} // namespace

void setChoices(QComboBox* box, const QStringList& choices) {
    QStringList shown;
    for (int place = 0; place < box->count(); ++place) {
        shown << box->itemText(place);
    }
    if (shown != choices) {
        box->clear();
        box->addItems(choices);
    }
}

KeyForm::KeyForm(Workbench& workbench) : workbench_(workbench), layout_(new QGridLayout) {
    auto* column = new QVBoxLayout(this);
    column->addLayout(layout_);
    column->addStretch(1);
    layout_->setColumnStretch(1, 1);
    layout_->setColumnMinimumWidth(0, textLines(this, 8)); // So that forms above each other line up.
    layout_->setVerticalSpacing(textLines(this, 0.25));
}

void KeyForm::addHeading(const QString& text) {
    QLabel* heading = makeHeading(text);
    heading->setContentsMargins(0, layout_->count() == 0 ? 0 : textLines(this, 0.6), 0, 0);
    addWidget(heading_ = heading);
}

void KeyForm::addKeys(const std::vector<std::string>& names) {
    for (const std::string& name : names) {
        addKey(name);
    }
}

void KeyForm::addSection(const std::string& section, const std::vector<std::string>& except) {
    for (const Key& key : experimentKeys()) {
        const bool hasOneValue = key.choices.size() == 1;
        if (key.name.starts_with(section + ".") && !hasOneValue &&
            std::ranges::find(except, key.name) == except.end()) {
            addKey(key.name);
        }
    }
}

void KeyForm::addWidget(QWidget* widget) {
    layout_->addWidget(widget, layout_->rowCount(), 0, 1, 2);
}

void KeyForm::addWidget(QWidget* widget, const QString& words) {
    addWidget(widget);
    addRow({widget}, words);
}

KeyForm::Row& KeyForm::addRow(std::vector<QWidget*> parts, const QString& words) {
    return rows_.emplace_back(
        Row{heading_, std::move(parts), heading_ == nullptr ? words : heading_->text() + ' ' + words});
}

void KeyForm::setFilter(const Filter& filter, bool withHeadings) {
    filter_ = filter;
    withHeadings_ = withHeadings;
    for (const Row& row : rows_) {
        refreshRow(row);
    }
}

bool KeyForm::shows(const Row& row) const {
    return row.applies && (!filter_ || filter_(row.words, row.isSet));
}

bool KeyForm::showsAnyRow() const {
    return std::ranges::any_of(rows_, [this](const Row& row) { return shows(row); });
}

void KeyForm::refreshRow(const Row& row) {
    for (QWidget* part : row.parts) {
        part->setVisible(shows(row));
    }
    if (filter_ && row.heading != nullptr) {
        row.heading->setVisible(withHeadings_ && std::ranges::any_of(rows_, [&](const Row& other) {
                                    return other.heading == row.heading && shows(other);
                                }));
    }
}

QLabel* KeyForm::addField(const QString& title, const QString& help, QWidget* editor) {
    editor->setAccessibleName(title);
    editor->setAccessibleDescription(help);
    editor->setToolTip(plainToolTip(help));
    editor->setWhatsThis(editor->toolTip());
    editor->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Fixed);
    auto* label = new QLabel(title);
    label->setToolTip(editor->toolTip());
    label->setWhatsThis(editor->toolTip());
    const int row = layout_->rowCount();
    layout_->addWidget(label, row, 0);
    layout_->addWidget(editor, row, 1);
    label->setBuddy(editor);
    return label;
}

void KeyForm::addKey(const std::string& name) {
    const Key& key = keyNamed(name);
    const auto apply = [this, name](const QString& text) {
        workbench_.set(name, text.trimmed().isEmpty() ? Json() : parseTypedValue(text.trimmed().toStdString()));
    };
    QWidget* editor = nullptr;
    std::function<void(const QString&)> display;
    if (key.defaultValue().is_boolean()) {
        auto* box = new QCheckBox;
        connect(box, &QCheckBox::clicked, this, [apply](bool checked) { apply(checked ? "true" : "false"); });
        display = [box](const QString& text) { box->setChecked(text == "true"); };
        editor = box;
    } else if (!key.choices.empty()) {
        auto* box = new ChoiceBox;
        connect(box, &QComboBox::textActivated, this, apply);
        display = [box, &key, this](const QString& text) {
            QStringList choices;
            std::ranges::transform(choicesOf(key, workbench_.experiment()), std::back_inserter(choices), qt);
            if (!choices.contains(text)) {
                choices << text;
            }
            setChoices(box, choices);
            box->setCurrentText(text);
        };
        editor = box;
    } else {
        auto* line = new SettingLine;
        connect(line, &QLineEdit::editingFinished, this, [line, apply] {
            if (line->isModified()) {
                line->setModified(false);
                apply(line->text());
            }
        });
        display = [line, &key, this](const QString& text) {
            line->setPlaceholderText(workbench_.defaultHint(key.name));
            if (!line->isModified() && line->text() != text) {
                line->setText(text);
                // A path is told from others by its end.
                line->setCursorPosition(text.startsWith('/') ? static_cast<int>(text.size()) : 0);
            }
        };
        editor = line;
    }
    editor->setObjectName(qt(name));
    QLabel* label = addField(qt(key.title), qt(key.wholeHelp() + "\n" + name), editor);
    QLabel* problem = makeProblemLabel(qt(name + " problem"));
    addWidget(problem);

    Row& row = addRow({label, editor}, qt(key.title + " " + name + " " + key.help));
    const auto refresh = [this, &key, &row, display, problem] {
        const QString refusal = workbench_.refusalOf(key.name);
        const Json value = key.read(workbench_.experiment(), {});
        const auto& spec = workbench_.modelSpec();
        // A key for other models stays in view while it is set, so that it can be unset.
        const bool suitsModel =
            value != key.defaultValue() || (spec ? spec->reads(key.name) : ModelSpec().reads(key.name));
        row.applies = (key.applies(workbench_.experiment()) && suitsModel) || !refusal.isEmpty();
        row.isSet = value != key.defaultValue() || !refusal.isEmpty();
        refreshRow(row);
        setTextOrHide(problem, refusal);
        if (refusal.isEmpty()) {
            const bool unset = value.is_array() && value.empty() && value == key.defaultValue();
            display(unset ? QString() : editableText(value));
        }
    };
    for (const auto signal : {&Workbench::experimentChanged, &Workbench::dataChanged, &Workbench::modelChanged}) {
        connect(&workbench_, signal, this, refresh);
    }
    refresh();
}

} // namespace headroom
