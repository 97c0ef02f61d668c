"""What a model predicts. Each kind of target is one `Task`, in a file of its own."""

from .classification import BrierSkill as BrierSkill
from .classification import Classification
from .effect import Effect
from .metric import MeanLoss as MeanLoss
from .metric import Metric as Metric
from .regression import Regression
from .survival import Survival
from .task import Task
from .unsupervised import Embedding, Isolation
from .unsupervised import Unsupervised as Unsupervised

TASKS: dict[str, type[Task]] = {
    task.name: task for task in (Classification, Regression, Survival, Isolation, Embedding, Effect)
}
