from collections.abc import Callable, Iterable
from pathlib import Path

from viscull import _checks
from viscull._checks import Axis
from viscull._scene import Scene
from viscull._snapshot import SUFFIX, Snapshot
from viscull._storage import FormatError, PathLike, as_path, reading
from viscull.io._files import Part
from viscull.io._gltf import read_gltf
from viscull.io._obj import read_obj
from viscull.io._ply import read_ply
from viscull.io._stl import read_stl

_READERS: dict[str, Callable[[Path, bool | None], list[Part]]] = {
    ".glb": read_gltf,
    ".gltf": read_gltf,
    ".obj": read_obj,
    ".ply": read_ply,
    ".stl": read_stl,
}


def load(
    path: PathLike | Iterable[PathLike],
    *,
    two_sided: bool | None = None,
    up: Axis | None = None,
    lod: float | str | None = None,
    progress: Callable[[list[Path]], Iterable[Path]] = iter,
) -> Scene:
    """Reads a glTF, GLB, OBJ, PLY or STL file, a folder of them, or a list of either.

    It also reads a `.viscull` file from `Scene.save`.

    Parameters
    ----------
    two_sided
        As for `Mesh`, for the formats that do not say: all but glTF.
    up
        "y" (the default) or "z", for the same formats. It sets `Scene.up`, and rotates nothing.
    lod
        For formats with levels of detail, which none of these has.
    progress
        Wraps the list of files as they are read, as `tqdm.tqdm` does.

    Raises
    ------
    FormatError
        If a file cannot be read, or uses a feature that is not supported and could change what is
        visible.
    """
    if two_sided is not None:
        two_sided = _checks.flag("two_sided", two_sided)
    axis = "y" if up is None else _checks.axis(up)
    is_list = isinstance(path, Iterable) and not isinstance(path, str | bytes)
    paths = path if isinstance(path, Iterable) and is_list else [path]
    named = [as_path(each) for each in paths]
    if saved := [each for each in named if each.suffix.lower() == SUFFIX]:
        if len(named) > 1:
            raise FormatError(f"{saved[0]}: a saved scene keeps its ids, so it is loaded alone")
        with reading(saved[0]):
            snapshot = Snapshot.read(saved[0])
            return snapshot.restore(Scene(up=snapshot.notes["up"]))
    files = [file for each in named for file in _files_at(each)]
    if files and all(_READERS[file.suffix.lower()] is read_gltf for file in files):
        axis = "y"

    scene = Scene(up=axis)
    for file in progress(files):
        with reading(file):
            for part in _READERS[file.suffix.lower()](file, two_sided):
                scene.add(part.mesh, part.transform, names=part.name)
    return scene


def _files_at(path: Path) -> list[Path]:
    with reading(path):
        path.stat()
        if path.is_dir():
            # Hidden files are other programs' notes, such as macOS leaves beside each mesh.
            found = [file for file in sorted(path.iterdir()) if not file.name.startswith(".")]
        else:
            found = [path]
        files = [file for file in found if file.suffix.lower() in _READERS and not file.is_dir()]
    if not files:
        subject = "the folder has no file that ends" if path.is_dir() else "the name does not end"
        raise FormatError(f"{path}: {subject} in one of {', '.join(_READERS)}")
    return files
