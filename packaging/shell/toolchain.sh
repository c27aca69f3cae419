# Builds for glibc 2.28, with conda-forge's compilers and libraries. Sourced after setup.sh.
# shellcheck shell=bash disable=SC2154 # setup.sh sets root and cache.

toolchain=$cache/cluster-toolchain
oldest_glibc=2.28
# Qt needs the toolchain's own libstdc++, which is newer than its compiler's.
toolchain_options=("CMAKE_CXX_COMPILER=$toolchain/bin/x86_64-conda-linux-gnu-g++" "CMAKE_PREFIX_PATH=$toolchain"
    "CMAKE_EXE_LINKER_FLAGS=-L$toolchain/lib")

find_toolchain() {
    local packages
    mapfile -t packages < <(grep -v '^#' "$root/packaging/cluster-packages.txt")
    if [[ $(cat "$toolchain/stamp" 2>/dev/null) != "${packages[*]}" ]]; then
        command -v micromamba >/dev/null || fail "this package is built with conda-forge's compilers. Install micromamba."
        say "Installing conda-forge's compilers and Qt in $toolchain"
        rm -rf "$toolchain" "$root/build/cluster"
        # Left alone, the solver takes any library that this machine's own glibc can run.
        CONDA_OVERRIDE_GLIBC=$oldest_glibc micromamba create --quiet --yes --prefix "$toolchain" --override-channels \
            --channel conda-forge "${packages[@]}" >&2
        echo "${packages[*]}" >"$toolchain/stamp"
    fi
    copy_header_libraries "$toolchain/include"
}

# conda-forge has no QCustomPlot, and Debian's binary needs a newer glibc. So Debian's source is built into the toolchain.
find_qcustomplot() {
    [[ ! -f $toolchain/lib/cmake/QCustomPlotQt6/QCustomPlotQt6Config.cmake ]] || return 0
    say "Building QCustomPlot"
    local work=$toolchain/qcustomplot
    # With lists of its own, apt needs no root and changes nothing on this machine.
    local apt=(apt-get -qq -o "Dir::Etc::SourceList=$work/sources.list" -o Dir::Etc::SourceParts=-
        -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work" -o "APT::Sandbox::User=$(id -un)")
    rm -rf "$work"
    mkdir -p "$work/lists/partial"
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) main' 'Label: Debian' | sort -u >"$work/sources.list"
    [[ -s $work/sources.list ]] || fail "apt knows no Debian mirror to take QCustomPlot's source from. Run: sudo apt-get update"
    (cd "$work" && "${apt[@]}" update && "${apt[@]}" source qcustomplot) >/dev/null
    cmake -S "$work"/qcustomplot-*/ -B "$work/build" -G Ninja --log-level=WARNING "${toolchain_options[@]/#/-D}" \
        -DCMAKE_CXX_FLAGS='-O2 -DNDEBUG -w' -DCMAKE_FIND_USE_CMAKE_SYSTEM_PATH=OFF -DUSE_QT_VERSION=6 \
        "-DCMAKE_INSTALL_PREFIX=$toolchain" -DCMAKE_INSTALL_LIBDIR=lib >/dev/null
    cmake --build "$work/build" --target install >&2
    rm -r "$work"
}

# build_cluster TARGET...
build_cluster() {
    find_toolchain
    find_qcustomplot
    configure cluster "${toolchain_options[@]}"
    cmake --build "$root/build/cluster" --parallel "$(build_jobs)" --target "$@" >&2
}
