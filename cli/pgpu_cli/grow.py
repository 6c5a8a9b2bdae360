"""`pgpu grow`."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from pgpu.models.base import get_engines
from pgpu.plugins.loading import wrap_user_errors
from pgpu.runtime.cores import MIN_PARALLEL_NODES
from pgpu.runtime.files import validate_path
from pgpu.runtime.limits import get_available_cores, require_address_space
from pgpu_cli import options
from pgpu_cli.model_options import add_model_options, parse_model_options
from pgpu_cli.progress import monitor_run

_OUT_HELP = "A .npz, .graphml, .csv, .png, .svg or .pdf file to write. Repeat it for several."
_ZOOM_HELP = "Draw only this window: left,bottom,right,top, such as 0.4,0.4,0.6,0.6."


@add_model_options
def grow(
    context: typer.Context,
    seed: options.Seed = 1,
    replicate: Annotated[int, options.make_integer_option("replicate", "Its index, from 0.")] = 0,
    out: Annotated[list[Path] | None, typer.Option(metavar="FILE", help=_OUT_HELP)] = None,
    zoom: Annotated[str | None, typer.Option(metavar="WINDOW", help=_ZOOM_HELP)] = None,
    workers: options.Workers = None,
    device: options.Device = "auto",
    engine: options.Engine = "auto",
) -> None:
    """Grow one network, and save or draw it.

    The same model, seed and replicate reproduce the network of that row of a sweep.
    """
    with monitor_run():
        (model,) = parse_model_options(context.params, single=True)
        from pgpu.io.write import IMAGE_SUFFIXES, validate_output_paths, write
        from pgpu.pipeline import growth

        bounds = None if zoom is None else zoom.split(",")
        out = [validate_path("out", path) for path in out or []]
        validate_output_paths(out, bounds, "out")
        window = None
        if bounds is not None:
            left, bottom, right, top = map(float, bounds)
            window = left, bottom, right, top
        suffixes = {path.suffix.lower() for path in out} - {".npz"}
        # Text files are written with Arrow, whose address space is budgeted under pandas.
        libraries = {"matplotlib" if suffix in IMAGE_SUFFIXES else "pandas" for suffix in suffixes}
        unused = {"matplotlib", "pandas"} - libraries
        core_count = (workers or get_available_cores()) if model.nodes >= MIN_PARALLEL_NODES else 1
        require_address_space(model.memory(), threads=core_count - 1, unused=unused)
        networks = growth.grow_replicates(model, replicate, 1, seed, device, engine, workers)
        user_error_context = wrap_user_errors(f"growing replicate {replicate} of {model.label}")
        with contextlib.nullcontext() if model.built_in else user_error_context:
            net = next(networks)
        print(f"{model.label} seed={seed} replicate={replicate}")
        facts = (f"{name}: {fact}" for name, fact in net.facts.items())
        size = f"nodes: {net.nodes:,}", f"edges: {len(net.edges):,}"
        print(*size, f"max degree: {net.degrees.max(initial=0):,}", *facts, sep=", ")
        if net.blurred:
            print(f"Note: {net.blurred}.")
        if len(get_engines(model)) == 1 and (device == "cuda" or engine != "auto"):
            print(f"Note: {model.name} has one engine, on the CPU.")
        for path in out:
            files = write(net, path, window if path.suffix.lower() in IMAGE_SUFFIXES else None)
            print("Wrote", " and ".join(map(str, files)))
        if not out:
            print("Nothing was written: give --out FILE to save or draw it.")
