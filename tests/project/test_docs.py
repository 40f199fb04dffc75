"""Every code sample of the manual runs, and its links and its reference are up to date."""

import re
import shlex
import tomllib

import numpy as np
import pytest
import rasterio
import trimesh

from docs import make_reference
from tests.support.files import City, colmap
from tests.support.gpu import TARGET, find_device
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"][
    "optional-dependencies"
]


def samples(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```$", page.read_text("utf-8"), re.DOTALL | re.MULTILINE
    )


def pages_with(language):
    chosen = [page for page in PAGES if samples(page, language)]
    return pytest.mark.parametrize("page", chosen, ids=lambda page: page.name)


@pytest.fixture
def _files(tmp_path, monkeypatch, save):
    """Writes the files that the samples name."""
    monkeypatch.chdir(tmp_path)
    trimesh.creation.icosphere(3).apply_translation((5, 1, 0)).export("city.glb")
    city = City()
    save("tile.city.json", city.add("a", city.block("1.2", (0, 0, 0), (1, 1, 1))).text())
    model = colmap("bin", ("SIMPLE_RADIAL", 2), [200, 100, 50, 0.01], [("a", [1] + [0] * 6, 0)])
    for name, content in zip(["cameras.bin", "images.bin"], model, strict=True):
        save(f"sparse/0/{name}", content)
    placing = {"crs": "EPSG:4326", "transform": rasterio.Affine(0.01, 0, -72, 0, -0.01, 45)}
    with rasterio.open("map.tif", "w", "GTiff", 100, 100, 1, dtype="float32", **placing) as file:
        file.write(np.ones((1, 100, 100), "f4"))


def renderer_objects():
    """The names that the GPU samples expect the reader's renderer to supply."""
    device = find_device()
    depth = device.create_texture(size=(640, 360, 1), format="depth32float", usage=TARGET)

    def draw(encoder, draws, load_op):
        assert len(draws) == 2
        attachment = {
            "view": depth.create_view(),
            "depth_clear_value": 0,
            "depth_load_op": load_op,
            "depth_store_op": "store",
        }
        encoder.begin_render_pass(color_attachments=[], depth_stencil_attachment=attachment).end()

    return {"device": device, "depth": depth, "draw": draw}


@pages_with("python")
@pytest.mark.usefixtures("_files")
def test_the_python_samples_run(page):
    names = renderer_objects() if page.stem in ("gpu", "engines") else {}
    exec("\n".join(samples(page, "python")), names)
    result = {"rays": "cloud", "surfaces": "sky"}.get(page.stem)
    assert len(names[result] if result else names["visible"].ids) > 0


@pages_with("sh")
@pytest.mark.usefixtures("_files")
def test_the_commands_run(page, run):
    """Commands that install or test are not run here, because CI runs them."""
    for command in re.split(r"&&|\n", "".join(samples(page, "sh")).strip()):
        match shlex.split(command, comments=True):
            case ["viscull", "view", *arguments]:
                find_device()
                run("view", *arguments, "--size", "320x200", "--screenshot", "view.png")
            case ["viscull", *arguments]:
                run(*arguments)
            case ["pip", "install", wanted]:
                assert wanted in (".", *(f".[{extra}]" for extra in EXTRAS))
            case words:
                assert words[0] in ("pytest", "cmake", "ctest", "cd", "npm")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_sample_is_passed_over_and_each_link_leads_somewhere(page):
    """The npm package's tests take the JavaScript samples."""
    text = page.read_text("utf-8")
    assert text.count("```") == 2 * sum(
        len(samples(page, kind)) for kind in ("python", "sh", "js", "text")
    )
    for name, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", text):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor.removesuffix("-1") in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_reference_is_what_the_docstrings_give():
    assert make_reference.PAGE.read_text("utf-8") == make_reference.page()
