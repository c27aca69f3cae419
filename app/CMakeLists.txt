# Only the worker links LibTorch. The program that starts it says which one, so the engine's own path names none.
add_executable(headroom-worker worker_main.cpp)
target_link_libraries(headroom-worker PRIVATE headroom_engine)
set_target_properties(headroom-worker PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/libexec"
    INSTALL_RPATH "$ORIGIN/../lib/headroom")
install(TARGETS headroom-worker RUNTIME DESTINATION libexec)

file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(headroom-cli ${cli_sources})
target_link_libraries(headroom-cli PRIVATE headroom_core dependency::cli11)
add_dependencies(headroom-cli headroom-worker)

if(HEADROOM_WINDOW)
    add_executable(headroom window_main.cpp ../resources/resources.qrc)
    set_target_properties(headroom PROPERTIES AUTORCC ON)
    target_link_libraries(headroom PRIVATE headroom_ui)
    add_dependencies(headroom headroom-worker)
endif()
