"""Real repositories, made from nothing."""

import os
import shutil
import stat
import subprocess
from pathlib import Path

from bridge.git import worktrees
from bridge.git.changes import changes
from bridge.git.locate import Site
from bridge.git.merge import merge, start_resolve
from bridge.git.snapshots import snapshot

OWN = (".phanes/bridge", ".phanes/worktrees", "reports")
CONFIG = "[user]\nname = T\nemail = t@localhost\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"


class Link(str):
    """As a file's content: a link to there."""


class Folder:
    """A project, or a worktree's copy of it."""

    def __init__(self, path, site):
        self.path = Path(path)
        self.site = site

    def git(self, *args, stdin=None, check=True):
        done = subprocess.run(
            ["git", *args], cwd=self.path, env=self.site.env, input=stdin, capture_output=True
        )
        assert not check or done.returncode == 0, done.stderr
        return os.fsdecode(done.stdout)

    def write(self, files):
        """None deletes. Whatever is in the way goes."""
        for name, content in files.items():
            path = self.path / name
            for above in reversed(Path(name).parents):
                if (self.path / above).is_symlink() or (self.path / above).is_file():
                    (self.path / above).unlink()
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            elif path.is_symlink() or not isinstance(content, bytes | str) or type(content) is Link:
                path.unlink(missing_ok=True)
            if content is None:
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Link):
                path.symlink_to(content)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", "work")

    def files(self):
        return contents(self.path, skip={".git", ".phanes"})

    def snapshot(self):
        return snapshot(self.site)

    def turn(self, files):
        before = self.snapshot()
        self.write(files)
        return before, self.snapshot()

    def changed(self, before, after):
        return {change.path: change.status for change in changes(self.site, before, after)}

    def worktree(self, name, **options):
        worktrees.create(self.site, self.place(name), **options)
        return self.enter(name)

    def place(self, name):
        return str(self.path / ".phanes/worktrees" / name)

    def enter(self, name):
        site = worktrees.site_of(self.site, self.place(name))
        return Folder(site.folder, site)

    def merge(self, name, force=False):
        return merge(self.site, self.place(name), name, force)

    def resolve(self, name):
        return start_resolve(self.site, self.place(name)).conflicts

    def unmerged(self, name):
        return self.changed(*worktrees.unmerged(self.site, self.place(name)))

    def at(self, path):
        """The project that lies there."""
        store = Path(path) / ".phanes/bridge"
        store.mkdir(parents=True, exist_ok=True)
        (store / ".gitignore").write_text("*\n")
        return Folder(path, self.site._replace(folder=str(path), store=str(store / "git")))

    def init(self, path):
        """Another repository."""
        Path(path).mkdir(parents=True, exist_ok=True)
        other = Folder(path, self.site)
        other.git("init", "-q", "-b", "main", "--template=")
        return other


def new_repository(folder, variables=None):
    (folder / ".gitconfig").write_text(CONFIG)
    env = {
        "PATH": f"{Path(shutil.which('git')).parent}:/usr/bin:/bin",
        "HOME": str(folder),
        "GIT_CONFIG_NOSYSTEM": "1",
        **(variables or {}),
    }
    home = Folder(folder, Site("", "", env, OWN))
    # Git's lists of paths are separated by colons.
    return home.init(folder / "re:po").at(folder / "re:po")


def contents(folder, skip=()):
    """Each file's permissions and bytes, and each link's target."""
    found = {}
    for path in Path(folder).iterdir():
        if path.name in skip:
            continue
        if path.is_symlink():
            found[path.name] = Link(os.readlink(path))
        elif path.is_dir():
            found |= {f"{path.name}/{name}": it for name, it in contents(path, skip).items()}
        else:
            found[path.name] = (stat.S_IMODE(path.stat().st_mode), path.read_bytes())
    return found


def lines(**changed):
    """Twenty lines, of which `l3="x"` changes the third."""
    return "".join(f"{changed.get(f'l{number}', number)}\n" for number in range(1, 21))
