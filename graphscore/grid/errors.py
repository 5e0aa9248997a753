"""The exceptions of clusters."""

from graphscore.errors import GraphscoreError

# Parts of the messages by which a rerun recognizes a cell whose process was killed from outside.
WORKER_DEATH = "its worker died"
KILL_HINT = "often sent when memory is exhausted"


class ClusterError(GraphscoreError):
    """A cluster cannot be started or reached, or has no workers."""


class TaskLostError(ClusterError):
    """A task or request was lost with a worker or a connection, and can be repeated."""

    def __init__(self, message: str, death_count: int = 0) -> None:
        super().__init__(message)
        self.death_count = death_count
        """How many workers died while they had the task."""
