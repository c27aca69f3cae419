# Finds or installs what the build needs. Sourced by the scripts in packaging/.
# All output goes to standard error, so that a program's own output stays clean.
# shellcheck shell=bash

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
cache=${HEADROOM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/headroom}
pinned_torch=2.11.0
pinned_arrow=27.0.0

say() { printf '== %s\n' "$*" >&2; }

fail() {
    printf 'error: %s\n' "$*" >&2
    exit 1
}

# install_packages LIST: installs those of packaging/LIST that are missing.
install_packages() {
    local package missing=() as_root=() release=12
    if ! command -v apt-get >/dev/null; then
        say "No apt here. Taking it that the equivalents of packaging/$1 are installed."
        return
    fi
    ! grep -qs '^13' /etc/debian_version || release=13
    local installed
    # shellcheck disable=SC2016 # dpkg-query expands these.
    installed=$(dpkg-query -W -f '${db:Status-Status} ${Package}\n')
    while read -r package; do
        grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
    done < <(awk -v "release=$release" '/^[^#]/ && (NF == 1 || $2 == release) { print $1 }' "$root/packaging/$1")
    ((${#missing[@]})) || return 0
    say "Installing with apt: ${missing[*]}"
    if ((EUID != 0)); then
        command -v sudo >/dev/null || fail "sudo is missing. As root, run: apt-get install ${missing[*]}"
        as_root=(sudo)
    fi
    "${as_root[@]}" apt-get update -qq >&2
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# copy_header_libraries FOLDER: those that are headers alone, for a build that does not see this machine's packages.
copy_header_libraries() {
    mkdir -p "$1/boost"
    cp -a /usr/include/{CLI,cereal,eigen3,gloo,hnswlib,kissfft,nlohmann,protozero,toml++} "$1"
    cp -a /usr/include/boost/{math,pfr} "$1/boost"
}

# Prints the folder of the torch that python3 has, if it is 2.10 or later.
users_torch() {
    python3 - <<'PYTHON' 2>/dev/null
import importlib.metadata, importlib.util, os, sys
version = tuple(int(part) for part in importlib.metadata.version("torch").split(".")[:2])
folder = os.path.dirname(importlib.util.find_spec("torch").origin)
if version < (2, 10) or not os.path.exists(folder + "/lib/libtorch_cpu.so"):
    sys.exit(1)
print(folder)
PYTHON
}

# Prints the folder of the pinned torch wheel, which it installs first if need be.
cached_torch() {
    local target=$cache/torch-$pinned_torch
    if [[ ! -d $target ]]; then
        say "Installing LibTorch $pinned_torch with its CUDA libraries (a 3 GB download, 5 GB on disk) in $target"
        rm -rf "$target.partial"
        mkdir -p "$cache/tmp"
        TMPDIR=$cache/tmp python3 -m pip install --quiet --no-cache-dir --no-compile --target "$target.partial" \
            "torch==$pinned_torch" 'cuda-toolkit[cccl]' >&2 ||
            fail "pip could not install torch $pinned_torch. Set HEADROOM_TORCH to a LibTorch."
        mv "$target.partial" "$target"
    fi
    echo "$target/torch"
}

# Sets HEADROOM_TORCH: to itself if given, else to the user's torch, else to the pinned wheel.
find_torch() {
    if [[ -z ${HEADROOM_TORCH:-} ]]; then
        HEADROOM_TORCH=$(users_torch || cached_torch)
    fi
    export HEADROOM_TORCH
}

# Sets HEADROOM_ARROW, unless it is given, to the pinned pyarrow wheel. It stays empty if that cannot be installed.
find_arrow() {
    local target=$cache/arrow-$pinned_arrow
    [[ ! -v HEADROOM_ARROW ]] || return 0
    HEADROOM_ARROW=$target/pyarrow
    [[ ! -d $target ]] || return 0
    say "Installing Apache Arrow $pinned_arrow (200 MB on disk) in $target"
    rm -rf "$target.partial"
    if python3 -m pip install --quiet --no-cache-dir --no-compile --no-deps --only-binary :all: --target "$target.partial" \
        "pyarrow==$pinned_arrow" >&2; then
        mv "$target.partial" "$target"
    else
        say "pip could not install pyarrow $pinned_arrow, so this build will read no Parquet."
        HEADROOM_ARROW=
    fi
}

is_pinned_compiler() { [[ $("${CXX:-c++}" -dumpversion) == 12 ]]; }

is_pinned_torch() { [[ $HEADROOM_TORCH == "$cache/torch-$pinned_torch/torch" && $(uname -m) == x86_64 ]]; }

# Sets `tools` to a Python environment with the linters and Transformers, beside the torch that the build uses.
find_tools() {
    local requirements=$root/tests/requirements.txt torch=$HEADROOM_TORCH stamp
    tools=$cache/tools
    [[ -f $torch/__init__.py ]] || torch=$(cached_torch) # A bare LibTorch has no Python side.
    stamp="$(python3 -V) $torch $(cat "$requirements")"
    if [[ $(cat "$tools/stamp" 2>/dev/null) != "$stamp" ]]; then
        say "Installing in $tools: $(grep -v '^#' "$requirements" | xargs)"
        python3 -m venv "$tools"
        dirname "$torch" >"$("$tools/bin/python" -c 'import site; print(site.getsitepackages()[0])')/headroom-torch.pth"
        "$tools/bin/pip" install --quiet -r "$requirements" >&2
        echo "$stamp" >"$tools/stamp"
    fi
}

# Sets `nvrtcs` to a folder with the kernel compilers of LibTorch's builds for CUDA 12, which alone serve GPUs before Turing.
find_nvrtcs() {
    local build target
    nvrtcs=$cache/nvrtc
    for build in cu126==12.6.85 cu128==12.8.93; do
        target=$nvrtcs/${build%==*}
        if [[ ! -d $target ]]; then
            say "Installing NVRTC ${build#*==} in $target"
            rm -rf "$target.partial"
            python3 -m pip install --quiet --no-cache-dir --target "$target.partial" "nvidia-cuda-nvrtc-cu12==${build#*==}" >&2
            mv "$target.partial" "$target"
        fi
    done
}

# Sets `sshd` to an OpenSSH server for the tests, or to nothing. Debian's is only unpacked, since installing it would open
# this machine's port 22.
# shellcheck disable=SC2034 # packaging/test reads it.
find_sshd() {
    local target
    if ! command -v apt-get >/dev/null; then
        sshd=$(PATH=$PATH:/usr/sbin command -v sshd || true)
        return
    fi
    target=$cache/sshd-$(cut -d. -f1 /etc/debian_version | tr / -)
    sshd=$target/usr/sbin/sshd
    [[ ! -d $target ]] || return 0
    say "Unpacking OpenSSH's server in $target"
    rm -rf "$target.partial"
    mkdir -p "$target.partial"
    (cd "$target.partial" && apt-get download -qq -o "APT::Sandbox::User=$(id -un)" openssh-server >&2 && dpkg-deb -x ./*.deb .) ||
        fail "openssh-server could not be downloaded. Run apt-get update as root, and try again."
    mv "$target.partial" "$target"
}

# A compiler takes up to 3 GiB, so memory limits the jobs as well as cores do.
build_jobs() {
    awk -v cores="$(nproc)" '/MemAvailable/ { jobs = int($2 / 3145728); print (jobs < 1 ? 1 : jobs < cores ? jobs : cores) }' /proc/meminfo
}

# configure PRESET [OPTION]...: runs CMake, unless the build folder already has these settings.
configure() {
    local preset=$1 option cached=$root/build/$1/CMakeCache.txt
    shift
    find_arrow
    local options=("HEADROOM_TORCH=$HEADROOM_TORCH" "HEADROOM_ARROW=$HEADROOM_ARROW" "$@")
    for option in "${options[@]}"; do
        if [[ ! -f $root/build/$preset/build.ninja ]] || ! sed 's/:[A-Z]*=/=/' "$cached" | grep -xF "$option" >/dev/null; then
            say "Configuring build/$preset"
            cmake -S "$root" --preset "$preset" --log-level=WARNING "${options[@]/#/-D}" >/dev/null
            return
        fi
    done
}
