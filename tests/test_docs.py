import re
from pathlib import Path

import pytest
import trimesh

from tests.gpu_helpers import find_device

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize(
    "page",
    [
        "README.md",
        "docs/guide.md",
        "docs/changing.md",
        "docs/classic.md",
        "docs/terrain.md",
        "docs/exact.md",
        "docs/gpu.md",
        "docs/engines.md",
    ],
)
def test_the_examples_run(page, tmp_path, monkeypatch):
    if "gpu" in page:
        find_device()
    trimesh.creation.box(bounds=[(5, 0, -1), (6, 3, 1)]).export(tmp_path / "city.glb")
    monkeypatch.chdir(tmp_path)
    examples = re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL)
    names = {}
    exec("\n".join(examples), names)
    assert len(names["visible"].ids) > 0
