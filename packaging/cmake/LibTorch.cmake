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

# Naming a GPU's tensors by kind and block needs CUDA's headers, though no nvcc. Beside a torch wheel, Triton has them.
if(EXISTS "${HEADROOM_TORCH}/lib/libc10_cuda.so")
    find_path(cuda_headers crt/host_defines.h NO_CACHE NO_DEFAULT_PATH PATHS
        "${HEADROOM_TORCH}/../triton/backends/nvidia/include" "$ENV{CUDA_HOME}/include" /usr/local/cuda/include)
    if(cuda_headers)
        include(CheckCXXSourceCompiles)
        block()
            set(CMAKE_REQUIRED_FLAGS "-isystem \"${cuda_headers}\" -isystem \"${HEADROOM_TORCH}/include\"")
            set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
            string(MD5 place "${cuda_headers} ${HEADROOM_TORCH} ${HEADROOM_TORCH_VERSION}")
            check_cxx_source_compiles("#include <c10/cuda/CUDACachingAllocator.h>" cuda_headers_${place})
            set(cuda_headers_compile ${cuda_headers_${place}} PARENT_SCOPE)
        endblock()
    endif()
    if(cuda_headers_compile)
        add_library(dependency::cuda_headers INTERFACE IMPORTED)
        target_include_directories(dependency::cuda_headers INTERFACE "${cuda_headers}")
        target_link_libraries(dependency::cuda_headers INTERFACE "${HEADROOM_TORCH}/lib/libc10_cuda.so")
    else()
        message(WARNING "No usable CUDA headers were found, so memory on a GPU will be shown as unattributed. "
                        "Install Triton beside torch, or set CUDA_HOME.")
    endif()
endif()

add_library(dependency::c10d INTERFACE IMPORTED)
target_link_libraries(dependency::c10d INTERFACE dependency::gloo)
target_include_directories(dependency::c10d INTERFACE "${HEADROOM_TORCH}/include/torch/csrc/api/include")
target_compile_definitions(dependency::c10d INTERFACE USE_DISTRIBUTED USE_C10D_GLOO)
# NCCL's process group is in torch_cuda. Its header needs those of the NCCL and the CUDA libraries beside the wheel.
if(HEADROOM_NCCL AND cuda_headers_compile)
    file(GLOB nvidia_headers "${HEADROOM_TORCH}/../nvidia/*/include")
    find_path(nccl_headers nccl.h NO_CACHE NO_DEFAULT_PATH PATHS ${nvidia_headers})
    find_path(cccl_headers nv/target NO_CACHE NO_DEFAULT_PATH PATHS
        ${nvidia_headers} "$ENV{CUDA_HOME}/include" /usr/local/cuda/include)
    if(nccl_headers AND cccl_headers)
        add_library(dependency::nccl INTERFACE IMPORTED)
        # The wheel's own come first: Triton's are of an older CUDA, and only fill the gaps.
        target_include_directories(dependency::nccl INTERFACE ${nvidia_headers} "${cuda_headers}" "${cccl_headers}")
        target_link_libraries(dependency::nccl INTERFACE dependency::c10d "${HEADROOM_TORCH}/lib/libc10_cuda.so"
            "${HEADROOM_TORCH}/lib/libtorch_cuda.so")
        target_compile_definitions(dependency::nccl INTERFACE USE_C10D_NCCL)
    else()
        message(WARNING "The headers of NCCL or CCCL are not beside this LibTorch, so several GPUs will talk through "
                        "Gloo, slowly. Beside a torch wheel, pip install 'cuda-toolkit[cccl]' adds CCCL's.")
    endif()
endif()
