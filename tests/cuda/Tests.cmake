# The tests that run on the simulated GPU. Without it, the first three are skipped, and say why.

# cuda_test(<name> [FULL] [ENVIRONMENT ...] COMMAND ...) adds the test cuda/<name>.
function(cuda_test name)
    cmake_parse_arguments(ARG "FULL" "" "ENVIRONMENT;COMMAND" ${ARGN})
    add_test(NAME cuda/${name} COMMAND ${ARG_COMMAND})
    set(labels simulated)
    if(ARG_FULL)
        list(APPEND labels full)
        list(APPEND ARG_ENVIRONMENT HEADROOM_FULL=1 QTEST_FUNCTION_TIMEOUT=3600000)
    endif()
    list(APPEND ARG_ENVIRONMENT "HEADROOM_SIMULATOR=${simulator}")
    set_tests_properties(cuda/${name} PROPERTIES LABELS "${labels}" ENVIRONMENT "${ARG_ENVIRONMENT}")
endfunction()

set(launches $<TARGET_FILE:engine_tests> cuda/launches_test.cpp)
cuda_test(launches ENVIRONMENT "HEADROOM_NVRTCS=${HEADROOM_NVRTCS}" COMMAND ${simulator} ${launches})
set(kernels $<TARGET_FILE:engine_tests> cuda/gpu_kernels_test.cpp)
cuda_test(kernels COMMAND ${simulator} ${kernels})
if(HEADROOM_WINDOW)
    cuda_test(window COMMAND ${display} ${simulator} $<TARGET_FILE:window_tests> ui/cuda_test.cpp)
    set_tests_properties(cuda/window PROPERTIES RESOURCE_LOCK display)
endif()
if(NOT simulator)
    return()
endif()

# The checks of the fast paths at start-up fit in this, and a model of full size does not.
set(sizes_only --values-up-to 256)
cuda_test(kernels_reversed COMMAND ${simulator} --reverse-threads ${kernels})
cuda_test(launches_t4 COMMAND ${simulator} --gpu t4 ${launches} aStepAsksNoMoreThanOnRecord)
cuda_test(launches_full_size_h100 FULL ENVIRONMENT "HEADROOM_NVRTCS=${HEADROOM_NVRTCS}"
    COMMAND ${simulator} ${sizes_only} ${launches})
cuda_test(launches_full_size_t4 FULL COMMAND ${simulator} --gpu t4 ${sizes_only} ${launches} aStepAsksNoMoreThanOnRecord)
if(HEADROOM_WINDOW)
    cuda_test(main_job FULL COMMAND ${display} ${simulator} $<TARGET_FILE:window_tests> ui/main_job_test.cpp)
endif()
if(NOT HEADROOM_PYTHON)
    return()
endif()

set(here "${CMAKE_CURRENT_SOURCE_DIR}")
set(python_tests "${HEADROOM_PYTHON}" -m pytest -q -rsP -p no:cacheprovider)
cuda_test(simulator COMMAND ${capped} ${simulator} ${python_tests} "${here}/simulated_gpu")
cuda_test(faults COMMAND ${capped} ${python_tests} "${here}/cuda")
cuda_test(many_faults FULL COMMAND ${capped} ${python_tests} "${here}/cuda/test_faults.py")
set(narrow [[{"conv_dim": [32, 32, 32, 32, 32, 32, 32], "hidden_size": 64, "num_attention_heads": 4, "intermediate_size": 128}]])
cuda_test(benchmark_runs COMMAND ${capped} ${simulator} "${HEADROOM_PYTHON}" "${here}/bench/speed_bench.py"
    --device cuda:0 --config "${narrow}" --only fine_tune --without default --batches 1 --rounds 1)
cuda_test(host_time FULL COMMAND ${capped} ${simulator} ${sizes_only} "${HEADROOM_PYTHON}" "${here}/bench/speed_bench.py"
    --device cuda:0 --only fine_tune --without default --batches 64)

# gpu_check_test(<name> [FULL] ON <the simulator's options> WITH <the check's options>)
function(gpu_check_test name)
    cmake_parse_arguments(ARG "" "" "ON;WITH" ${ARGN})
    cuda_test(check_${name} ${ARG_UNPARSED_ARGUMENTS} COMMAND ${capped} ${simulator} ${ARG_ON} "${HEADROOM_PYTHON}"
        "${here}/gpu_check/main.py" --build "${PROJECT_BINARY_DIR}" --report "${PROJECT_BINARY_DIR}/check-${name}.json"
        ${ARG_WITH})
endfunction()

set(of_values outputs gradients rungs tasks ranks recovery)
foreach(gpu h100 t4)
    gpu_check_test(${gpu} ON --gpu ${gpu} WITH --small)
    set_tests_properties(cuda/check_${gpu} PROPERTIES COST 100)
    gpu_check_test(long_clips_${gpu} ON --gpu ${gpu} ${sizes_only} WITH --only transformers_memory ten_minutes)
    gpu_check_test(full_size_${gpu} FULL ON --gpu ${gpu} ${sizes_only} WITH --without ${of_values})
endforeach()
gpu_check_test(billions FULL ON --gpu rtx3060 ${sizes_only} WITH --only billions)
gpu_check_test(rtx3060 FULL ON --gpu rtx3060 --reverse-threads WITH --small)
gpu_check_test(two_gpus FULL ON --count 2 WITH --small --only ranks)
gpu_check_test(full_size_values FULL ON --count 2 WITH --only outputs tasks ranks recovery)
