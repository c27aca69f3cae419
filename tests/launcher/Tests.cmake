# The start of the portable file. The one that packaging/package makes differs only in being linked statically.
if(HEADROOM_PYTHON AND HEADROOM_ARCHIVES)
    add_executable(headroom-launcher ../app/launcher_main.cpp)
    target_link_libraries(headroom-launcher PRIVATE dependency::archive)
    add_test(NAME launcher/portable COMMAND ${pytest} "${CMAKE_CURRENT_LIST_DIR}")
    set_tests_properties(launcher/portable PROPERTIES LABELS python
        ENVIRONMENT "HEADROOM_LAUNCHER=$<TARGET_FILE:headroom-launcher>")
endif()
