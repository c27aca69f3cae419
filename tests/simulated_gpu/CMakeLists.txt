# The simulated GPU: a library to preload, the operators that it loads into LibTorch, and the script that starts a
# program on it. docs/simulated-gpu.md describes it.
set(folder "${PROJECT_BINARY_DIR}/simulated-gpu")

file(GLOB sources CONFIGURE_DEPENDS cuda/*.cpp)
add_library(simulated-gpu SHARED ${sources})
target_include_directories(simulated-gpu PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_include_directories(simulated-gpu SYSTEM PRIVATE $<TARGET_PROPERTY:dependency::nccl,INTERFACE_INCLUDE_DIRECTORIES>
    "${HEADROOM_TORCH}/include") # For its 16-bit types, which are headers alone.
target_compile_definitions(simulated-gpu PRIVATE SIMULATOR_FOLDER="${folder}"
    SIMULATOR_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}" SIMULATOR_COMPILER="${CMAKE_CXX_COMPILER}")
# Its dlsym() must end in a jump, in every preset.
target_compile_options(simulated-gpu PRIVATE -O2)
target_link_libraries(simulated-gpu PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

file(GLOB sources CONFIGURE_DEPENDS operators/*.cpp)
add_library(simulated-operators MODULE ${sources})
target_compile_options(simulated-operators PRIVATE -O1)
target_link_libraries(simulated-operators PRIVATE simulated-gpu dependency::torch)

set_target_properties(simulated-gpu simulated-operators PROPERTIES LIBRARY_OUTPUT_DIRECTORY "${folder}")
configure_file(run "${folder}/run" COPYONLY)
foreach(name libcuda.so.1 libnvidia-ml.so.1)
    file(CREATE_LINK libsimulated-gpu.so "${folder}/${name}" SYMBOLIC)
endforeach()
