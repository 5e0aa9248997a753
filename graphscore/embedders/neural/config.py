"""The parameters and the result type of neural network training."""

from dataclasses import dataclass
from types import ModuleType
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.search_space import Interval, SearchSpace
from graphscore.embedders.neural.samplers import FullBatchSampler, Sampler, normalize_adjacency
from graphscore.embedders.neural.split import Split
from graphscore.graphs.graph import Graph
from graphscore.parameters import Count, NonNegative, Positive

Dropout = Annotated[float, Field(ge=0, lt=1)]


@dataclass(frozen=True)
class Training:
    """The result of `NeuralEmbedder.fit`."""

    vectors: np.ndarray
    """The embedding, with one row per node in `graph.nodes` order."""
    curves: pd.DataFrame
    """Per epoch: `loss`; with labels, `train_accuracy`, `validation_{accuracy,loss}` too."""
    split: Split | None = None
    """The training, validation and test nodes; None for the link objective."""
    predictions: pd.Series | None = None
    """The most probable label of each node; None for the link objective."""
    test_accuracy: float | None = None
    """Accuracy on `split.test`; None if there are no test nodes."""


class NetworkConfig(Embedder):
    """The parameters, layers and sampler that the training loop reads."""

    uses_direction: ClassVar[bool] = False
    needs_features: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = {
        "dropout": Interval(0.0, 0.7),
        "weight_decay": Interval(1e-5, 5e-3, log=True),
        "learning_rate": Interval(0.002, 0.03, log=True),
    }

    objective: Literal["auto", "labels", "links"] = "auto"
    """Train on node labels or on link prediction. `auto` uses labels if the graph has them."""
    epochs: Count | None = None
    """Maximum number of epochs. Defaults to enough for 200 updates, and at least 3."""
    patience: Count = 30
    """Stop after this many epochs without a lower validation loss."""
    learning_rate: Positive = 0.01
    """Learning rate of Adam."""
    weight_decay: NonNegative | None = None
    """L2 penalty on the weights. Defaults to 5e-4 with labels and 0 with links."""
    dropout: Dropout = 0.5
    """Dropout probability of each layer's inputs."""
    labels_per_class: Count | None = None
    """Number of training nodes per class. Defaults to 20, or fewer if labels are scarce."""
    validation: Count | None = None
    """Number of nodes for early stopping. Defaults to 500, or a quarter of the remainder."""
    test: Count | None = None
    """Number of nodes for the test accuracy of `fit`. Defaults to 1,000, or all that remain."""
    scale_features: bool = True
    """Scale rows of sparse counts to sum to 1, and columns of other features to equal norm."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """The torch device. `auto` uses a GPU if one is available."""

    def create_layer(self, layers: ModuleType, n_inputs: int, n_outputs: int, is_last: bool) -> Any:
        """Create a layer from the module `layers`, an argument so that torch loads lazily."""
        return layers.Convolution(n_inputs, n_outputs)

    def create_sampler(self, graph: Graph, rng: np.random.Generator) -> Sampler:
        """Create the batch sampler for `graph`."""
        return FullBatchSampler(normalize_adjacency(graph.adjacency))
