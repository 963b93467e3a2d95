# Shared by the three checks beside it. Each needs ./build, and works in a folder outside the checkout.
source "$(dirname "${BASH_SOURCE[0]}")/../../scripts/common.sh"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -r test/install/app "$work/app"

# run_app BUILD_FOLDER CMAKE_OPTION... builds the user's project there and runs it.
run_app() {
    cmake -S "$work/app" -B "$1" -G Ninja --log-level=WARNING "${@:2}"
    cmake --build "$1" --target app --parallel "$(nproc)" -- --quiet
    "$1/app"
}

# use_prefix PREFIX runs the command and the user's project from an installation.
use_prefix() {
    "$1/bin/roller" run gemm --m 65 --n 33 --k 70
    run_app "$work/build" -DCMAKE_PREFIX_PATH="$1"
}
