#pragma once

#include <QWidget>

#include <string>
#include <vector>

class QVBoxLayout;

namespace headroom {

class Workbench;

/// A row for each of several sources, with a button that takes it out. It is hidden while there is only one.
class SourceList : public QWidget {
public:
    explicit SourceList(Workbench& workbench);

private:
    void refresh();
    QWidget* makeRow(const std::string& source, std::size_t place);

    Workbench& workbench_;
    QVBoxLayout* rows_;
    std::vector<std::string> shown_;
};

} // namespace headroom
