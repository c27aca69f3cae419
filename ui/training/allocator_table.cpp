#include "ui/training/allocator_table.h"

#include "base/units.h"
#include "ui/common/widgets.h"

#include <QHeaderView>

namespace headroom {
namespace {

struct AllocatorRow {
    QString name;
    QString value;
    QString meaning;
};

std::vector<AllocatorRow> allocatorRows(const MemoryStats& stats, const DeviceChoice& device) {
    const auto bytes = [](std::int64_t count) { return qt(formatBytes(count)); };
    const auto tr = [](const char* text) { return QObject::tr(text); };
    std::vector<AllocatorRow> rows{
        {tr("Allocated"), bytes(stats.allocatedBytes), tr("Live tensors, at the latest sample.")},
        {tr("Reserved"), bytes(stats.reservedBytes),
         tr("Memory held by the caching allocator. On the CPU it equals the allocated memory.")},
        {tr("Peak"), bytes(stats.peakBytes), tr("Max memory allocated in this run.")},
        {tr("Budget"), bytes(device.budgetBytes), tr("The memory limit for tensors.")},
        {tr("Live blocks"), QString::number(stats.allocations), tr("A count that only ever grows is a leak.")}};
    for (const auto& [name, pool] : {std::pair{tr("Large"), stats.largePool}, {tr("Small"), stats.smallPool}}) {
        if (pool) {
            const QString meaning =
                tr("CUDA keeps blocks over 1 MiB in the large pool, and the rest in the small one.");
            rows.push_back({name + tr(" pool, allocated"), bytes(pool->allocatedBytes), meaning});
            rows.push_back({name + tr(" pool, reserved"), bytes(pool->reservedBytes), meaning});
            rows.push_back({name + tr(" pool, peak"), bytes(pool->peakBytes), meaning});
        }
    }
    if (stats.largePool) {
        rows.push_back(
            {tr("Retries"), QString::number(stats.retries), tr("Times the allocator emptied its cache to make room.")});
    }
    rows.push_back(
        {tr("Out-of-memory errors"), QString::number(stats.outOfMemoryErrors), tr("Allocations that failed.")});
    rows.push_back(
        {tr("Process RAM"), bytes(stats.residentBytes), tr("Resident memory (RSS), including libraries and audio.")});
    return rows;
}

} // namespace

AllocatorTable::AllocatorTable() : QTableWidget(0, 2) {
    setObjectName("allocator");
    setAccessibleName(tr("Allocator"));
    setEditTriggers(NoEditTriggers);
    setWordWrap(false);
    setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Ignored);
    verticalHeader()->hide();
    verticalHeader()->setMinimumSectionSize(textLines(this, 1));
    verticalHeader()->setDefaultSectionSize(textLines(this, 1.45));
    horizontalHeader()->setSectionResizeMode(0, QHeaderView::Stretch);
    setStats(std::nullopt, {});
}

void AllocatorTable::setStats(const std::optional<MemoryStats>& stats, const DeviceChoice& device) {
    setHorizontalHeaderLabels({tr("Allocator"), device.isCpu() ? "CPU" : qt(device.device)});
    const auto rows = allocatorRows(stats.value_or(MemoryStats()), device);
    setRowCount(static_cast<int>(rows.size()));
    for (int row = 0; row < rowCount(); ++row) {
        const auto& [name, value, meaning] = rows[static_cast<std::size_t>(row)];
        setItem(row, 0, new QTableWidgetItem(name));
        setItem(row, 1, makeNumberCell(stats ? value : QString()));
        item(row, 0)->setToolTip(meaning);
    }
}

} // namespace headroom
