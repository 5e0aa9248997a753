"""The part of a score's diagnostics that a store holds. Its size is bounded on any graph."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from graphscore.scoring.divergence.result import Score

_MAX_BLOCKS_PER_KIND = 4000
_SCALARS = ("divergence", "alpha", "baseline")


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """Explains one divergence."""

    divergence: float
    alpha: float
    baseline: float
    curve: pd.Series
    """The divergence at each α that was evaluated."""
    communities: pd.DataFrame
    """As `Score.communities`."""
    blocks: pd.DataFrame
    """`observed` and `expected` weight of the largest blocks, `inside` a community or not."""

    @classmethod
    def from_score(cls, score: Score, directed: bool) -> Self:
        """Extract the diagnostics. An undirected graph lists each pair of communities once."""
        observed, expected = score.observed.to_numpy(), score.expected.to_numpy()
        diagonal = np.eye(len(observed), dtype=bool)
        sizes = np.maximum(observed, expected).ravel()
        selected = []
        for mask in diagonal, ~diagonal if directed else np.triu(~diagonal):
            indices = np.flatnonzero(mask)
            selected.append(indices[np.argsort(-sizes[indices])[:_MAX_BLOCKS_PER_KIND]])
        indices = np.concatenate(selected)
        columns = {"inside": diagonal, "observed": observed, "expected": expected}
        blocks = pd.DataFrame({name: values.take(indices) for name, values in columns.items()})
        return cls(
            score.divergence, score.alpha, score.baseline, score.curve, score.communities, blocks
        )

    def to_arrays(self) -> dict[str, np.ndarray]:
        """Flatten to one-dimensional arrays named `TABLE.COLUMN`."""
        arrays = {name: np.array([getattr(self, name)]) for name in _SCALARS}
        arrays["curve.alpha"] = self.curve.index.to_numpy()
        arrays["curve.divergence"] = self.curve.to_numpy()
        arrays["communities.community"] = self.communities.index.to_numpy()
        for table in "communities", "blocks":
            for column, values in getattr(self, table).items():
                arrays[f"{table}.{column}"] = values.to_numpy()
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Invert `to_arrays`."""

        def get_table(table: str) -> pd.DataFrame:
            names = [name for name in arrays if name.startswith(f"{table}.")]
            return pd.DataFrame({name.partition(".")[2]: arrays[name] for name in names})

        return cls(
            **{name: float(arrays[name][0]) for name in _SCALARS},
            curve=get_table("curve").set_index("alpha")["divergence"],
            communities=get_table("communities").set_index("community"),
            blocks=get_table("blocks"),
        )
