file(GLOB_RECURSE ui_sources CONFIGURE_DEPENDS *.cpp *.h)
add_library(headroom_ui STATIC ${ui_sources})
set_target_properties(headroom_ui PROPERTIES AUTOMOC ON)
target_include_directories(headroom_ui PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(headroom_ui PUBLIC headroom_core Qt6::Widgets Qt6::Charts Qt6::DBus Qt6::Multimedia Qt6::Svg
    QCustomPlotQt6::QCustomPlotQt6)
