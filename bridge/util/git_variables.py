"""The environment variables that tie git to one repository, which git sets for its hooks."""

from collections.abc import Mapping

# As `git rev-parse --local-env-vars` lists them. The `GIT_CONFIG*` ones are left out, because
# containers pass `safe.directory` in them. The last one belongs to a hook that receives a push.
_LOCAL = frozenset(
    (
        *("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_INDEX_FILE"),
        *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_SHALLOW_FILE"),
        *("GIT_GRAFT_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE"),
        *("GIT_PREFIX", "GIT_INTERNAL_SUPER_PREFIX", "GIT_QUARANTINE_PATH"),
    )
)


def without_repository(env: Mapping[str, str]) -> dict[str, str]:
    """Return an environment in which git finds its repository from the working directory."""
    return {name: value for name, value in env.items() if name not in _LOCAL}
