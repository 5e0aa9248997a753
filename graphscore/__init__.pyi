from . import datasets as datasets
from .api.embedding import embed as embed
from .api.estimator import NodeEmbedder as NodeEmbedder
from .api.evaluation import evaluate as evaluate
from .api.graphs import abcd as abcd
from .api.graphs import ecg as ecg
from .api.graphs import stats as stats
from .api.graphs import structural_score as structural_score
from .api.scoring import compare as compare
from .api.scoring import score as score
from .embedders.core.base import Embedder as Embedder
from .embedders.core.registry import algorithm_names as algorithm_names
from .errors import GraphscoreError as GraphscoreError
from .graphs.graph import Graph as Graph
from .grid.estimate import estimate_study as estimate_study
from .grid.results import open_results as open_results
from .grid.run import run_study as run_study
from .grid.selection import select as select
from .storage.coerce import as_graph as as_graph
from .storage.embedding_files import read_embedding as read_embedding
from .storage.embedding_files import write_embedding as write_embedding
from .storage.graph_files import read_graph as read_graph
from .storage.graph_files import write_graph as write_graph
from .storage.label_files import read_communities as read_communities
from .storage.label_files import read_labels as read_labels

__version__: str
