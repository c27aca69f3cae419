# Gathers the cluster build and its libraries in a folder that runs wherever it lies. Sourced after toolchain.sh.
# shellcheck shell=bash disable=SC2154 # The other scripts set root, toolchain and oldest_glibc.

version_of() { sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$root/build/$1/CMakeCache.txt"; }

elf_files() { find "$1"/{bin,lib,libexec} -type f \( -name 'headroom*' -o -name '*.so*' \); }

# copy_debian_licences STAGE PACKAGE...
copy_debian_licences() {
    local package
    for package in "${@:2}"; do
        cp "/usr/share/doc/$package/copyright" "$1/share/doc/headroom/licences/$package"
    done
}

# stage_programs STAGE: installs them there, with the demo's clips, since espeak-ng may be out of reach.
stage_programs() {
    local files
    rm -rf "$1"
    cmake --install "$root/build/cluster" --prefix "$1" --component programs --strip >/dev/null
    "$root/build/cluster/bin/headroom-cli" demo "$1/demo" --prepare >/dev/null
    mkdir -p "$1/share/headroom/demo" "$1/share/doc/headroom/licences"
    find "$1/demo" -name '*.wav' -exec mv -t "$1/share/headroom/demo" {} +
    rm -r "$1/demo"
    cp -rL /usr/share/common-licenses "$1/share/doc/headroom/licences"
    mapfile -t files < <(elf_files "$1" | grep -v '/bin/headroom$')
    bring_libraries "$1" "$1/lib/headroom" "${files[@]}"
}

# stage_window STAGE: what only the window needs lies apart, in lib/headroom/window.
stage_window() {
    local plugin files=("$1/bin/headroom") own=$1/lib/headroom/window
    for plugin in platforms/libq{xcb,offscreen}.so iconengines/libqsvgicon.so imageformats/libqsvg.so \
        platforminputcontexts/lib{compose,ibus}platforminputcontextplugin.so; do
        install -D "$toolchain/lib/qt6/plugins/$plugin" "$own/plugins/$plugin"
        files+=("$own/plugins/$plugin")
    done
    printf '[Paths]\nPlugins = ../lib/headroom/window/plugins\n' >"$1/bin/qt.conf"
    install -D -m 644 -t "$own/fonts" "$root/packaging/desktop/fonts.conf" \
        /usr/share/fonts/truetype/dejavu/DejaVuSans{,-Bold,Mono}.ttf
    copy_debian_licences "$1" fonts-dejavu-core libqcustomplot-dev
    bring_libraries "$1" "$own" "${files[@]}"
}

# bring_libraries STAGE FOLDER FILE...: copies to FOLDER what the files need and the stage lacks, and points all at it.
# glibc and LibTorch are left out.
bring_libraries() {
    local file library libraries search files=("${@:3}") shared=$1/lib/headroom
    local left_out='^lib(c|m|mvec|dl|rt|pthread|resolv|util|torch.*|c10.*)\.so'
    libraries=$(LD_LIBRARY_PATH=$shared:$toolchain/lib ldd "${files[@]}" | LEFT_OUT=$left_out \
        awk '$2 == "=>" && $1 !~ ENVIRON["LEFT_OUT"] && !seen[$1]++ { sub(/ \(0x.*/, ""); print }')
    while read -r library _ file; do
        [[ ! -e $shared/$library ]] || continue
        [[ $file == "$toolchain"/* ]] || fail "the toolchain has no $library. Add its package to cluster-packages.txt."
        install -D -t "$2" "$file"
        files+=("$2/$library")
    done <<<"$libraries"
    for file in "${files[@]}"; do
        search=$(realpath --relative-to="$(dirname "$file")" "$2" "$shared" | uniq | sed "s|^|\$ORIGIN/|" | paste -sd:)
        # Unlike a RUNPATH, it comes before the LD_LIBRARY_PATH of a user's conda environment or cluster modules.
        patchelf --force-rpath --set-rpath "$search" "$file"
    done
    python3 "$root/packaging/shell/relocate.py" "$toolchain" "$1/share/doc/headroom/licences" "${files[@]}"
}

require_oldest_glibc() {
    local newest
    newest=$(elf_files "$1" | xargs -d '\n' objdump -T | grep -oP '\bGLIBC_\K[0-9.]+' | sort -V | tail -1)
    [[ $(printf '%s\n' "$newest" "$oldest_glibc" | sort -V | tail -1) == "$oldest_glibc" ]] ||
        fail "$1 needs glibc $newest, and may need only $oldest_glibc."
}

# write_archive STAGE NAME [OPTION OF TAR]...: NAME.tar.xz, which unpacks to a folder NAME.
write_archive() {
    tar --create --use-compress-program='xz -T0 -3' --owner=0 --group=0 --file "$2.tar.xz" -C "$1" \
        --transform "s|^\.|$(basename "$2")|" "${@:3}" .
    echo "$2.tar.xz"
}

# write_portable STAGE FILE: app/launcher_main.cpp, followed by a zip of the stage.
write_portable() {
    local name work=$2.partial
    rm -rf "$work"
    mkdir -p "$work"
    # Two builds of one version must not share a folder in a user's cache.
    name=$(version_of cluster)-$(cd "$1" && find . -type f -print0 | sort -z | xargs -0 sha256sum | sha256sum | cut -c1-12)
    cp -al "$1" "$work/$name"
    copy_debian_licences "$work/$name" lib{acl1,archive,bz2,c6,lzma,zstd}-dev nettle-dev zlib1g-dev
    g++ -std=c++20 -O2 -static -s "$root/app/launcher_main.cpp" -o "$work/file.zip" -larchive -lacl -lbz2 -llzma -lnettle -lz -lzstd
    (cd "$work" && zip -qrDX stage.zip "$name" && cat stage.zip >>file.zip && zip -qA file.zip)
    install "$work/file.zip" "$2"
    rm -r "$work"
    echo "$2"
}
