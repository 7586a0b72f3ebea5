"""Which reader a file needs. Its first bytes decide, since exports are often saved under any name."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from geogen.aoi.vectors.packing import opened
from geogen.core.files import file_stamp
from geogen.errors import InputError
from geogen.osm.bounds import Region
from geogen.osm.features import Shape
from geogen.osm.read.notes import OSM_CREDIT, Notes

_PEEK = 4096
_LARGE_EXTRACT, _LARGE_TABLE = 1_000_000, 30_000_000
_EXTRACTS = ("pbf", "xml", "overpass")


@dataclass(frozen=True)
class MapFile:
    path: Path
    layer: str
    """Empty for all."""
    name: str
    """For messages and tags."""
    stamp: str
    """Changes whenever the content does."""
    option: str = "--osm"
    """Or --add, or --remove."""
    cover: str = ""
    """What --add draws it as."""

    def is_large(self) -> bool:
        """Whether reading only a region of it saves time."""
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        size = sum(file.stat().st_size for file in files)
        if size < _LARGE_EXTRACT:
            return False
        kind = _format(self.path)
        return kind in _EXTRACTS or (kind == "table" and size > _LARGE_TABLE)

    def shapes(self, region: Region, notes: Notes, *, alone: bool) -> Iterator[Shape]:
        """At least those that meet `region`. A file that is not `alone` gives all its coastline."""
        kind = _format(self.path)
        if self.option != "--osm":
            from geogen.osm.read.tables.changes import changed_shapes

            if kind in _EXTRACTS:
                raise InputError(
                    f"{self.name} is an OSM file. Give it to --osm, or give {self.option} a vector file."
                )
            return changed_shapes(self.path, self.layer, self.name, self.cover, region, notes)
        notes.credits.append(OSM_CREDIT)
        if kind in _EXTRACTS:
            from geogen.osm.read.extracts.shapes import extract_shapes

            return extract_shapes(self.path, kind, self.stamp, self.name, region, notes, alone)
        from geogen.osm.read.tables.tagged import graphml_shapes, tagged_shapes

        if kind == "graphml":
            return graphml_shapes(self.path, notes)
        return tagged_shapes(self.path, self.layer, self.name, region, notes)


def map_stamp(path: Path) -> str:
    """Changes whenever the map does, also through a GeoPackage's unsaved edits or a shapefile's table."""
    suffixes = (".dbf", ".DBF", ".prj", ".PRJ") if path.suffix.lower() == ".shp" else ()
    companions = [Path(f"{path}-wal"), *map(path.with_suffix, suffixes)]
    files = [path, *(file for file in companions if file.exists() and file.stat().st_size)]
    return " ".join(map(file_stamp, files))


def _format(path: Path) -> str:
    if path.is_dir():
        return "table"
    with opened(path) as (content, _):
        head = content.read(_PEEK)
    if b"OSMHeader" in head[:32]:
        return "pbf"
    text = head.decode(json.detect_encoding(head), "ignore").lstrip()
    if text.startswith("{"):
        return "overpass" if '"elements"' in text and '"features"' not in text else "json"
    if not text.startswith("<"):
        return "table"
    if "<osmChange" in text:
        raise InputError(f"{path} is a list of changes, not a map. Apply it with `osmium apply-changes`.")
    if "<html" in text.lower():
        raise InputError(f"{path} is a web page, not a map: its download failed. Download it again.")
    return "xml" if "<osm" in text else "graphml" if "<graphml" in text else "table"
