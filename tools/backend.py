"""The build backend: scikit-build-core's, which is told to fetch a compiler where there is none."""

import os
import shutil
import sys

from scikit_build_core.build import *  # noqa: F403

# MSVC cannot build the kernel. pyproject.toml says what BAGWOOD_ZIG changes.
if "CXX" not in os.environ and (
    sys.platform == "win32" or not any(map(shutil.which, ["c++", "g++", "clang++"]))
):
    os.environ.setdefault("BAGWOOD_ZIG", "1")
