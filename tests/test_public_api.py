"""A released name, argument or flag is kept forever. New ones are added to the sample by hand."""

import pkgutil
import subprocess
import sys
from pathlib import Path

import typer

import viscull as vc
from docs.make_reference import MODULES, entries
from viscull.app._cli import _app

PINNED = Path(__file__).parent / "samples" / "public-api.txt"


def public_api():
    for module in MODULES:
        for entry in entries(module):
            yield f"{module}.{entry.name}{entry.signature}"
            for member in entry.members:
                yield f"{module}.{entry.name}.{member.name}{member.signature}"
    main = typer.main.get_command(_app)
    for name, command in {"": main, **main.commands}.items():
        for each in command.params:
            yield f"$ viscull {name} {'/'.join(each.opts + each.secondary_opts)} = {each.default}"


def test_the_names_signatures_and_flags_are_those_that_are_pinned():
    assert list(public_api()) == PINNED.read_text("utf-8").splitlines()


def test_nothing_else_looks_public():
    packages = {"adapters", "app", "classic", "exact", "gpu", "io"}
    assert {name for name in dir(vc) if name[0] != "_"} - packages == set(vc.__all__)
    modules = {
        each.name
        for each in pkgutil.walk_packages(vc.__path__, "viscull.")
        if "._" not in each.name
    }
    assert modules == {
        *MODULES[1:],
        *(f"viscull.{name}" for name in packages),
        "viscull.app.viewer",
    }


def test_importing_loads_no_other_package_than_numpy():
    code = (
        "import numpy, sys; old = set(sys.modules); import viscull; print(*set(sys.modules) - old)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {name.partition(".")[0] for name in loaded} - sys.stdlib_module_names <= {
        "numpy",
        "viscull",
    }
