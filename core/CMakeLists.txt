# Each target may use only those above it. packaging/lint holds the includes to the same order.
headroom_library(base STATIC)
target_link_libraries(headroom_base PUBLIC dependency::fmt dependency::json Threads::Threads
    PRIVATE dependency::utf8proc dependency::xxhash)
target_compile_definitions(headroom_base PUBLIC HEADROOM_VERSION="${PROJECT_VERSION}")

headroom_library(trace STATIC)
target_link_libraries(headroom_trace PUBLIC headroom_base)

headroom_library(doctor STATIC)
target_link_libraries(headroom_doctor PUBLIC headroom_trace)

headroom_library(experiment STATIC)
target_link_libraries(headroom_experiment PUBLIC headroom_base PRIVATE dependency::toml)

headroom_library(audio STATIC)
target_link_libraries(headroom_audio PUBLIC headroom_base PRIVATE dependency::sndfile dependency::soxr dependency::kissfft)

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

foreach(resource demo/experiment.toml demo/config.json export/head.py)
    set(resource_file "${PROJECT_SOURCE_DIR}/resources/${resource}")
    string(MAKE_C_IDENTIFIER "${resource}" variable)
    file(READ "${resource_file}" ${variable})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${resource_file}")
endforeach()
configure_file(run/built_in.h.in generated/run/built_in.h @ONLY)
headroom_library(run STATIC)
target_include_directories(headroom_run PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_link_libraries(headroom_run PUBLIC headroom_forecast headroom_doctor PRIVATE ${CMAKE_DL_LIBS})

headroom_library(study STATIC)
target_link_libraries(headroom_study PUBLIC headroom_run)

# From here down the code uses LibTorch. It forms one library, which the programs load on demand.
add_library(headroom_engine SHARED)
foreach(folder device link model train)
    headroom_library(${folder} OBJECT)
    target_link_libraries(headroom_${folder} PUBLIC headroom_run dependency::torch)
    target_link_libraries(headroom_engine PRIVATE headroom_${folder})
endforeach()
target_link_libraries(headroom_device PUBLIC dependency::cuda_headers ${CMAKE_DL_LIBS})
target_link_libraries(headroom_link PUBLIC dependency::c10d)
target_compile_options(headroom_model PRIVATE -fopenmp-simd)
target_link_libraries(headroom_engine PUBLIC headroom_run dependency::torch)
set_target_properties(headroom_engine PROPERTIES OUTPUT_NAME headroom-engine)
