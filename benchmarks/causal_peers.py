"""R's grf and econml on one study, on one thread. Their answers are kept on disk."""

import hashlib
import shutil
import subprocess
import tempfile
import time
from dataclasses import asdict, dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from .causal_designs import Study

GRF = """
a <- commandArgs(TRUE); rows <- as.matrix(read.csv(a[1], header = FALSE))
new <- as.matrix(read.csv(a[2], header = FALSE)); invisible(loadNamespace("grf"))
seconds <- system.time(forest <- grf::causal_forest(
  rows[, -(1:2)], rows[, 1], rows[, 2], num.threads = 1, seed = 1))[["user.self"]]
found <- predict(forest, new, estimate.variance = TRUE, num.threads = 1)
average <- suppressWarnings(grf::average_treatment_effect(forest))
cat(seconds, average, found$predictions, sqrt(found$variance.estimates))
"""


@dataclass(frozen=True)
class Answer:
    seconds: float  # of the processor, to fit
    average: float
    std_error: float
    effects: Any  # of the new rows
    lower: Any  # the ends of their 95% intervals
    upper: Any


def grf(study: Study) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        script, train, new = (Path(folder, name) for name in ("fit.R", "train.csv", "new.csv"))
        script.write_text(GRF)
        np.savetxt(train, np.column_stack([study.y, study.treatment, study.X]), delimiter=",")
        np.savetxt(new, study.new, delimiter=",")
        numbers = np.array(subprocess.check_output(["Rscript", script, train, new]).split(), float)
    effects, errors = numbers[3:].reshape(2, -1)
    return Answer(*numbers[:3], effects, effects - 1.96 * errors, effects + 1.96 * errors)


def econml(study: Study) -> Answer:
    from econml.dml import CausalForestDML

    discrete = len(np.unique(study.treatment)) == 2
    model = CausalForestDML(discrete_treatment=discrete, n_jobs=1, random_state=0)
    start = time.process_time()
    model.fit(study.y, study.treatment, X=study.X)
    seconds = time.process_time() - start
    average = model.ate_inference(study.X)
    rows = model.effect(study.new), *model.effect_interval(study.new)
    return Answer(seconds, float(average.mean_point), float(average.stderr_mean), *rows)


def installed() -> list[str]:
    has_grf = ["Rscript", "-e", "library(grf)"]
    found = shutil.which("Rscript") and subprocess.run(has_grf, capture_output=True).returncode == 0
    return ["grf"] * bool(found) + ["econml"] * bool(find_spec("econml"))


def answer(peer: str, study: Study, cache: Path) -> Answer:
    """Return the peer's answer, which is worked out only if the cache lacks it."""
    digest = hashlib.sha256(study.y.tobytes() + study.new.tobytes()).hexdigest()
    path = cache / f"{peer}-{digest[:16]}.npz"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        np.savez(path, **asdict({"grf": grf, "econml": econml}[peer](study)))
    with np.load(path) as saved:
        return Answer(**{name: values[()] for name, values in saved.items()})
