"""What the commands do differently for each kind of model: a `ModelKind`, in a file of its own."""

from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, cast

from ..options import as_flag

if TYPE_CHECKING:
    from .kind import ModelKind

# Each is a value of `train --model`, the name of a task, and a module here. All else is "plain".
KINDS = ("survival", "isolation", "causal")


def find_kind(name: str) -> "ModelKind":
    """The `KIND` of that module, which is imported only now so that `--help` is quick."""
    module = import_module(f".{name if name in KINDS else 'plain'}", __name__)
    return cast("ModelKind", module.KIND)


def check_flags(kind: "ModelKind", values: Mapping[str, object]) -> None:
    """Refuse a flag that was given, if it is only for other kinds."""
    for name, value in values.items():
        if value is None or value is False or name in kind.flags:
            continue
        if takers := [x.title for x in map(find_kind, ("plain", *KINDS)) if name in x.flags]:
            hint = kind.hints.get(name, f"It is for {' or '.join(takers)}.")
            raise ValueError(f"{as_flag(name)} does not go with {kind.title}. {hint}")
