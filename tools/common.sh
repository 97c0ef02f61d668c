# Shared by the scripts beside it. What they fetch is kept in build/tools, and fetched only once.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/build/tools

if [ ! -x "$tools/uv/bin/uv" ]; then
  "${PYTHON:-python3}" -m venv "$tools/uv"
  "$tools/uv/bin/python" -m pip install --quiet uv
fi
uv() { "$tools/uv/bin/uv" --quiet "$@"; }

# fetch NAME PACKAGE...: packages of conda-forge, in $tools/NAME. A changed list is fetched anew.
fetch() {
  local prefix=$tools/$1
  shift
  [ "$(cat "$prefix/.fetched" 2>/dev/null)" = "$*" ] && return
  need micromamba
  rm -rf "$prefix"
  micromamba create --quiet --yes --prefix "$prefix" --override-channels --channel conda-forge "$@"
  echo "$*" >"$prefix/.fetched"
}

need() {
  command -v "$1" >/dev/null || { echo "$0 needs $1: see docs/contributing.md." >&2; exit 1; }
}

# The tests start many interpreters, which must import the wheel, and not compile each import again.
unset PYTHONPATH PYTHONDONTWRITEBYTECODE
