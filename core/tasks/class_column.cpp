#include "tasks/class_column.h"

#include "base/text.h"

namespace headroom {

void readClassColumn(TargetReader& reader) {
    reader.chooseColumns("class", {}, 1, 1);
    const std::string& column = reader.targets.columns.front();
    reader.forEachClip(
        [&](const Clip& clip, Target& target) { target.text = composedForm(TargetReader::cellOf(clip, column)); });
}

} // namespace headroom
