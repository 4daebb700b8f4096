# The tools come from the `dev` extra. `.ci/run` makes the same checks.
repos:
  - repo: local
    hooks:
      - { id: ruff, name: ruff, entry: ruff check, language: system, types: [python] }
      - { id: ruff-format, name: ruff format, entry: ruff format --check, language: system, types: [python] }
      - { id: mypy, name: mypy, entry: mypy, language: system, files: ^fscal/, pass_filenames: false }
      - id: imports
        name: import-linter
        entry: lint-imports
        language: system
        files: ^(fscal/|pyproject.toml)
        pass_filenames: false
      - id: clang-format
        name: clang-format
        entry: clang-format --dry-run --Werror
        language: system
        files: ^csrc/.*\.(h|cpp|cu)$
