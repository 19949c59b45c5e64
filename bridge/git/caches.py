"""The ignored files that tools make again by themselves, so that losing one loses no work."""

from fnmatch import fnmatchcase

_NAMES = (
    *("__pycache__", "*.pyc", "*.egg-info", ".venv", "venv", ".tox", ".nox", ".hypothesis"),
    *(".coverage", ".coverage.*", "coverage", "coverage.xml", "htmlcov", ".nyc_output"),
    *("node_modules", ".next", ".nuxt", ".turbo", ".svelte-kit", "*.tsbuildinfo"),
    *(".cache", ".*_cache", ".*-cache", ".eslintcache", ".gradle", ".DS_Store"),
    *("build", "dist", "target", "*.o", "*.so", "*.class"),
)


def is_cache(path: str) -> bool:
    """True if an ignored path is a well-known cache or build output, or lies inside one."""
    return any(fnmatchcase(part, name) for part in path.split("/") for name in _NAMES)
