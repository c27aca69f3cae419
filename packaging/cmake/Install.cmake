# The programs find their files by the path from bin/, so the build tree has the layout of an installed one, and an
# installed one can be moved.
function(headroom_link_in_build source destination)
    cmake_path(GET destination PARENT_PATH folder)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${folder}")
    file(CREATE_LINK "${source}" "${PROJECT_BINARY_DIR}/${destination}" SYMBOLIC)
endfunction()

# headroom_shared(<file or folder of the source> <folder>)
function(headroom_shared source folder)
    cmake_path(GET source FILENAME name)
    headroom_link_in_build("${PROJECT_SOURCE_DIR}/${source}" ${folder}/${name})
    if(IS_DIRECTORY "${PROJECT_SOURCE_DIR}/${source}")
        install(DIRECTORY ${source} DESTINATION ${folder} PATTERN __pycache__ EXCLUDE)
    else()
        install(FILES ${source} DESTINATION ${folder})
    endif()
endfunction()

# headroom_reference(<man|bash> <file>) installs what `headroom-cli --reference` prints.
function(headroom_reference kind destination)
    install(CODE "
        set(reference \"\${CMAKE_INSTALL_PREFIX}/${destination}\")
        cmake_path(GET reference PARENT_PATH folder)
        file(MAKE_DIRECTORY \"\$ENV{DESTDIR}\${folder}\")
        execute_process(COMMAND \"$<TARGET_FILE:headroom-cli>\" --reference ${kind}
            OUTPUT_FILE \"\$ENV{DESTDIR}\${reference}\" COMMAND_ERROR_IS_FATAL ANY)
        list(APPEND CMAKE_INSTALL_MANIFEST_FILES \"\${reference}\")")
endfunction()

install(TARGETS headroom-cli RUNTIME DESTINATION bin)
headroom_shared(resources/examples share/headroom)
headroom_shared(resources/python share/headroom)
foreach(page README.md LICENSE docs)
    headroom_shared(${page} share/headroom/manual)
endforeach()
headroom_reference(man share/man/man1/headroom-cli.1)
headroom_reference(bash share/bash-completion/completions/headroom-cli)

# The LibTorch of this build. The link means nothing on another machine, so packages leave its component out.
headroom_link_in_build("${HEADROOM_TORCH}" lib/headroom/torch)
install(FILES "${PROJECT_BINARY_DIR}/lib/headroom/torch" DESTINATION lib/headroom COMPONENT torch_link)

if(HEADROOM_WINDOW)
    install(TARGETS headroom RUNTIME DESTINATION bin)
    install(FILES packaging/desktop/headroom.1 DESTINATION share/man/man1)
    install(FILES packaging/desktop/headroom.desktop DESTINATION share/applications)
    install(FILES packaging/desktop/org.headroom.Headroom.metainfo.xml DESTINATION share/metainfo)
    install(FILES resources/icons/headroom.svg DESTINATION share/icons/hicolor/scalable/apps)
endif()

# The terms of the code that headers bring into the programs.
install(FILES LICENSE DESTINATION share/doc/headroom RENAME copyright)
install(FILES docs/third-party.md DESTINATION share/doc/headroom)
foreach(package libboost1.81-dev libboost1.83-dev libcereal-dev libcli11-dev libeigen3-dev libfmt-dev libgloo-dev
        libhnswlib-dev libkissfft-dev libprotozero-dev libtomlplusplus-dev nlohmann-json3-dev)
    if(EXISTS /usr/share/doc/${package}/copyright)
        file(REAL_PATH /usr/share/doc/${package}/copyright terms)
        install(FILES "${terms}" DESTINATION share/doc/headroom/licences RENAME ${package})
    endif()
endforeach()
file(GLOB torch_terms "${HEADROOM_TORCH}-*.dist-info/licenses/LICENSE" "${HEADROOM_TORCH}-*.dist-info/LICENSE")
foreach(terms ${torch_terms})
    install(FILES "${terms}" DESTINATION share/doc/headroom/licences RENAME libtorch)
endforeach()

set(CPACK_GENERATOR DEB)
set(CPACK_INSTALL_CMAKE_PROJECTS "${PROJECT_BINARY_DIR};Headroom;programs;/")
set(CPACK_PACKAGE_NAME headroom)
set(CPACK_PACKAGE_CONTACT "The Headroom project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "workbench for fine-tuning speech encoders in little memory")
set(CPACK_PACKAGE_DESCRIPTION "Headroom shows what a training job needs before it starts, finds a plan that fits
the GPU with the same update, and names the cause when memory runs out.
It uses the LibTorch of a Python environment, or fetches one when asked to.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS "${HEADROOM_TORCH}/lib")
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, espeak-ng, fonts-dejavu-core, qt6-qpa-plugins")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "bash-completion, python3-pip")
include(CPack)
