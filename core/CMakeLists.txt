# A folder named torch, and most of engine/, includes LibTorch's headers. All the rest forms headroom_core, which does not
# need LibTorch. A part is one translation unit in a release build. packaging/lint keeps the includes free of cycles.
add_library(headroom_core STATIC)
add_library(headroom_engine SHARED)

add_library(headroom_headers INTERFACE)
target_include_directories(headroom_headers INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}" "${CMAKE_CURRENT_BINARY_DIR}/generated")
target_compile_definitions(headroom_headers INTERFACE HEADROOM_VERSION="${PROJECT_VERSION}")
target_link_libraries(headroom_headers INTERFACE dependency::fmt dependency::json Threads::Threads ${CMAKE_DL_LIBS})
target_link_libraries(headroom_core PUBLIC headroom_headers)
target_link_libraries(headroom_engine PUBLIC headroom_core dependency::torch)
if(HEADROOM_WERROR) # Else a missing function shows only when a worker starts.
    target_link_options(headroom_engine PRIVATE LINKER:--no-undefined)
endif()

# headroom_part(<core|engine> <name> FOLDERS ... [USES ...]) compiles the folders' sources into that library.
function(headroom_part library name)
    cmake_parse_arguments(ARG "" "" "FOLDERS;USES" ${ARGN})
    list(TRANSFORM ARG_FOLDERS APPEND /*.cpp)
    file(GLOB sources CONFIGURE_DEPENDS ${ARG_FOLDERS})
    if(library STREQUAL core)
        list(FILTER sources EXCLUDE REGEX /torch/[^/]*$)
    endif()
    add_library(headroom_${name} OBJECT ${sources})
    target_link_libraries(headroom_${name} PRIVATE headroom_headers ${ARG_USES})
    target_sources(headroom_${library} PRIVATE $<TARGET_OBJECTS:headroom_${name}>)
    target_link_libraries(headroom_${library} PRIVATE ${ARG_USES})
endfunction()

# The slowest to compile come first.
headroom_part(engine ops FOLDERS ops/torch architectures/*/torch USES dependency::torch)
headroom_part(engine train FOLDERS engine engine/distributed engine/model engine/optim engine/train tasks/torch tasks/*/torch
    USES dependency::torch dependency::c10d)
headroom_part(engine cuda FOLDERS ops/torch/cuda USES dependency::torch)
headroom_part(engine comm FOLDERS engine/distributed/comm USES dependency::torch dependency::c10d)
headroom_part(engine device FOLDERS engine/device hardware/torch USES dependency::torch)
headroom_part(engine worker FOLDERS worker engine/distributed/group engine/distributed/rendezvous)
target_compile_options(headroom_ops PRIVATE -fopenmp-simd)
if(CMAKE_CXX_FLAGS_RELEASE MATCHES "-O0.*-fsanitize")
    # Unoptimised kernels make the tests take hours. Optimised and sanitized, they draw false warnings from GCC.
    target_compile_options(headroom_ops PRIVATE -O2 -Wno-maybe-uninitialized)
endif()

headroom_part(core data FOLDERS data data/clips)
headroom_part(core import FOLDERS data/import)
headroom_part(core formats FOLDERS data/annotations data/shards data/table)
headroom_part(core jobs FOLDERS jobs USES dependency::cereal dependency::pfr)
headroom_part(core analysis FOLDERS analysis USES dependency::math)
headroom_part(core predict FOLDERS predict)
headroom_part(core map FOLDERS map USES dependency::eigen dependency::hnswlib dependency::kissfft)
headroom_part(core runs FOLDERS runs memory/cache runs/oom USES dependency::protozero)
headroom_part(core planner FOLDERS memory/forecast memory/planner hardware)
headroom_part(core doctor FOLDERS memory/trace memory/doctor)
headroom_part(core scripts FOLDERS scripts)
headroom_part(core tasks FOLDERS tasks tasks/* registry batches)
headroom_part(core models FOLDERS models architectures/* ops ops/onnx onnx USES dependency::protozero)
headroom_part(core experiment FOLDERS experiment USES dependency::toml)
headroom_part(core audio FOLDERS audio USES dependency::sndfile dependency::soxr dependency::kissfft)
target_compile_options(headroom_audio PRIVATE -fopenmp-simd)
headroom_part(core base FOLDERS base USES dependency::iconv dependency::uchardet dependency::utf8proc dependency::xxhash)
if(HEADROOM_ARCHIVES)
    headroom_part(core containers FOLDERS containers containers/libraries
        USES dependency::archive dependency::expat dependency::yaml dependency::zlib)
else()
    headroom_part(core containers FOLDERS containers containers/absent)
endif()
headroom_part(core hub FOLDERS hub USES ${download_dependencies})
headroom_part(core setup FOLDERS setup USES ${download_dependencies})
target_compile_definitions(headroom_setup PRIVATE HEADROOM_TORCH_VERSION="${HEADROOM_TORCH_VERSION}")
if(HEADROOM_DOWNLOADS)
    target_compile_definitions(headroom_hub PRIVATE HEADROOM_DOWNLOADS)
    target_compile_definitions(headroom_setup PRIVATE HEADROOM_DOWNLOADS)
endif()

foreach(resource demo/experiment.toml demo/config.json export/head.py)
    set(resource_file "${PROJECT_SOURCE_DIR}/resources/${resource}")
    string(MAKE_C_IDENTIFIER "${resource}" variable)
    file(READ "${resource_file}" ${variable})
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${resource_file}")
endforeach()
configure_file(setup/built_in.h.in generated/setup/built_in.h @ONLY)

# The GPU's kernels are compiled at run time. <text/NAME_cu.h> has the text of NAME.cu, as text::NAME_cu.
file(GLOB_RECURSE kernel_files CONFIGURE_DEPENDS *.cu)
foreach(kernel_file ${kernel_files} ops/mask_hash.h ops/torch/cuda/arguments.h engine/optim/adamw_arguments.h)
    cmake_path(GET kernel_file FILENAME name)
    string(MAKE_C_IDENTIFIER "${name}" name)
    file(READ "${kernel_file}" text)
    string(REPLACE "#pragma once" "" text "${text}")
    file(CONFIGURE OUTPUT generated/text/${name}.h @ONLY
        CONTENT "#pragma once\nnamespace headroom::text { constexpr const char* @name@ = R\"cuda(@text@)cuda\"; }\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${kernel_file}")
endforeach()

# headroom_module(<name> <sources> <library>...) makes a library that is loaded when it is first needed.
function(headroom_module name pattern)
    file(GLOB sources CONFIGURE_DEPENDS ${pattern})
    add_library(headroom_${name} MODULE ${sources})
    target_link_libraries(headroom_${name} PRIVATE ${ARGN})
    add_dependencies(headroom_engine headroom_${name}) # So every program that is built has it.
    headroom_private_library(${name})
endfunction()

headroom_private_library(engine)
if(HEADROOM_FFMPEG) # It holds the one copy of what a process knows of compressed files.
    headroom_module(ffmpeg audio/ffmpeg/*.cpp headroom_core dependency::avformat dependency::avcodec dependency::avutil
        dependency::soxr)
endif()
if(TARGET dependency::arrow)
    headroom_module(arrow containers/arrow/*.cpp headroom_core dependency::arrow)
    set_target_properties(headroom_arrow PROPERTIES INSTALL_RPATH "$ORIGIN")
endif()
# The engine names no CUDA library, so it serves every build of LibTorch. What must name one is in these modules.
if(TARGET dependency::cuda_headers)
    headroom_module(allocator engine/cuda/allocator.cpp headroom_headers dependency::cuda_headers dependency::torch)
endif()
if(TARGET dependency::nccl)
    headroom_module(nccl engine/cuda/nccl.cpp headroom_headers dependency::nccl dependency::torch)
endif()
