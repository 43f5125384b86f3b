# Sourced by the scripts that install programs for the tests. tests/fakes/peers.py reads the same folder.
cache="${XDG_CACHE_HOME:-$HOME/.cache}/astrabox-tests"

# install_apart NAME PACKAGE...: an environment of their own, so that their dependencies never meet AstraBox's.
install_apart() {
    local home="$cache/$1"
    shift
    # The stamp is written last, so an interrupted installation starts over.
    if [[ -x "$home/bin/python" && -f "$home/installed" && "$(<"$home/installed")" == "$*" ]]; then
        return
    fi
    echo "Installing $* into $home"
    "${PYTHON:-python3}" -m venv --clear --without-pip "$home"
    "$(dirname "${BASH_SOURCE[0]}")/uv" pip install --python "$home" "$@"
    echo "$*" >"$home/installed"
}
