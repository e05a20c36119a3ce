"""The files of a store, by their names within it, be it a folder or a zip."""

import os
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from envcore import DataError
from envcore.errors import summarize

REMEDY = "Copy or download the store again."
GROUP_FILES = (".zgroup", "zarr.json")
_DEEPEST_NESTING = 2


class Files(Mapping[str, bytes]):
    """A store's files, read by name. `root` is its folder within the path that the user gave."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise DataError(f"There is no store at {path}. Give a .zarr folder, or a zip of one.")
        if not (path.is_dir() or (path.is_file() and zipfile.is_zipfile(path))):
            raise DataError(f"{path} is not a folder or a whole zip: it may be cut off. {REMEDY}")
        self.path, self.root = path, PurePosixPath()
        self._zip: zipfile.ZipFile | None = None
        self._entries: dict[PurePosixPath, zipfile.ZipInfo] = {}
        try:
            if path.is_file():
                # Windows tools write backslashes, and `zip -r a.zip ./a` writes a leading dot.
                self._zip = zipfile.ZipFile(path)
                named = ((one.filename.replace("\\", "/"), one) for one in self._zip.infolist())
                self._entries = {
                    PurePosixPath(n.lstrip("/")): one for n, one in named if n[-1:] != "/"
                }
            self.root = self._find_root()
        except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
            raise DataError(f"Cannot open {path} ({summarize(error)}). {REMEDY}") from error

    @property
    def folder(self) -> Path | None:
        """The store's folder on disk, or `None` if it is in a zip."""
        return None if self._zip else self.path / self.root

    def _find_root(self) -> PurePosixPath:
        for depth in range(_DEEPEST_NESTING + 1):
            if self._zip:
                files = [one for one in self._entries if len(one.parts) == depth + 1]
            else:
                patterns = ("*/" * depth + name for name in GROUP_FILES)
                files = [
                    PurePosixPath(*f.relative_to(self.path).parts)
                    for p in patterns
                    for f in self.path.glob(p)
                ]
            found = {
                file.parent
                for file in files
                if file.name in GROUP_FILES
                and not any(part.startswith((".", "__MACOSX")) for part in file.parent.parts)
            }
            if len(found) > 1:
                names = ", ".join(sorted(folder.name for folder in found))
                raise DataError(
                    f"{self.path} holds several stores ({names}). Give the path of one."
                )
            if found:
                return found.pop()
        raise DataError(f"{self.path} holds no Zarr store. Give the .zarr folder, or a zip of it.")

    def __contains__(self, name: object) -> bool:
        if self.folder:
            return (self.folder / str(name)).is_file()
        return self.root / str(name) in self._entries

    def __getitem__(self, name: str) -> bytes:
        if name not in self:
            raise KeyError(name)
        if self._zip:
            return self._zip.read(self._entries[self.root / name])
        return (self.path / self.root / name).read_bytes()

    def under(self, prefix: str) -> Iterator[str]:
        """Yield the names of the files in one of the store's folders, at any depth."""
        if self.folder:
            for folder, _, names in os.walk(self.folder / prefix):
                yield from (Path(folder, n).relative_to(self.folder).as_posix() for n in names)
            return
        for entry in self._entries:
            if entry.is_relative_to(self.root / prefix) and ".." not in entry.parts:
                yield str(entry.relative_to(self.root))

    def __iter__(self) -> Iterator[str]:
        return self.under("")

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __reduce__(self) -> tuple[type["Files"], tuple[Path]]:
        return Files, (self.path,)
