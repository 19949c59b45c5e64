"""The ignored files that tools make again by themselves, so that losing one loses no work."""

from fnmatch import fnmatchcase

_NAMES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".venv", "venv", ".tox", ".nox", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage.xml", "htmlcov", ".nyc_output"),
    *("node_modules", ".next", ".nuxt", ".turbo", ".svelte-kit", "*.tsbuildinfo"),
    *(".cache", ".*_cache", ".*-cache", ".eslintcache", ".gradle", ".DS_Store"),
)
_BUILD_OUTPUT = ("build", "dist", "target", "coverage", "*.o", "*.so", "*.class")


def is_cache(path: str) -> bool:
    """True if an ignored path is a well-known cache or build output, or lies inside one."""
    return any(map(is_cache_name, path.split("/")))


def is_cache_name(name: str, in_ignored_folder: bool = False) -> bool:
    """Inside another ignored folder, as in `results/coverage`, a common word proves nothing."""
    patterns = _NAMES if in_ignored_folder else (*_NAMES, *_BUILD_OUTPUT)
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def is_bytecode(path: str) -> bool:
    """True for what Python writes whenever tests run. It is no work, ignored or not."""
    return fnmatchcase(f"/{path}", "*/__pycache__/*.pyc")
