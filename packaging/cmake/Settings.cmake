# Compiler settings that every target shares.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib")
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME programs)

add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wnon-virtual-dtor -Wno-missing-field-initializers)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
    # g++ 12 sees an impossible overlap in "literal" + std::string.
    add_compile_options(-Wno-restrict)
endif()
if(HEADROOM_WERROR)
    add_compile_options(-Werror)
endif()

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE_PROGRAM}")
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold HEADROOM_HAS_MOLD)
if(HEADROOM_HAS_MOLD)
    add_link_options(-fuse-ld=mold)
endif()

# headroom_private_library(<name>) puts the target headroom_<name> where the programs load it from, built or installed.
function(headroom_private_library name)
    set_target_properties(headroom_${name} PROPERTIES OUTPUT_NAME headroom-${name}
        LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/lib/headroom")
    install(TARGETS headroom_${name} LIBRARY DESTINATION lib/headroom)
endfunction()
