"""The commands. Each is one call of the public function of the same name."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

import geogen

from . import options as o
from . import reports
from .process import run_as_process
from .reports import Report
from .running import takes
from .words import settings, with_whole_boxes


class _Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        return super().parse_args(ctx, with_whole_boxes(args))


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one: the parser would keep the last, silently."""
        *_, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if given.count(option) > 1 and not (option.multiple or getattr(option, "is_flag", False)):
                ctx.fail(f"{option.opts[0]} takes one value, and was given more than once. Keep one.")
        return super().parse_args(ctx, args)


class _App(typer.Typer):
    def command(self, name: str | None = None, **settings: Any) -> Any:
        return super().command(name, cls=_Command, **settings)


def _group(text: str) -> typer.Typer:
    # Plain help loads no rich, and never reads a user's words as markup.
    return _App(
        cls=_Commands,
        help=text,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )


app = _group("Georeferenced imagery, generated from maps and Sentinel-2.")
dataset = _group("Build training pairs from your own imagery.")
app.add_typer(dataset, name="dataset")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"geogen {geogen.__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def _rasters(function: Any, given: dict[str, Any]) -> Report:
    return reports.of_rasters(function(**given, as_array=False), given.get("dry_run", False))


@app.command()
@takes(
    *(*o.AREA, *o.OSM, *o.CHANGES, o.MAP, *o.GUIDING_SCENE, o.PICTURE, o.LABELS, o.RES, o.CRS),
    *(o.ALLOW_EMPTY, *o.APPEARANCE, *o.PROMPT, *o.RUN),
)
def synth(**given: Any) -> Report:
    """Turn OpenStreetMap into aerial imagery.

    With --scene or --date, it has the real place's colours. With --osm and no area, it covers that file.

    \b
    geogen synth --bbox 7.41,43.72,7.44,43.75 --out sat.tif
    geogen synth --place Bolzano --date 2024-06 --out bolzano.tif
    """
    return _rasters(geogen.synth, given)


@app.command()
@takes(
    o.SCENES,
    o.option(
        "--out",
        str,
        "PATH",
        f"The file (.nc, .zarr, {o.FORMATS}), or a folder for several scenes. Default: beside the input.",
    ),
    *(*o.AREA, o.DATE, o.CATALOG, o.INPUT_BANDS, o.ONLY, o.SAMPLES, *o.RUN),
)
def superres(**given: Any) -> Report:
    """Take Sentinel-2 from 10 m to 2.5 m.

    An area crops the scene. With --date and no scene, one is fetched first.

    \b
    geogen superres scene.tif
    """
    return _rasters(geogen.superres, given)


@app.command()
@takes(
    o.argument("photo", str, "ORTHO", "The orthophoto to paint into. It is left as it is."),
    *(*o.OSM, *o.CHANGES, o.PICTURE, o.LABELS, o.PHOTO_BANDS, o.STYLE, o.MODEL, o.SEED, o.STEPS, o.DEVICE),
    *(o.CLUSTER, o.MAX_AREA, o.OVERWRITE, o.DRY_RUN),
)
def edit(**given: Any) -> Report:
    """Paint planned changes into a real orthophoto.

    \b
    geogen edit ortho.tif --remove hall.gpkg --add building=houses.gpkg --out after.tif
    """
    return _rasters(geogen.edit, given)


@app.command()
@takes(*o.VIEWING)
def view(**given: Any) -> Report:
    """Make a web page of a raster, or of two to swipe between.

    The page is one file, and works offline.

    \b
    geogen view before.tif after.tif --out page.html
    """
    page = geogen.view(**given)
    return Report(f"Wrote {page.path}", page.summary())


@app.command()
@takes(
    *(*o.AREA, *o.OSM, *o.CHANGES, o.PICTURE, o.RES, o.CRS, o.SEED),
    *(o.MAP_STYLE, o.ZOOM, o.ALLOW_EMPTY, o.MAX_AREA, o.OVERWRITE, o.DRY_RUN),
)
def render(**given: Any) -> Report:
    """Draw the map that synth works from."""
    return _rasters(geogen.render, given)


@app.command()
@takes(
    *(*o.AREA, o.DATE.replace(default=o.DATE.empty), o.CATALOG, o.FETCHED_BANDS),
    o.out("FILE", f"The file to write: .nc, .zarr, {o.FORMATS}."),
    *(o.MAX_AREA, o.OVERWRITE, o.DRY_RUN),
)
def fetch(**given: Any) -> Report:
    """Download the clearest Sentinel-2 scene of an area."""
    return _rasters(geogen.fetch, given)


@dataset.command("synth")
@takes(*o.PAIRS, *o.OSM)
def dataset_synth(**given: Any) -> Report:
    """Pair imagery with its map."""
    return reports.of_dataset(geogen.dataset("synth", **given))


@dataset.command("superres")
@takes(*o.PAIRS, *o.TRUE_PAIRS, o.CLASS_MAP)
def dataset_superres(**given: Any) -> Report:
    """Pair imagery with Sentinel-2, simulated or true."""
    return reports.of_dataset(geogen.dataset("superres", **given))


@dataset.command("pack")
@takes(*o.PACKING)
def dataset_pack(**given: Any) -> Report:
    """Make a small copy of a dataset, to carry to a GPU host."""
    from geogen.datasets.pack import pack

    return reports.of_dataset(pack(**given))


@app.command()
@takes(*o.TRAINING)
def train(**given: Any) -> Report:
    """Tune the bundled model on datasets, or train a new one."""
    given["options"] = settings(given.get("options", []))
    return reports.of_training(geogen.train(**given))


@app.command("eval")
@takes(*o.EVALUATION)
def evaluate(**given: Any) -> Report:
    """Score a model on a dataset's validation ground."""
    return reports.of_evaluation(geogen.eval(**given), given["out"])


@app.command()
@takes(o.argument("names", list[str], "MODEL", "A name, folder or hub id.", required=False))
def models(**given: Any) -> Report:
    """List the installed models, or print a model's whole card."""
    names = given.get("names", [])
    return reports.of_models(geogen.models(*names), whole_cards=bool(names))


def main() -> None:
    run_as_process(lambda: app(prog_name="geogen"))
