"""The commands and their flags. Each hands over to `run` in the module of its name.

`grouped_flags` spreads `roles` and `options` into flags such as --target: see `options.py`.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import bagwood

from ..tables.options import ReadOptions, Roles
from .kinds import KINDS
from .options import grouped_flags

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Ensemble(StrEnum):
    RANDOM_FOREST = "random-forest"
    EXTRA_TREES = "extra-trees"
    BAGGING = "bagging"
    ADABOOST = "adaboost"
    AUTO = "auto"


ModelName = StrEnum("ModelName", {name: name for name in (*map(str, Ensemble), *KINDS)})  # type: ignore[misc]

_FILES = "A CSV, TSV, Parquet or xlsx file; several, or a folder of them; or - for standard input."
Files = Annotated[list[str], Argument(metavar="FILE", help=_FILES)]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A saved model.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Also write a report.")]
Shown = Annotated[
    list[str] | None,
    Option(metavar="COLUMN", help="Show a column beside the report's rows. Repeatable."),
]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that is not an earlier output of this command.")
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on a Dask cluster, such as tcp://host:8786.")
]
MetricName = Annotated[
    str | None,
    Option(metavar="NAME", help="Judge by this scorer of scikit-learn's, such as roc_auc or f1."),
]
MissCost = Annotated[
    float | None,
    Option(
        metavar="N",
        help="Of two classes: find the threshold at which a miss is worth N false alarms.",
    ),
]
Seed = Annotated[int, Option(metavar="N", min=0, max=2**32 - 1, help="Seeds the models.")]


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"bagwood {bagwood.__version__}")
        raise typer.Exit


@app.callback()
def program(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Random forests, Bagging and AdaBoost for tables as you saved them.

    \b
    To begin:
      bagwood compare
      bagwood train data.csv --output model.bagwood
      bagwood predict model.bagwood new.csv

    train also fits survival, isolation and causal forests: see its --model.
    """


@app.command()
@grouped_flags(without=("weight", "event", "treatment", "treated", "propensity"))
def compare(
    files: Annotated[list[str] | None, Argument(metavar="[FILE]", help=_FILES)] = None,
    *,
    model: Annotated[
        list[Ensemble] | None,
        Option(help="Compare just these with a single tree. Repeatable."),
    ] = None,
    folds: Annotated[
        int | None, Option(metavar="N", min=2, help="10 by default, or 5 with --time.")
    ] = None,
    repeats: Annotated[
        int | None, Option(metavar="N", min=1, max=1000, help="Rounds of folds. 3 by default.")
    ] = None,
    metric: MetricName = None,
    seed: Seed = 0,
    report: Report = None,
    as_json: Json = False,
    force: Force = False,
    roles: Roles,
    options: ReadOptions,
) -> None:
    """Find out which kind of model suits a table.

    A tree, Bagging, a random forest, extra trees, AdaBoost and AutoForest are cross-validated on
    the same folds. With no file, it runs a built-in example.
    """
    from .compare import run

    run(
        files or [],
        roles,
        options,
        model or [],
        folds,
        repeats,
        seed,
        report,
        as_json,
        force,
        metric,
    )


@app.command()
@grouped_flags()
def train(
    files: Files,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="MODEL.bagwood", help="Where to save the model.")
    ],
    model: Annotated[ModelName, Option(help="The kind of model.")] = ModelName[
        Ensemble.RANDOM_FOREST
    ],
    trees: Annotated[
        str | None,
        Option(metavar="N|auto", help="100 (400 if causal); 'auto' grows while more pay."),
    ] = None,
    tune: Annotated[
        bool, Option("--tune", help="Choose max_features and min_samples_leaf out of bag.")
    ] = False,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any estimator parameter. Repeatable."),
    ] = None,
    seed: Seed = 0,
    test: Annotated[
        list[str] | None, Option(metavar="FILE", help="Also score the model on this file.")
    ] = None,
    metric: MetricName = None,
    miss_cost: MissCost = None,
    report: Report = None,
    keep: Shown = None,
    as_json: Json = False,
    force: Force = False,
    scheduler: Scheduler = None,
    roles: Roles,
    options: ReadOptions,
) -> None:
    """Fit a model, estimate how good it is, and save it.

    \b
    bagwood train data.csv --target churn -o churn.bagwood --report churn.html

    The target, the task and the way that the file is written are detected unless flags give them.
    With --model survival the target is a time, and --event says whether the event was seen then.
    With --model isolation there is no target, and the model finds odd rows.
    With --model causal the target is an outcome, and the model finds the effect of --treatment.
    """
    from .model_spec import ModelSpec
    from .train import TrainFlags, run

    spec = ModelSpec(model.value, trees, tune, settings or [], seed)
    flags = TrainFlags(
        files,
        test or [],
        spec.settle_task(roles),
        options,
        spec,
        output,
        report,
        as_json,
        keep or [],
        force,
        metric,
        miss_cost,
    )
    if scheduler is None:
        run(flags)
    else:
        from .cluster import train_on_cluster

        train_on_cluster(scheduler, flags)


@app.command()
@grouped_flags()
def evaluate(
    model: ModelFile,
    files: Files,
    *,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="The truth, if not named as in training."),
    ] = None,
    event: Annotated[
        str | None, Option(metavar="COLUMN", help="Likewise a survival forest's events.")
    ] = None,
    metric: MetricName = None,
    miss_cost: MissCost = None,
    report: Report = None,
    keep: Shown = None,
    as_json: Json = False,
    force: Force = False,
    options: ReadOptions,
) -> None:
    """Score a saved model on rows whose answers are known.

    \b
    bagwood evaluate churn.bagwood last_month.csv --report check.html

    The score stands beside that of a baseline, which gives every row the same answer. An isolation
    forest needs no answers: it counts the outliers.
    """
    from .evaluate import run

    given = {"target": target, "event": event}
    labels = {role: name for role, name in given.items() if name}
    run(model, files, labels, options, report, keep or [], as_json, force, metric, miss_cost)


@app.command()
@grouped_flags()
def predict(
    model: ModelFile,
    files: Files,
    *,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="FILE",
            help="A .csv, .tsv, .parquet or .xlsx file. By default, CSV on standard output.",
        ),
    ] = None,
    probabilities: Annotated[
        bool, Option("--probabilities", help="Add each class's probability.")
    ] = False,
    interval: Annotated[
        float | None,
        Option(
            metavar="COVERAGE",
            help="Add a range, or a set of classes, that holds the truth this often, such as 0.9.",
        ),
    ] = None,
    keep: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy a column to the output. Repeatable.")
    ] = None,
    explain: Annotated[
        int | None, Option(metavar="N", min=1, help="Add each row's N strongest reasons.")
    ] = None,
    threshold: Annotated[
        float | None,
        Option(metavar="P", help="The probability for the positive class, or an outlier's score."),
    ] = None,
    positive: Annotated[
        str | None,
        Option(metavar="LABEL", help="The class for --threshold and --explain. Else the second."),
    ] = None,
    at: Annotated[
        list[float] | None,
        Option(metavar="TIME", help="Add the chance of no event by this time. Repeatable."),
    ] = None,
    force: Force = False,
    scheduler: Scheduler = None,
    options: ReadOptions,
) -> None:
    """Predict each row of a file, in order.

    \b
    bagwood predict churn.bagwood new.csv --keep id --probabilities -o out.xlsx

    Columns are matched by name. The way that the file is written is detected unless flags give it.
    """
    from .kinds.kind import PredictFlags
    from .predict import run

    flags = PredictFlags(keep or [], explain or 0, probabilities, interval, threshold, positive, at)
    if scheduler is None:
        run(model, files, options, flags, output, force)
    else:
        from .cluster import predict_on_cluster

        predict_on_cluster(scheduler, model, files, options, flags, output, force)


@app.command()
@grouped_flags()
def impute(
    files: Files,
    *,
    output: Annotated[
        Path, Option("--output", "-o", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file.")
    ],
    trees: Annotated[int, Option(metavar="N", min=1, help="For each column.")] = 100,
    seed: Seed = 0,
    report: Report = None,
    as_json: Json = False,
    force: Force = False,
    target: Annotated[
        str | None,
        Option("--target", "-t", metavar="COLUMN", help="Fill no other from it. Else the last."),
    ] = None,
    no_target: Annotated[bool, Option("--no-target", help="Fill from every column.")] = False,
    drop: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Copy a column as it is. Repeatable.")
    ] = None,
    use: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Use one that looks like an identifier.")
    ] = None,
    category: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Take a column's values as categories.")
    ] = None,
    weight: Annotated[
        str | None, Option(metavar="COLUMN", help="How much each row counts.")
    ] = None,
    options: ReadOptions,
) -> None:
    """Fill the gaps of a table, each from the rest of its row.

    \b
    bagwood impute survey.csv -o filled.csv --report gaps.html
    """
    from .impute import run

    roles = Roles(target=target, drop=drop, use=use, category=category, weight=weight)
    run(files, roles, options, trees, seed, output, report, as_json, no_target, force)


@app.command("inspect")
def inspect_model(model: ModelFile, as_json: Json = False) -> None:
    """Show what a saved model needs and how good it is."""
    from .inspect import run

    run(model, as_json)
