"""`bagwood train`."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from ..estimators.base import annotate
from .assessment import Assessment, assess, baseline
from .dataset import Dataset, load_dataset
from .model_spec import ModelSpec
from .options import ReadOptions, Roles
from .reading.paths import expand
from .summary import describe, show
from .terminal import Notes, show_json
from .writing import check_not_a_table, check_outputs


def run(
    files: Sequence[str],
    roles: Roles,
    options: ReadOptions,
    spec: ModelSpec,
    output: Path,
    report: Path | None,
    as_json: bool,
    fit: Callable[[Any, Any, Any], Any] = lambda model, X, y: model.fit(X, y),
) -> None:
    paths, note = expand(files), Notes()
    check_outputs(paths, {"--output": output, "--report": report})
    check_not_a_table("--output", output, ".bagwood")
    check_not_a_table("--report", report, ".html")
    data = load_dataset(paths, roles, options, note)
    model = spec.build(data.classify)
    start = time.perf_counter()
    model = fit(model.set_params(verbose=1), data.X, data.y).set_params(verbose=0)
    seconds = time.perf_counter() - start

    assessment = assess(model, data, in_full=report is not None)
    annotate(model, training=training_facts(data, assessment), reading=data.reading)
    model.save(output)
    note(f"Saved the model to {output}.")
    summary = describe(model) | {"seconds": seconds}
    if report is not None:
        from .report.pages import write_training_report

        write_training_report(report, summary, data, assessment, note.said[:-1])
        note(f"Wrote the report to {report}.")
    (show_json if as_json else show)(summary)


def training_facts(data: Dataset, assessment: Assessment) -> dict[str, Any]:
    """What the model file remembers of its training, for `inspect`."""
    baseline_score, answer = baseline(data)
    return {
        "target": data.y.name,
        "rows": len(data.y),
        "unlabelled_rows": data.unlabelled,
        "left_out": data.left_out,
        "metric": "accuracy" if data.classify else "r2",
        "oob_score": assessment.score if assessment.out_of_bag else None,
        "cv_score": None if assessment.out_of_bag else assessment.score,
        "baseline_score": baseline_score,
        "baseline_answer": answer,
        "importance": [asdict(column) for column in assessment.importance],
    }
