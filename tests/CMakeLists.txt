set(HEADROOM_PYTHON "" CACHE FILEPATH "A Python with tests/requirements.txt, for the checks against Transformers")
set(HEADROOM_NVRTCS "" CACHE PATH "A folder with the NVRTC of each other build of LibTorch, under the build's name")
set(HEADROOM_SSHD "" CACHE FILEPATH "OpenSSH's server, which the tests of servers start on loopback")

# The simulator imitates CUDA 13, and needs its headers. It is preloaded, and so cannot follow a sanitizer's runtime.
if(TARGET dependency::nccl AND EXISTS "${HEADROOM_TORCH}/../nvidia/cu13" AND NOT CMAKE_CXX_FLAGS_RELEASE MATCHES -fsanitize)
    add_subdirectory(simulated_gpu)
    set(simulator "${PROJECT_BINARY_DIR}/simulated-gpu/run")
endif()

add_library(headroom_test_support STATIC support/datasets.cpp support/fixtures.cpp support/loopback_server.cpp
    support/setups.cpp support/test_main.cpp support/traces.cpp)
target_include_directories(headroom_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_compile_definitions(headroom_test_support PUBLIC HEADROOM_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    HEADROOM_TORCH_DIR="${HEADROOM_TORCH}" PRIVATE HEADROOM_SSHD="${HEADROOM_SSHD}")
target_link_libraries(headroom_test_support PUBLIC headroom_core headroom_fuzz_targets Qt6::Test PRIVATE dependency::sndfile)

# headroom_tests(<program> FOLDERS ... BENCHMARKS ... LIBRARIES ... [LAUNCHER ...] [APART ...]) makes one program of the
# folders' *_test.cpp files, so that heavy headers are compiled once, and one ctest entry for each file but those APART.
# Benchmarks print their figures, and are among the full checks.
function(headroom_tests program)
    cmake_parse_arguments(ARG "" "" "FOLDERS;BENCHMARKS;LIBRARIES;LAUNCHER;APART" ${ARGN})
    list(TRANSFORM ARG_FOLDERS APPEND "/*_test.cpp")
    set(sources "")
    if(ARG_FOLDERS)
        file(GLOB sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" ${ARG_FOLDERS})
    endif()
    list(TRANSFORM ARG_BENCHMARKS PREPEND "bench/")
    list(TRANSFORM ARG_BENCHMARKS APPEND "_bench.cpp" OUTPUT_VARIABLE benchmarks)
    list(APPEND sources ${benchmarks})
    add_executable(${program} ${sources})
    set_target_properties(${program} PROPERTIES AUTOMOC ON AUTOMOC_COMPILER_PREDEFINES OFF)
    if(ARG_FOLDERS)
        # Quick to compile. The linker then takes these slow copies of templates for the libraries' too, so no
        # benchmark of a static library shares a program with tests.
        target_compile_options(${program} PRIVATE -O0)
    endif()
    target_link_libraries(${program} PRIVATE ${ARG_LIBRARIES} headroom_test_support)
    add_dependencies(${program} headroom-cli)
    foreach(source ${sources})
        string(REGEX REPLACE "_(test|bench).cpp" "" name "${source}")
        if(name IN_LIST ARG_APART)
            continue()
        endif()
        add_test(NAME ${name} COMMAND ${ARG_LAUNCHER} $<TARGET_FILE:${program}> ${source})
        if(ARG_LAUNCHER) # Two xvfb-runs may pick the same display.
            set_tests_properties(${name} PROPERTIES RESOURCE_LOCK display)
        endif()
    endforeach()
    if(ARG_BENCHMARKS)
        set_tests_properties(${ARG_BENCHMARKS} PROPERTIES LABELS full)
    endif()
endfunction()

headroom_tests(core_tests FOLDERS base trace doctor experiment audio table data hub tasks forecast setup runs analysis predict map jobs cli
    LIBRARIES $<LINK_ONLY:headroom_engine> Qt6::Network) # Without LibTorch's headers, which have another fmt.
add_test(NAME cli/fifty_kills COMMAND core_tests cli/requeue_test.cpp)
set_tests_properties(cli/fifty_kills PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
add_test(NAME runs/largest_runs COMMAND core_tests runs/run_size_test.cpp)
set_tests_properties(runs/largest_runs PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
add_test(NAME forecast/many_setups COMMAND core_tests forecast/accuracy_test.cpp)
set_tests_properties(forecast/many_setups PROPERTIES LABELS full ENVIRONMENT HEADROOM_SETUPS=0,100)
add_test(NAME runs/many_ranks COMMAND core_tests runs/ranks_test.cpp)
add_test(NAME runs/encoders_on_ranks COMMAND core_tests runs/encoders_test.cpp twoRanksTakeTheStepsOfOne)
set_tests_properties(runs/many_ranks runs/encoders_on_ranks PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
headroom_tests(engine_tests FOLDERS cuda device ops train toys BENCHMARKS metering LIBRARIES headroom_engine Qt6::Network
    APART cuda/launches cuda/gpu_kernels device/kernel_compiler)
# Without its cache, the loader finds no CUDA toolkit that the system may have.
add_test(NAME device/kernel_compiler COMMAND "${CMAKE_COMMAND}" -E env --unset=LD_LIBRARY_PATH
    /lib64/ld-linux-x86-64.so.2 --inhibit-cache $<TARGET_FILE:engine_tests> device/kernel_compiler_test.cpp)
add_test(NAME train/many_failures COMMAND engine_tests train/recovery_test.cpp)
set_tests_properties(train/many_failures PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
add_test(NAME train/many_streams COMMAND engine_tests train/streaming_test.cpp)
set_tests_properties(train/many_streams PROPERTIES LABELS full ENVIRONMENT "HEADROOM_SETUPS=0,300;QTEST_FUNCTION_TIMEOUT=3600000")
# It goes by the machine's free memory, which another test would change.
set_tests_properties(train/squeeze PROPERTIES RUN_SERIAL ON)
# Torch's headers use `slots` as a name.
target_compile_definitions(engine_tests PRIVATE QT_NO_KEYWORDS)

if(HEADROOM_WINDOW)
    find_program(XVFB_RUN xvfb-run)
    set(display "${CMAKE_COMMAND}" -E env QT_QPA_PLATFORM=offscreen)
    if(XVFB_RUN)
        set(display "${CMAKE_COMMAND}" -E env QT_QPA_PLATFORM=xcb "${XVFB_RUN}" -a -s "-screen 0 1366x768x24")
    endif()
    headroom_tests(window_tests FOLDERS ui LIBRARIES headroom_ui LAUNCHER ${display} APART ui/cuda ui/main_job)
    add_test(NAME ui/main_job COMMAND ${display} $<TARGET_FILE:window_tests> ui/main_job_test.cpp)
    set_tests_properties(ui/main_job PROPERTIES LABELS full ENVIRONMENT QTEST_FUNCTION_TIMEOUT=3600000)
    headroom_tests(benchmarks BENCHMARKS doctor data map timeline table runs window LIBRARIES headroom_ui LAUNCHER ${display})
    set_tests_properties(bench/map PROPERTIES ENVIRONMENT QTEST_FUNCTION_TIMEOUT=3600000)
    target_sources(benchmarks PRIVATE bench/manual_pictures.cpp)
    foreach(program window_tests benchmarks)
        target_sources(${program} PRIVATE support/window_main.cpp ../resources/resources.qrc)
        set_target_properties(${program} PROPERTIES AUTORCC ON)
    endforeach()
    add_dependencies(window_tests headroom)
    add_test(NAME ui/long_soak COMMAND ${display} $<TARGET_FILE:window_tests> ui/soak_test.cpp)
    set_tests_properties(ui/long_soak PROPERTIES LABELS full ENVIRONMENT "HEADROOM_FULL=1;QTEST_FUNCTION_TIMEOUT=3600000")
    if(XVFB_RUN)
        string(REPLACE 1366x768 2880x1800 sharp_display "${display}")
        add_test(NAME ui/tour_at_200_percent COMMAND ${sharp_display} $<TARGET_FILE:window_tests> ui/tour_test.cpp)
        set_tests_properties(ui/tour_at_200_percent PROPERTIES LABELS full ENVIRONMENT QT_SCALE_FACTOR=2)
    endif()
endif()

if(HEADROOM_PYTHON)
    # A plain script on long clips can take a machine down, so Python runs under a 12 GiB cap.
    set(capped prlimit --data=12884901888 "${CMAKE_COMMAND}" -E env "HEADROOM_CLI=$<TARGET_FILE:headroom-cli>"
        "HEADROOM_PYTHON=${HEADROOM_PYTHON}" "HEADROOM_TORCH=${HEADROOM_TORCH}" "HEADROOM_SIMULATOR=${simulator}"
        --unset=PYTHONDONTWRITEBYTECODE
        "PYTHONPYCACHEPREFIX=${PROJECT_BINARY_DIR}/bytecode")
    set(pytest ${capped} "${HEADROOM_PYTHON}" -m pytest -q -rsP -p no:cacheprovider)
    foreach(name transformers encoders scores checkpoints doctor launchers emodb learning cases scaling)
        add_test(NAME peer/${name} COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_${name}.py")
    endforeach()
    add_test(NAME peer/tasks COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_tasks.py"
        "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_tags_and_phones.py") # In one process, as Transformers is slow to import.
    foreach(name timelines onnx)
        foreach(test peer/${name} peer/long_${name})
            add_test(NAME ${test} COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_${name}.py")
        endforeach()
        set_tests_properties(peer/${name} PROPERTIES LABELS python COST 100)
        set_tests_properties(peer/long_${name} PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
    endforeach()
    add_test(NAME watch/hook COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/watch/test_hook.py")
    add_test(NAME watch/cases COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/watch/test_cases.py")
    add_test(NAME watch/all COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/watch")
    add_test(NAME bench/watch COMMAND ${capped} "${HEADROOM_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/bench/watch_bench.py")
    set_tests_properties(watch/hook watch/cases PROPERTIES LABELS python COST 100)
    set_tests_properties(watch/all bench/watch PROPERTIES LABELS full ENVIRONMENT HEADROOM_FULL=1)
    add_test(NAME bench/speed COMMAND ${capped} "${HEADROOM_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/bench/speed_bench.py")
    add_test(NAME peer/all_digits COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_transformers.py" -k digits)
    add_test(NAME peer/published COMMAND ${pytest} "${CMAKE_CURRENT_SOURCE_DIR}/peer/test_encoders.py" -k published)
    add_test(NAME bench/whisper COMMAND ${capped} "${HEADROOM_PYTHON}" "${CMAKE_CURRENT_SOURCE_DIR}/bench/whisper_bench.py")
    set_tests_properties(peer/published bench/whisper PROPERTIES LABELS full)
    set_tests_properties(peer/all_digits peer/published PROPERTIES ENVIRONMENT HEADROOM_FULL=1)
    add_test(NAME gpu_check/cpu_mode COMMAND ${capped} "${PROJECT_SOURCE_DIR}/build/gpu-check/packaging/gpu-check"
        --device cpu --small --report "${PROJECT_BINARY_DIR}/gpu-check.json")
    add_test(NAME gpu_check/cpu_full_size COMMAND ${capped} "${PROJECT_SOURCE_DIR}/build/gpu-check/packaging/gpu-check"
        --device cpu --report "${PROJECT_BINARY_DIR}/memory-check.json"
        --only tasks forecast forecast_time long_clips rung_times streaming streaming_time transformers_memory)
    set_tests_properties(peer/transformers peer/encoders peer/scores peer/tasks peer/checkpoints peer/doctor peer/launchers gpu_check/cpu_mode
        PROPERTIES LABELS python COST 100) # The longest start first.
    set_tests_properties(peer/emodb peer/learning peer/cases peer/scaling peer/all_digits bench/speed gpu_check/cpu_full_size
        PROPERTIES LABELS full)
endif()

include(cuda/Tests.cmake)
include(sources/Tests.cmake)
include(launcher/Tests.cmake)
