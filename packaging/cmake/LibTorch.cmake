# An imported target of our own: Torch's CMake package asks for nvcc, which nothing here needs.
set(HEADROOM_TORCH "$ENV{HEADROOM_TORCH}" CACHE PATH "The folder that holds LibTorch's include/ and lib/")
if(NOT EXISTS "${HEADROOM_TORCH}/lib/libtorch_cpu.so")
    message(FATAL_ERROR "No LibTorch in '${HEADROOM_TORCH}'. Run packaging/build, which finds or installs one, "
                        "or pass -DHEADROOM_TORCH=<folder with include/ and lib/>.")
endif()

set(version_header "${HEADROOM_TORCH}/include/torch/headeronly/version.h")
set(version_parts "")
if(EXISTS "${version_header}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${version_header}")
    file(STRINGS "${version_header}" version_parts REGEX "^#define TORCH_VERSION_(MAJOR|MINOR|PATCH) ")
    list(TRANSFORM version_parts REPLACE ".* " "")
endif()
list(JOIN version_parts "." HEADROOM_TORCH_VERSION)
if(HEADROOM_TORCH_VERSION VERSION_LESS 2.10)
    message(FATAL_ERROR "The LibTorch in '${HEADROOM_TORCH}' is older than 2.10. Name a newer one in HEADROOM_TORCH.")
endif()
message(STATUS "LibTorch ${HEADROOM_TORCH_VERSION}: ${HEADROOM_TORCH}")

add_library(dependency::torch INTERFACE IMPORTED)
target_include_directories(dependency::torch INTERFACE "${HEADROOM_TORCH}/include")
target_link_libraries(dependency::torch INTERFACE
    "${HEADROOM_TORCH}/lib/libtorch_cpu.so" "${HEADROOM_TORCH}/lib/libc10.so")
if(EXISTS "${HEADROOM_TORCH}/lib/libtorch_cuda.so")
    # No symbol of torch_cuda is used by name: it registers its kernels as it loads. Without --no-as-needed the
    # linker drops it, and the GPU is never seen.
    target_link_libraries(dependency::torch INTERFACE
        "-Wl,--push-state,--no-as-needed,${HEADROOM_TORCH}/lib/libtorch_cuda.so,--pop-state")
endif()
