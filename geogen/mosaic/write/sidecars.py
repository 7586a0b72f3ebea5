"""What a file cannot hold itself, in the files beside it that GDAL reads."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from affine import dumpsw

from geogen.core.formats import WORLD_FILES, format_of
from geogen.mosaic.job import Raster


def write_sidecars(raster: Raster, path: Path) -> None:
    """The classes' names and colours and, for a PNG or JPEG, the place and the tags."""
    world_file = WORLD_FILES.get(format_of(path) or "")
    if not (world_file or any(band.classes or band.palette for band in raster.bands)):
        return
    root = Element("PAMDataset")
    if world_file:
        path.with_suffix(world_file).write_text(dumpsw(raster.grid.affine), encoding="ascii")
        if raster.grid.crs:
            SubElement(root, "SRS").text = raster.grid.crs.wkt
        SubElement(root, "GeoTransform").text = ", ".join(map(repr, raster.grid.affine.to_gdal()))
    tags = SubElement(root, "Metadata")
    for key, value in raster.tags.items():
        if world_file or key == "TIFFTAG_SOFTWARE":
            SubElement(tags, "MDI", key=key).text = value
    for number, band in enumerate(raster.bands, 1):
        entry = SubElement(root, "PAMRasterBand", band=str(number))
        if band.name:
            SubElement(entry, "Description").text = band.name
        if band.classes:
            names = SubElement(entry, "CategoryNames")
            for index in range(max(band.classes) + 1):
                SubElement(names, "Category").text = band.classes.get(index, "")
        if band.palette:
            table = SubElement(entry, "ColorTable")
            for colour in band.colour_table():
                SubElement(table, "Entry", {f"c{n}": str(part) for n, part in enumerate(colour, 1)})
    indent(root)
    ElementTree(root).write(f"{path}.aux.xml", encoding="utf-8")
