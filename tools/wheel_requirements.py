"""Adds nanobind-backend to the requirements of released wheels, and to no other build's.

It is the part of nanobind that differs between Pythons, which lets one wheel serve them all. A
build for one Python has that part compiled in.
"""

import os
from typing import Any

# Windows wheels list it too, under a marker that is false there: a lock file reads just one wheel.
BACKEND = "nanobind-backend>=1.0; sys_platform != 'win32'"


def dynamic_metadata(settings: Any, project: Any) -> dict[str, list[str]]:
    return {"dependencies": [BACKEND] if os.environ.get("BAGWOOD_RELEASE") else []}
