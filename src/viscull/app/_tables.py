"""A survey as files, and the journal from which one that was interrupted goes on."""

import csv
import hashlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from viscull import Camera, Scene, Survey
from viscull._snapshot import Snapshot
from viscull._storage import replacing
from viscull.exact._survey import Options, Row

# What a spreadsheet may take for a formula, a number, a truth value or a date.
_NOT_PLAIN_TEXT = re.compile(
    r"[\W\d]|(true|false)\s*$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d[\W\d]*$",
    re.IGNORECASE,
)


def write_table(path: Path, table: Survey) -> None:
    views = (
        (table.ids[start:end].tolist(), table.pixels[start:end].tolist())
        for start, end in zip(table.starts, table.starts[1:], strict=False)
    )
    if path.suffix.lower() == ".csv":
        cells = list(map(_as_text, table.names))
        rows = (
            (camera, id_, cells[id_], count)
            for camera, view in enumerate(views)
            for id_, count in zip(*view, strict=True)
        )
        _write_csv(path, ("camera", "object", "name", "pixels"), rows)
        return
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(f'{{"version": 1, "names": {json.dumps(table.names)},\n')
        file.write(f'"coverage": {json.dumps(table.coverage.tolist())},\n"views": [')
        for camera, (ids, pixels) in enumerate(views):
            file.write(("," if camera else "") + "\n" + json.dumps({"ids": ids, "pixels": pixels}))
        file.write("\n]}\n")


def write_coverage(path: Path, table: Survey) -> None:
    columns = table.coverage, table.total_pixels, table.most_pixels
    rows = zip(
        range(table.shape[1]),
        map(_as_text, table.names),
        *map(np.ndarray.tolist, columns),
        strict=True,
    )
    _write_csv(path, ("object", "name", "cameras", "total_pixels", "most_pixels"), rows)


def _as_text(name: str) -> str:
    return f"'{name}" if _NOT_PLAIN_TEXT.match(name) else name


def _write_csv(path: Path, headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    # Excel needs the byte-order mark to read UTF-8.
    with replacing(path) as draft, draft.open("w", -1, "utf-8-sig", "backslashreplace", "") as file:
        csv.writer(file).writerow(headings)
        csv.writer(file, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)


class Journal:
    """A line that says which survey it is of, and then one for each camera that is done."""

    def __init__(
        self, path: Path, scene: Scene, cameras: Sequence[Camera], options: Options
    ) -> None:
        digest = hashlib.sha256(f"{Snapshot.of(scene).digest()} {options}".encode())
        for camera in cameras:
            digest.update(np.array(camera._key()).tobytes())
        self.path, self._heading = path, f"viscull survey 1 {digest.hexdigest()}\n".encode()

    def recover(self) -> int:
        """Cuts off whatever follows the last sound line, and says how many cameras are done."""
        with self.path.open("ab+") as file:
            file.seek(0)
            if (heading := file.readline()) != self._heading:
                if not self._heading.startswith(heading):
                    raise ValueError(
                        f"{self.path} is from another scene, other cameras or other options: "
                        "delete it, or choose another --output"
                    )
                file.truncate(0)
                file.write(self._heading)
                return 0
            done, length = 0, len(heading)
            for line in file:
                if not re.fullmatch(rb"\[[\d, ]*\]\n", line):
                    break
                done, length = done + 1, length + len(line)
            file.truncate(length)
            return done

    def rows(self, fresh: Iterable[Row]) -> Iterator[Row]:
        """Those that are done, and then the fresh ones, each of which is noted first."""
        with self.path.open("rb+") as file:
            file.readline()
            for line in file:
                yield np.array(json.loads(line), np.uint32).reshape(-1, 2)
            for row in fresh:
                file.write(f"{row.ravel().tolist()}\n".encode())
                file.flush()
                yield row
