"""The pickles of 0.1.0 and 0.2.0 name the module of each class. These have since moved."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# By old module, each name and where it is now. The old module must not exist any more.
OLD_NAMES: dict[str, dict[str, str]] = {
    "bagwood.analysis.panel": {"Panel": "format.old_names.Fields"},
    "bagwood.data.targets": {"Outputs": "format.old_names.Fields"},
    "bagwood.engine.judging": {"Tally": "format.old_names.Fields"},
    "bagwood.engine.posteriors": {"Posteriors": "engine.oob_leaves.OobLeaves"},
    "bagwood.estimators.learners": {"Learners": "format.old_names.Fields"},
    "bagwood.estimators.training": {"Training": "format.old_names.Fields"},
}


class Fields:
    """Receives the fields of a class that is gone. The `__setstate__` of its holder reads them."""


class _Importer:
    """Makes each old module when a pickle asks for it."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in OLD_NAMES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, place in OLD_NAMES[module.__name__].items():
            home, _, new_name = place.rpartition(".")
            setattr(module, name, getattr(import_module(f"bagwood.{home}"), new_name))


def install() -> None:
    sys.meta_path.append(_Importer())
