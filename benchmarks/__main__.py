"""Run `python -m benchmarks --help` in the repository's root."""

import shutil
from pathlib import Path
from typing import Annotated

import typer
from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks import (
    adapters,
    baseline,
    bindings,
    boxes,
    clouds,
    exact,
    fill_rate,
    footprints,
    frames,
    gpu,
    interrupts,
    lenses,
    loading,
    memory,
    optics,
    options,
    proxies,
    rays,
    release,
    samples,
    shadows,
    surfaces,
    terrain,
)
from benchmarks.timing import load_peer, machine
from tests.scenes import workloads

app = typer.Typer(add_completion=False, no_args_is_help=False)
console = Console(width=160, highlight=False, markup=False)

EVERY = workloads.STANDARD | workloads.MORE | workloads.CLIFFS
Peer = Annotated[
    Path | None, typer.Option(help="An adapter for another culler: see docs/benchmarks.md.")
]
Rounds = Annotated[int, typer.Option(help="How often each view is timed.")]
Scenes = Annotated[
    list[str] | None, typer.Option("--scene", help=f"all, or any of: {', '.join(EVERY)}.")
]


def chosen(names):
    names = (
        list(workloads.STANDARD | workloads.MORE)
        if names == ["all"]
        else names or workloads.STANDARD
    )
    if unknown := set(names) - set(EVERY):
        raise typer.BadParameter(f"no scene is called {', '.join(unknown)}")
    return (EVERY[name]() for name in names)


def show(rows):
    """Prints dictionaries as a Markdown table."""
    rows = list(rows)
    table = Table(*rows[0], box=box.MARKDOWN, caption=machine())
    for row in rows:
        table.add_row(*(str(row.get(heading, "")) for heading in rows[0]))
    console.print(table)


@app.callback(invoke_without_command=True)
def main(context: typer.Context, peer: Peer = None, scenes: Scenes = None, rounds: Rounds = 31):
    """With no command: time per frame, objects kept and visible objects dropped."""
    if context.invoked_subcommand is None:
        show(frames.compare(chosen(scenes), peer and load_peer(peer), rounds))


@app.command()
def fill(peer: Peer = None, rounds: Rounds = 15):
    """Triangles of several sizes, drawn back to front."""
    show(fill_rate.compare(peer and load_peer(peer), rounds))


@app.command(name="options")
def culler_options(scenes: Scenes = None, rounds: Rounds = 31):
    """The merge rules, smaller buffers and threads, each against the default."""
    show(options.compare(list(chosen(scenes)), rounds))


@app.command(name="samples")
def multisampling(scenes: Scenes = None, rounds: Rounds = 9):
    """The cost of 2 to 16 samples, and the objects dropped that show at any of four."""
    show(samples.compare(chosen(scenes), rounds))


@app.command()
def budget(plot: Path = Path("budget.png"), scenes: Scenes = None):
    """Plot the objects kept against the time budget."""
    show(options.plot_budgets(chosen(scenes), plot))


@app.command()
def cliffs(
    folder: Annotated[
        Path | None, typer.Option("--release", help="Where `pip install --target` put a release.")
    ] = None,
    rounds: Rounds = 5,
):
    """Scenes where culling gains little: beside a release, and with a budget."""
    loaded = list(chosen(list(workloads.CLIFFS)))
    if folder:
        show(release.compare(folder, loaded, rounds))
    show(options.capped(loaded, rounds))


@app.command()
def scaling(rounds: Rounds = 31):
    """A city 196 times as large, and two cullers in two Python threads."""
    show(options.scaling(rounds))


@app.command(name="boxes")
def million_boxes(
    engines: Annotated[
        Path | None, typer.Option(help="A folder where npm has installed the JavaScript engines.")
    ] = None,
    rounds: Rounds = 9,
):
    """A million boxes, still and moving, beside a flat scan."""
    show(boxes.compare(rounds))
    if engines:
        show(boxes.beside_engines(engines, rounds))


@app.command()
def churn():
    """Frame times over 10,000 frames of change."""
    show(boxes.churn())


@app.command()
def build():
    """The time and memory that 1 and 10 million boxes take."""
    show(boxes.building())


@app.command(name="shadows")
def shadow_casters(rounds: Rounds = 9):
    """Shadow casters in Munich's streets."""
    show(shadows.compare(workloads.munich(), rounds))


@app.command(name="proxies")
def occluder_proxies(rounds: Rounds = 15):
    """A building of 73M triangles, with 143k in its occluder proxies."""
    show(proxies.compare(rounds))


@app.command()
def plants(rounds: Rounds = 9):
    """Plants on terrain: the default path, and then T0 to T3."""
    show(terrain.default_path(rounds))
    show(terrain.published_paths(rounds))


@app.command()
def sight(rounds: Rounds = 9):
    """Sight lines beside embreex, and a viewshed beside GDAL's if that is installed."""
    show(terrain.sight_lines(rounds))
    if shutil.which("gdal_viewshed"):
        show(terrain.viewsheds(rounds))


@app.command()
def render(scenes: Scenes = None, rounds: Rounds = 3):
    """Exact pixel counts and images through a pinhole, beside Embree's packets."""
    loaded = list(chosen(scenes))
    show(exact.rendering(loaded, rounds))
    show(exact.small_images(loaded, rounds))
    show(exact.points(rounds))


@app.command(name="rays")
def any_ray(scenes: Scenes = None, rounds: Rounds = 5):
    """Random rays and a lidar beside Embree, and rays aimed at the seams of closed meshes."""
    loaded = list(chosen(scenes))
    show(rays.random_rays(loaded, rounds))
    show(rays.lidar(loaded, rounds))
    show(rays.leaks(loaded))


@app.command(name="surfaces")
def surface_studies(scenes: Scenes = None, rounds: Rounds = 3):
    """`survey_points` and `exposure` for 200,000 points, beside embreex."""
    show(surfaces.compare(chosen(scenes), rounds))


@app.command(name="clouds")
def point_clouds():
    """What a cloud hides beside its mesh, and loading ten million lidar points. Linux only."""
    show(clouds.accuracy())
    show(clouds.loading())


@app.command(name="footprints")
def building_footprints():
    """Loading 100,000 footprints in each format. Linux only."""
    footprints.main()


@app.command(name="lenses")
def any_lens(
    scenes: Scenes = None,
    names: Annotated[
        list[str] | None, typer.Option("--lens", help=f"Any of: {', '.join(optics.EVERY)}.")
    ] = None,
    rounds: Rounds = 1,
):
    """Each lens beside OpenCV and Embree's packets: projecting, preparing, images and culling."""
    if unknown := set(names or ()) - set(optics.EVERY):
        raise typer.BadParameter(f"no lens is called {', '.join(unknown)}")
    by_name = {name: optics.EVERY[name] for name in names or optics.EVERY}
    show(lenses.alone(by_name, rounds))
    show(lenses.in_scenes(chosen(scenes), by_name, rounds))
    show(lenses.reprojection())


@app.command(name="release")
def beside_a_release(
    folder: Annotated[Path, typer.Argument(help="Where `pip install --target` put a release.")],
    scenes: Scenes = None,
    rounds: Rounds = 101,
):
    """Culling through a pinhole, beside another version of viscull."""
    show(release.compare(folder, chosen(scenes), rounds))


@app.command()
def survey(rounds: Rounds = 3):
    """10,000 cameras in Munich: the time on one core and on all, and the memory. Linux only."""
    show(exact.surveying(rounds))


@app.command()
def pvs(scenes: Scenes = None, rounds: Rounds = 15):
    """Culling without and with a PVS."""
    show(exact.baking(chosen(scenes), rounds))


@app.command(name="baseline")
def two_pass_baseline(scenes: Scenes = None, rounds: Rounds = 7):
    """The masked buffer beside a full one: time by stage, what is culled, and fill rate."""
    show(baseline.frames(chosen(scenes), rounds))
    show(baseline.fill_rate(rounds))


@app.command(name="gpu")
def on_the_gpu(scenes: Scenes = None):
    """What the GPU's culler drops and culls, and its cost with up to ten million boxes."""
    show(gpu.tightness(chosen(scenes)))
    show(gpu.scaling())


@app.command()
def engines(rounds: Rounds = 3, engine: list[str] = list(adapters.STAGES)):  # noqa: B006
    """Frame rates in pygfx, PyVista, Panda3D and Ursina, without and with their adapters."""
    show(adapters.compare(engine, rounds))


@app.command()
def node(
    replay: Annotated[Path, typer.Argument(help="viscull_replay, which CMake builds.")],
    scenes: Scenes = None,
    rounds: Rounds = 5,
):
    """A frame of the npm package in Node, beside the C library's."""
    show(bindings.compare(replay.resolve(), chosen(scenes), rounds))


@app.command()
def start():
    """Loading, the first frame, and the cost of a call."""
    show(options.start_up())


@app.command(name="loading")
def reading_files(rounds: Rounds = 3):
    """Each reader at ten times the size, files past a limit, and importing. Linux only."""
    show(loading.growth(rounds))
    show(loading.refusal_and_import_times())


@app.command(name="ctrl-c")
def stopping():
    """How long Ctrl-C takes to stop long work."""
    show(interrupts.measure())


@app.command(name="memory")
def bytes_used(scenes: Scenes = None):
    """Bytes per triangle and per instance: after a cull, and after rays and reading all back."""
    show(memory.measure(chosen(scenes)))


if __name__ == "__main__":
    app(prog_name="python -m benchmarks")
