# Install with `./dev pre-commit install`. The hooks use the tool versions in uv.lock.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ./dev ruff check --fix --force-exclude
        language: unsupported
        types_or: [python, pyi]
        require_serial: true
      - id: ruff-format
        name: ruff format
        entry: ./dev ruff format --force-exclude
        language: unsupported
        types_or: [python, pyi]
        require_serial: true
      - id: lint-imports
        name: import contracts
        entry: ./dev lint-imports
        language: unsupported
        files: ^(graphscore/|pyproject\.toml$)
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: ./dev mypy
        language: unsupported
        files: ^(graphscore/|tools/|pyproject\.toml$)
        pass_filenames: false
      - id: uv-lock
        name: uv.lock matches pyproject.toml
        entry: ./dev uv lock --check
        language: unsupported
        files: ^(pyproject\.toml|uv\.lock)$
        pass_filenames: false
