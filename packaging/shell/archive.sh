# Makes an archive that runs wherever it is unpacked. Sourced after setup.sh.
# shellcheck shell=bash disable=SC2154 # setup.sh sets root.

version_of() { sed -n 's/^CMAKE_PROJECT_VERSION:STATIC=//p' "$root/build/$1/CMakeCache.txt"; }

elf_files() { find "$1/bin" "$1/lib" -type f \( -name 'headroom*' -o -name '*.so*' \); }

# begin_archive PRESET STAGE: installs that build there, with the demo's clips, since espeak-ng may be out of reach.
begin_archive() {
    rm -rf "$2"
    cmake --install "$root/build/$1" --prefix "$2" --component programs --strip >/dev/null
    "$root/build/$1/bin/headroom-cli" demo "$2/demo" --prepare >/dev/null
    mkdir -p "$2/share/headroom/demo" "$2/share/doc/headroom/licences"
    find "$2/demo" -name '*.wav' -exec mv -t "$2/share/headroom/demo" {} +
    rm -r "$2/demo"
    cp -rL /usr/share/common-licenses "$2/share/doc/headroom/licences"
}

# bundle_libraries STAGE COPY_LICENCE [LEFT_OUT]: brings in the libraries that its files need, from the system or from
# library_path, except glibc's, LibTorch's and those that match LEFT_OUT.
bundle_libraries() {
    local file library own=$1/lib/headroom libraries
    local left_out="^lib(c|m|mvec|dl|rt|pthread|resolv|util|torch.*|c10.*|${3:-c})\\.so"
    libraries=$(elf_files "$1" | xargs -d '\n' env "LD_LIBRARY_PATH=${library_path:-}" ldd |
        LEFT_OUT=$left_out awk '$2 == "=>" && $1 !~ ENVIRON["LEFT_OUT"] { sub(/.* => /, ""); sub(/ \(0x.*/, ""); print }' | sort -u)
    while read -r library; do
        [[ -f $library ]] || fail "a library that the files in $1 need is missing. ldd shows which."
        install "$library" "$own"
        "$2" "$library" "$1/share/doc/headroom/licences"
    done <<<"$libraries"
    while read -r file; do
        patchelf --set-rpath "\$ORIGIN/$(realpath --relative-to="$(dirname "$file")" "$own")" "$file"
    done < <(elf_files "$1")
}

finish_archive() {
    tar --create --use-compress-program='xz -T0 -3' --owner=0 --group=0 --file "$1.tar.xz" -C "$(dirname "$1")" "$(basename "$1")"
    rm -r "$1"
    echo "$1.tar.xz"
}
