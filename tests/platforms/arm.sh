#!/usr/bin/env bash
# Runs Push-T's tests on 64-bit ARM under qemu, with the wheels in dist/. Arguments go to pytest.
# Needs Debian's qemu-user-static and mmdebstrap, and the rights to run mmdebstrap.
set -euo pipefail
cd "$(dirname "$0")/../.."
home="$PWD/.nox/arm"
root="$home/root"

mkdir -p "$home"
[ -f "$root/usr/bin/python3.11" ] ||
    apt-get indextargets --format '$(REPO_URI)' 'Codename: bookworm' | sed -n '1s/.*/deb & bookworm main/p' |
    mmdebstrap --quiet --variant=extract --architectures=arm64 --include=python3,libstdc++6 bookworm "$root" -
.venv/bin/uv pip install --quiet --target "$home/packages" --only-binary :all: \
    --python-platform aarch64-manylinux_2_36 --python-version 3.11 --constraint constraints.txt \
    --reinstall-package envcore --reinstall-package envcore-pusht --compile-bytecode \
    --find-links dist "envcore[pusht-slim]>=1" pytest hypothesis

# The kit starts sys.executable, so that is this script, and no system setting is needed.
cat >"$home/python" <<SCRIPT
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$home/packages"
exec qemu-aarch64-static -cpu neoverse-n1 -L "$root" -0 "$home/python" "$root/usr/bin/python3.11" "\$@"
SCRIPT
chmod +x "$home/python"

export NUMBA_CACHE_DIR="$home/kernels"
if [ $# -eq 0 ]; then
    set -- plugins/pusht/tests/test_pusht_recordings.py
    "$home/python" -m envcore check pusht/PushTImage-v0 --strict --timeout 1800
fi
"$home/python" -m pytest --quiet "$@"
