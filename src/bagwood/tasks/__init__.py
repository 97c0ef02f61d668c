"""What a model predicts. Each kind of target is one `Task`, in a file of its own."""

from .classification import Classification
from .metric import MeanLoss, Metric
from .regression import Regression
from .survival import Survival
from .task import Task
from .unsupervised import Embedding, Isolation, Unsupervised

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classification, Regression, Survival, Isolation, Embedding)
}

__all__ = [
    "TASKS",
    "Classification",
    "Embedding",
    "Isolation",
    "MeanLoss",
    "Metric",
    "Regression",
    "Survival",
    "Task",
    "Unsupervised",
]
