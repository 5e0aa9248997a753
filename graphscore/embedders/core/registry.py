"""Lookup of embedders by name: the modules of `graphscore.embedders`, then installed plugins."""

import functools
import importlib
import inspect
import json
import pkgutil
from collections.abc import Callable
from importlib.metadata import entry_points

from graphscore import embedders
from graphscore.embedders.core.base import Embedder
from graphscore.embedders.core.custom import FunctionEmbedder
from graphscore.embedders.core.postprocessed import PostProcessed, add_steps
from graphscore.errors import ParameterError, format_unknown_name

PLUGIN_GROUP = "graphscore.embedders"
STEP_PARAMETERS = frozenset({"postprocess", "parent_dimension"})
"""The parameters of `add_steps`. Every algorithm accepts them, unless it declares its own."""

type AlgorithmLike = str | Embedder | type[Embedder] | Callable[..., object]
"""An `Embedder` class or instance, a function `f(graph, dimension, seed)`, or text.

Text is a name or `module:function`, optionally followed by post-processing steps and by parameters:
"node2vec+smooth p=2 q=0.5".
"""


@functools.cache
def list_builtin_names() -> list[str]:
    """Return the names of the built-in algorithms."""
    return [module.name for module in pkgutil.iter_modules(embedders.__path__) if not module.ispkg]


def is_builtin(embedder: Embedder) -> bool:
    """Return whether `embedder` is an instance of a built-in algorithm's own class."""
    return type(embedder).__module__ == f"{embedders.__name__}.{embedder.name}"


def algorithm_names() -> list[str]:
    """List the algorithm names that `embed`, `select` and studies accept.

    Returns
    -------
    list of str
        The sorted names of the built-in algorithms and the installed plugins.

    Examples
    --------
    >>> "node2vec" in algorithm_names()
    True
    """
    return sorted({*list_builtin_names(), *entry_points(group=PLUGIN_GROUP).names})


def find_algorithm(algorithm: AlgorithmLike) -> type[Embedder] | Callable[..., object]:
    """Resolve `algorithm` to its `Embedder` class or its function."""
    if isinstance(algorithm, str):
        algorithm = _load_by_name(_parse_specification(algorithm)[0])
    if isinstance(algorithm, PostProcessed):
        algorithm = algorithm.parent
    if isinstance(algorithm, Embedder):
        return algorithm.function if isinstance(algorithm, FunctionEmbedder) else type(algorithm)
    if callable(algorithm):
        return algorithm
    raise ParameterError(f"algorithm must be a name, an Embedder or a function, got {algorithm!r}")


def get_parameter_names(algorithm: AlgorithmLike) -> set[str]:
    """Return the names that the algorithm's class or function declares."""
    implementation = find_algorithm(algorithm)
    fields = getattr(implementation, "model_fields", None)
    return set(inspect.signature(implementation).parameters if fields is None else fields)


def make_embedder(algorithm: AlgorithmLike, /, **parameters: object) -> Embedder:
    """Create an embedder from `algorithm`; `parameters` override those of an instance.

    The parameter `postprocess` adds steps after those that `algorithm` already has.
    """
    steps: list[str] = []
    if isinstance(algorithm, str):
        name, steps, assignments = _parse_specification(algorithm)
        algorithm, parameters = _load_by_name(name), assignments | parameters
    step_names = STEP_PARAMETERS & parameters.keys()
    if step_names:
        step_names -= get_parameter_names(algorithm)
    step_parameters = {name: parameters.pop(name) for name in step_names}
    if isinstance(algorithm, PostProcessed):
        parent = _create_embedder(algorithm.parent, parameters)
        embedder: Embedder = algorithm.model_copy(update={"parent": parent})
    else:
        embedder = _create_embedder(algorithm, parameters)
    return add_steps(add_steps(embedder, steps), **step_parameters)


def _create_embedder(algorithm: AlgorithmLike, parameters: dict[str, object]) -> Embedder:
    if isinstance(algorithm, FunctionEmbedder):
        parameters = algorithm.arguments | parameters
    elif isinstance(algorithm, Embedder):
        parameters = {
            name: getattr(algorithm, name) for name in algorithm.model_fields_set
        } | parameters
    implementation = find_algorithm(algorithm)
    if isinstance(implementation, type) and issubclass(implementation, Embedder):
        return implementation(**parameters)
    return FunctionEmbedder(function=implementation, arguments=parameters)


def format_specification(embedder: Embedder) -> str | None:
    """Return the text from which `make_embedder` recreates a built-in `embedder`, or else None."""
    method = embedder.parent if isinstance(embedder, PostProcessed) else embedder
    if not is_builtin(method):
        return None
    parameters = method.model_dump(mode="json", exclude_unset=True)
    if isinstance(embedder, PostProcessed) and embedder.parent_dimension is not None:
        parameters["parent_dimension"] = embedder.parent_dimension
    assignments = (
        f"{name}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for name, value in parameters.items()
    )
    return " ".join([embedder.name, *assignments])


def get_recorded_similarity(name: str) -> str:
    """Return the similarity of the built-in method `name`, and "cosine" for any other name."""
    return make_embedder(name).vector_similarity if name in list_builtin_names() else "cosine"


def parse_value(text: str) -> object:
    """Parse the value of a parameter as JSON, or else return the text itself."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _parse_specification(specification: str) -> tuple[str, list[str], dict[str, object]]:
    """Split "NAME+STEP PARAMETER=VALUE" into the name, the steps and the parameters."""
    name, *assignments = specification.split() or [""]
    parameters = {}
    for assignment in assignments:
        parameter, separator, value = assignment.partition("=")
        if not separator:
            raise ParameterError(
                f"expected PARAMETER=VALUE after {name!r} in {specification!r}, got {assignment!r}"
            )
        parameters[parameter] = parse_value(value)
    name, *steps = name.split("+")
    return name, steps, parameters


def _load_by_name(name: str) -> AlgorithmLike:
    if name.lower() in list_builtin_names():
        module = importlib.import_module(f"{embedders.__name__}.{name.lower()}")
        classes = (member for member in vars(module).values() if isinstance(member, type))
        return next(member for member in classes if getattr(member, "name", None) == name.lower())
    for plugin in entry_points(group=PLUGIN_GROUP, name=name):
        return plugin.load()
    if ":" in name:
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise ParameterError(f"cannot import the algorithm {name!r}: {error}") from None
    raise ParameterError(format_unknown_name("algorithm", name, algorithm_names()))
