#pragma once

#include "ui/state/workbench.h"

#include <QWidget>

class QLabel;

namespace headroom {

class AudioView;

/// One clip: its picture, its sound, what is wrong with it, and what it costs in memory.
class ClipView : public QWidget {
public:
    explicit ClipView(const Workbench& workbench);

    /// `view` is null for none.
    void showClip(std::shared_ptr<const DataView> view, std::size_t id);
    void togglePlaying();

private:
    void describe();

    const Workbench& workbench_;
    std::shared_ptr<const DataView> view_;
    std::size_t id_ = 0;
    QLabel* title_;
    QLabel* problem_;
    QLabel* cost_;
    AudioView* audio_;
    BackgroundTask describing_;
};

} // namespace headroom
