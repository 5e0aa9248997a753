"""Build the manual and the API reference: `python -m tools.build_manual`.

README.md and every file that is reachable from it through relative links are copied to the
`docs_dir` of zensical.toml at their repository paths, so the same links work on GitHub and in
the built site. The API reference is generated from the package. Warnings fail the build.
"""

import annotationlib
import inspect
import logging.handlers
import pkgutil
import re
import shutil
import sys
import tomllib
import typing
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import xarray as xr
from zensical.main import cli as zensical_cli

import graphscore as gs
from graphscore.embedders.core.registry import find_algorithm, list_builtin_names

ROOT = Path(__file__).resolve().parents[1]

_CODE = re.compile(r"^```.*?^```|`[^`\n]*`", re.DOTALL | re.MULTILINE)
_RELATIVE_LINK = re.compile(r"\]\((?!\w+:|#)([^)#\s]+)")
_IMPORT_STATEMENT = re.compile(r"^from (graphscore[\w.]*) import (\([^)]*\)|.+)", re.MULTILINE)
_QUOTED_PATH = re.compile(r"`(graphscore(?:\.\w+){2,})[(`]")


def find_linked_paths(page: Path) -> list[Path]:
    """Return the targets of the relative links of a Markdown page, in order of appearance."""
    text = _CODE.sub("", page.read_text(encoding="utf-8"))
    return [(page.parent / target).resolve() for target in _RELATIVE_LINK.findall(text)]


def collect_linked_paths(start_page: Path) -> list[Path]:
    """Return `start_page` and all paths that are reachable from it, in breadth-first order."""
    paths = [start_page]
    for path in paths:
        if path.is_dir():
            targets = sorted(path.glob("README.md"))
        else:
            targets = find_linked_paths(path) if path.suffix == ".md" else []
        for target in targets:
            if not target.exists():
                raise FileNotFoundError(f"{path} links to {target}, which does not exist.")
            if target not in paths:
                paths.append(target)
    return paths


def find_documented_imports(pages: Iterable[Path]) -> list[str]:
    """Return the dotted paths of the functions and classes that `pages` import or quote."""
    paths = set()
    for page in pages:
        text = page.read_text(encoding="utf-8")
        paths.update(_QUOTED_PATH.findall(text))
        for module, names in _IMPORT_STATEMENT.findall(text):
            names = re.sub(r"#.*|\bas \w+", "", names)
            paths.update(f"{module}.{name}" for name in re.findall(r"\w+", names))
    return sorted(path for path in paths if not inspect.ismodule(pkgutil.resolve_name(path)))


def create_reference_pages(documented_imports: Iterable[str]) -> dict[str, tuple[str, list[str]]]:
    """Map each reference page's path to its title and to the dotted paths that it documents."""
    public_objects = {f"graphscore.{name}": getattr(gs, name) for name in vars(gs)["__all__"]}
    modules = [path for path, value in public_objects.items() if inspect.ismodule(value)]
    # Resolving the public names above has registered the accessor.
    accessor = xr.Dataset.gs  # type: ignore[attr-defined]
    embedders = {name: find_algorithm(name) for name in list_builtin_names()}

    documented = [*public_objects.values(), accessor, *embedders.values()]
    imported = {path: pkgutil.resolve_name(path) for path in documented_imports}
    imported = {path: value for path, value in imported.items() if value not in documented}
    documented += imported.values()
    # Except for `fit`, the methods that embedders add to `Embedder` return internal types.
    callables = [value for value in documented if value not in embedders.values()]
    callables += [embedder.fit for embedder in embedders.values() if hasattr(embedder, "fit")]
    return_types = {
        _get_dotted_path(return_type)
        for value in callables
        for return_type in _iterate_return_types(value)
        if return_type not in documented
    }
    errors = [
        _get_dotted_path(error)
        for error in gs.GraphscoreError.__subclasses__()
        if error.__module__ == gs.GraphscoreError.__module__
    ]

    pages = {"graphscore.md": ("gs", [path for path in public_objects if path not in modules])}
    pages["results.md"] = ("results.gs", [_get_dotted_path(accessor)])
    for path in modules:
        name = path.removeprefix("graphscore.")
        pages[f"{name}.md"] = (f"gs.{name}", [path])
    pages["imports.md"] = ("Other import paths", list(imported))
    pages["return-types.md"] = ("Return types", sorted(return_types))
    pages["errors.md"] = ("Errors", errors)
    for name, embedder in embedders.items():
        pages[f"embedders/{name}.md"] = (name, [_get_dotted_path(embedder)])
    return pages


def write_sources(output_directory: Path) -> None:
    """Write the pages, their linked files, the API reference and the navigation."""
    paths = collect_linked_paths(ROOT / "README.md")
    pages = [path for path in paths if path.suffix == ".md"]
    if unlinked := sorted(set(ROOT.glob("docs/*.md")) - set(pages)):
        raise ValueError(f"No page of the manual links to {', '.join(map(str, unlinked))}.")

    for path in paths:
        destination = output_directory / path.relative_to(ROOT)
        destination.parent.mkdir(parents=True, exist_ok=True)
        if path.is_file():
            shutil.copyfile(path, destination)
        elif not (path / "README.md").exists():
            _copy_directory_with_index(path, destination)

    # README.md ends with the table of contents, so the last link to a page gives its order.
    link_order = {path: index for index, path in enumerate(find_linked_paths(pages[0]))}
    pages[1:] = sorted(pages[1:], key=lambda page: link_order.get(page, sys.maxsize))
    navigation = [f"- [{_read_title(page)}]({page.relative_to(ROOT).as_posix()})" for page in pages]
    navigation.append("- API reference")
    embedder_navigation = ["    - Embedders"]
    documented_imports = find_documented_imports(
        page for page in pages if page.name != "CHANGELOG.md"
    )
    for page_path, (title, dotted_paths) in create_reference_pages(documented_imports).items():
        destination = output_directory / "reference" / page_path
        destination.parent.mkdir(parents=True, exist_ok=True)
        directives = "".join(f"\n::: {path}\n" for path in dotted_paths)
        destination.write_text(f"# {title}\n{directives}", encoding="utf-8")
        link = f"- [{title}](reference/{page_path})"
        if page_path.startswith("embedders/"):
            embedder_navigation.append(f"        {link}")
        else:
            navigation.append(f"    {link}")
    summary = "\n".join([*navigation, *embedder_navigation, ""])
    (output_directory / "SUMMARY.md").write_text(summary, encoding="utf-8")


def main() -> None:
    """Build the site, and exit with status 1 if there is any warning."""
    config_path = ROOT / "zensical.toml"
    config = tomllib.loads(config_path.read_text(encoding="utf-8"))["project"]
    source_directory = ROOT / config["docs_dir"]
    shutil.rmtree(source_directory, ignore_errors=True)
    write_sources(source_directory)

    # `--strict` covers links, but not the warnings that mkdocstrings logs about docstrings.
    handler = logging.handlers.BufferingHandler(capacity=sys.maxsize)
    handler.setLevel(logging.WARNING)
    logging.getLogger().addHandler(handler)
    arguments = ["build", "--clean", "--strict", "--config-file", str(config_path)]
    zensical_cli(arguments, standalone_mode=False)
    if handler.buffer:
        messages = sorted({record.getMessage() for record in handler.buffer})
        sys.exit("\n".join([*messages, f"The build failed with {len(messages)} warning(s)."]))


def _get_dotted_path(value: Callable[..., object]) -> str:
    return f"{value.__module__}.{value.__qualname__}"


def _iterate_return_types(value: object) -> Iterator[type]:
    """Yield the graphscore classes that a function or the public methods of a class return."""
    members = inspect.getmembers_static(value) if inspect.isclass(value) else [("", value)]
    for name, member in members:
        function = member.fget if isinstance(member, property) else member
        if name.startswith("_") or not inspect.isfunction(function):
            continue
        annotations = annotationlib.get_annotations(
            function, format=annotationlib.Format.FORWARDREF
        )
        annotation = annotations.get("return")
        for candidate in (annotation, *typing.get_args(annotation)):
            if inspect.isclass(candidate) and candidate.__module__.startswith("graphscore."):
                yield candidate


def _copy_directory_with_index(source: Path, destination: Path) -> None:
    """Copy a directory and add an index page that replaces GitHub's file listing."""
    shutil.copytree(
        source, destination, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__")
    )
    files = sorted(path for path in destination.rglob("*") if path.is_file())
    names = [path.relative_to(destination).as_posix() for path in files]
    links = "".join(f"- [`{name}`]({name})\n" for name in names)
    title = source.relative_to(ROOT).as_posix()
    (destination / "README.md").write_text(f"# {title}\n\n{links}", encoding="utf-8")


def _read_title(page: Path) -> str:
    return page.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")


if __name__ == "__main__":
    main()
