#!/usr/bin/env bash
# Runs tests on Windows' Python under Wine, with the wheels in dist/. Arguments go to pytest.
# Needs micromamba, and Debian's wine and wine64.
set -euo pipefail
cd "$(dirname "$0")/../.."
home="$PWD/.nox/windows"
python="$home/python"

# Python 3.12 calls a function that Wine 8 lacks.
[ -f "$python/python.exe" ] ||
    micromamba create --yes --quiet --prefix "$python" --platform win-64 -c conda-forge python=3.11 pip
.venv/bin/uv pip install --quiet --target "$python/Lib/site-packages" --only-binary :all: \
    --python-platform x86_64-pc-windows-msvc --python-version 3.11 --constraint constraints.txt \
    --find-links dist "envcore[pusht-slim,baselines-norm,carla]>=1" pip pytest pytest-xdist hypothesis

export WINEPREFIX="$home/prefix" WINEDEBUG=-all WINEPATH="Z:$python;Z:$python/Library/bin"
# NumPy needs Microsoft's C runtime; the commands' .exe launchers find only Wine's own.
export WINEDLLOVERRIDES="ucrtbase=n,b;mscoree=;mshtml="
unset ENVCORE_PUSHT_DEMOS  # the slim install cannot read a store
export NUMBA_CACHE_DIR="Z:$home/kernels"
# Wine's Python cannot start on a terminal's or a file's descriptors.
windows() { wine "$@" </dev/null 2>&1 | cat; }

[ -d "$WINEPREFIX" ] || windows winecfg -v win10
# Windows' own pip, so that the commands are .exe files.
windows "$python/python.exe" -m pip --isolated install --quiet --no-index --no-deps --force-reinstall \
    --no-warn-script-location dist/envcore{,_pusht,_baselines_norm,_carla}-*.whl

[ $# -gt 0 ] || set -- --numprocesses 2 tests/core libraries/evaluation plugins/baselines_norm plugins/carla \
    plugins/pusht/tests/test_pusht_{recordings,kit,batch,options,wrappers}.py
windows "$python/python.exe" -m pytest --quiet -m "not posix" "$@"
