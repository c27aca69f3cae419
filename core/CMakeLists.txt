# Each target may use only those above it. packaging/lint holds the includes to the same order.
headroom_library(base STATIC)
target_link_libraries(headroom_base PUBLIC dependency::fmt dependency::json Threads::Threads
    PRIVATE dependency::iconv dependency::uchardet dependency::utf8proc dependency::xxhash)
target_compile_definitions(headroom_base PUBLIC HEADROOM_VERSION="${PROJECT_VERSION}")

headroom_library(trace STATIC)
target_link_libraries(headroom_trace PUBLIC headroom_base)

headroom_library(doctor STATIC)
target_link_libraries(headroom_doctor PUBLIC headroom_trace)

headroom_library(experiment STATIC)
target_link_libraries(headroom_experiment PUBLIC headroom_base PRIVATE dependency::toml)

headroom_library(audio STATIC)
target_link_libraries(headroom_audio PUBLIC headroom_base PRIVATE dependency::sndfile dependency::soxr dependency::kissfft
    ${CMAKE_DL_LIBS})

# Loaded for the first compressed file. It holds the one copy of what a process knows of such files.
if(HEADROOM_FFMPEG)
    headroom_library(ffmpeg MODULE)
    target_link_libraries(headroom_ffmpeg PRIVATE headroom_audio dependency::avformat dependency::avcodec dependency::avutil
        dependency::soxr)
    headroom_private_library(ffmpeg)
endif()

headroom_library(table STATIC)
target_link_libraries(headroom_table PUBLIC headroom_audio)

headroom_library(data STATIC)
target_link_libraries(headroom_data PUBLIC headroom_experiment headroom_table)

headroom_library(hub STATIC)
target_link_libraries(headroom_hub PUBLIC headroom_base)
if(HEADROOM_DOWNLOADS)
    target_compile_definitions(headroom_hub PRIVATE HEADROOM_DOWNLOADS)
    target_link_libraries(headroom_hub PRIVATE CURL::libcurl OpenSSL::Crypto)
endif()

headroom_library(plan STATIC)
target_link_libraries(headroom_plan PUBLIC headroom_data headroom_hub)

headroom_library(forecast STATIC)
target_link_libraries(headroom_forecast PUBLIC headroom_plan PRIVATE ${CMAKE_DL_LIBS})

headroom_library(setup STATIC)
target_link_libraries(headroom_setup PUBLIC headroom_forecast PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(headroom_setup PRIVATE HEADROOM_TORCH_VERSION="${HEADROOM_TORCH_VERSION}")
if(HEADROOM_DOWNLOADS)
    target_compile_definitions(headroom_setup PRIVATE HEADROOM_DOWNLOADS)
    target_link_libraries(headroom_setup PRIVATE dependency::zip)
endif()

foreach(resource demo/experiment.toml demo/config.json export/head.py)
    set(resource_file "${PROJECT_SOURCE_DIR}/resources/${resource}")
    string(MAKE_C_IDENTIFIER "${resource}" variable)
    file(READ "${resource_file}" ${variable})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${resource_file}")
endforeach()
configure_file(run/built_in.h.in generated/run/built_in.h @ONLY)
headroom_library(run STATIC)
target_include_directories(headroom_run PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(headroom_run PUBLIC headroom_setup headroom_doctor PRIVATE ${CMAKE_DL_LIBS})

headroom_library(study STATIC)
target_link_libraries(headroom_study PUBLIC headroom_run)

# From here down the code uses LibTorch. It forms one library, which the programs load on demand.
add_library(headroom_engine SHARED)
foreach(folder device link model train)
    headroom_library(${folder} OBJECT)
    target_link_libraries(headroom_${folder} PUBLIC headroom_run dependency::torch)
    target_link_libraries(headroom_engine PRIVATE headroom_${folder})
endforeach()
target_link_libraries(headroom_device PUBLIC ${CMAKE_DL_LIBS})
target_link_libraries(headroom_link PUBLIC dependency::c10d)
target_compile_options(headroom_model PRIVATE -fopenmp-simd)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O0.*-fsanitize")
    # Unoptimised kernels make the tests take hours. Optimised and sanitized, they draw false warnings from GCC.
    target_compile_options(headroom_model PRIVATE -O2 -Wno-maybe-uninitialized)
endif()
target_link_libraries(headroom_engine PUBLIC headroom_run dependency::torch)

# The engine names no CUDA library, so it serves every build of LibTorch. What must name one is in these modules.
function(headroom_cuda_module name dependency)
    if(TARGET ${dependency})
        add_library(headroom_${name} MODULE cuda/${name}.cpp)
        target_include_directories(headroom_${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
        target_link_libraries(headroom_${name} PRIVATE ${dependency} dependency::torch)
        add_dependencies(headroom_engine headroom_${name})
        headroom_private_library(${name})
    endif()
endfunction()
headroom_private_library(engine)
if(HEADROOM_FFMPEG) # So every program that is built has it.
    add_dependencies(headroom_engine headroom_ffmpeg)
endif()
headroom_cuda_module(allocator dependency::cuda_headers)
headroom_cuda_module(nccl dependency::nccl)
