# Shared by the scripts beside it, which source it. It leaves them at the top of the checkout.
set -euo pipefail
caller=$PWD
cd "$(dirname "${BASH_SOURCE[0]}")/.."

build_packages=(ccache cmake g++ libamdhip64-dev libboost-graph-dev libcli11-dev libfmt-dev libmsgpack-cxx-dev
                ninja-build)

# need PACKAGE... installs the Debian packages that are missing.
need() {
    if ! command -v apt-get >/dev/null; then
        echo "No apt-get here, so these are taken to be installed: $*" >&2
        return
    fi
    local package missing=() sudo=()
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || sudo=(sudo)
    echo "Installing ${missing[*]}"
    # A source that is out of reach matters only if the install then fails.
    "${sudo[@]}" apt-get update -qq || true
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure OPTION... prepares ./build. Relative paths in the cache let any copy of the sources reuse objects.
configure() {
    export CCACHE_BASEDIR=$PWD
    [[ -e build/CMakeCache.txt ]] || set -- -G Ninja "$@"
    cmake -B build -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" --log-level=WARNING "$@"
}
