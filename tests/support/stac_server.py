"""A loopback STAC API with real COGs, which can speak each catalogue's conventions and can fail."""

import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import numpy as np
from odc.geo.geobox import GeoBox
from rasterio.io import MemoryFile

from geogen.imagery.sentinel2.bands import SPECTRAL

BANDS = ("B02", "B03", "B04", "B08")
VEGETATION, CLOUD = 4, 9


def tile_grid(left=500_040, top=5_000_040, size=120, crs="EPSG:32633"):
    return GeoBox.from_bbox((left, top - 10 * size, left + 10 * size, top), crs, resolution=10)


def ground(grid, band):
    """Reflectance × 10,000 as a function of place, so that all tiles and zones agree."""
    columns, rows = np.meshgrid(np.arange(grid.width) + 0.5, np.arange(grid.height) + 0.5)
    x, y = grid.crs.transformer_to_crs(tile_grid().crs)(*(grid.affine @ (columns, rows)))
    waves = 400 * np.sin(x / 170) + 300 * np.cos(y / 230)
    return np.rint(900 + 150 * list(SPECTRAL).index(band) + waves).astype(np.uint16)


def cog(pixels, grid, nodata=0):
    pixels = pixels.reshape(-1, *grid.shape)
    profile = {"width": grid.width, "height": grid.height, "count": len(pixels), "dtype": pixels.dtype}
    place = {"crs": grid.crs and str(grid.crs), "transform": grid.affine, "nodata": nodata}
    with MemoryFile() as memory:
        with memory.open(driver="COG", compress="deflate", blocksize=128, **profile, **place) as file:
            file.write(pixels)
        return memory.read()


class Stac:
    def __init__(self, url):
        self.url, self.items, self.files, self.requests = url, [], {}, []
        self.page_size, self.method = 100, "POST"
        self.fault = lambda request: None
        """May return a status to answer with, or "cut" to break the reply off."""

    def add(
        self,
        day="2024-06-15",
        grid=None,
        *,
        style="collection-1",
        baseline="05.10",
        bands=BANDS,
        cloud=np.s_[:0],
        hole=np.s_[:0],
        properties=(),
    ):
        """One tile. `cloud` and `hole` index its 20 m pixels; `style` is the catalogue to imitate."""
        grid = grid or tile_grid()
        name = f"S2B_{day}_{len(self.items)}_L2A"
        shifted = float(baseline) >= 4 and style not in ("legacy", "harmonized")
        classes = np.full(grid.zoom_out(2).shape.yx, VEGETATION, np.uint8)
        classes[cloud], classes[hole] = CLOUD, 0
        assets = {}
        for band in (*bands, "SCL"):
            metres = SPECTRAL[band].metres if band in SPECTRAL else 20
            own, pixels = grid.zoom_out(metres // 10), classes
            if band in SPECTRAL:
                seen = (classes > 0).repeat(2, 0).repeat(2, 1)[:: metres // 10, :: metres // 10]
                pixels = (ground(own, band) + np.uint16(1000 * shifted)) * seen
            path = f"/files/{name}/{band}.tif"
            self.files[path] = cog(pixels, own, None if style == "planetary" else 0)
            key, declared = _asset(style, band, metres, -0.1 if float(baseline) >= 4 else 0)
            assets[key] = {"href": self.url + path, **declared}
        fields = {"datetime": f"{day}T10:00:00Z", "eo:cloud_cover": 100 * float((classes == CLOUD).mean())}
        if style == "copernicus":
            fields["processing:version"] = baseline
        else:
            fields |= {"s2:processing_baseline": baseline, "proj:epsg": grid.crs.epsg}
        if style in ("legacy", "unflagged"):
            fields["earthsearch:boa_offset_applied"] = style == "legacy" and float(baseline) >= 4
        collections = {"collection-1": "sentinel-2-c1-l2a", "harmonized": "COPERNICUS_S2_SR_HARMONIZED"}
        outline = grid.extent.to_crs("EPSG:4326", wrapdateline=True)
        self.items.append(
            {
                "type": "Feature",
                "stac_version": "1.0.0",
                "id": name,
                "collection": collections.get(style, "sentinel-2-l2a"),
                "geometry": outline.json,
                "bbox": list(outline.boundingbox),
                "properties": fields | dict(properties),
                "assets": assets,
                "links": [],
            }
        )
        return self.items[-1]

    def reads(self, ending):
        return {request.path for request in self.requests if request.path.endswith(ending)}

    def answer(self, request):
        def link(relation, path, **more):
            return {"rel": relation, "href": self.url + path, **more}

        if request.path in self.files:
            return self.files[request.path]
        if request.path == "/":
            links = [link("search", "/search", method=self.method), link("data", "/collections")]
            return {"type": "Catalog", "stac_version": "1.0.0", "id": "loopback", "links": links}
        if request.path == "/collections":
            names = {
                "landsat-c2-l2",
                "sentinel-2-l1c",
                "sentinel-2-l2a",
                *(i["collection"] for i in self.items),
            }
            return {"collections": [{"id": name} for name in sorted(names)], "links": []}
        if request.path.startswith("/collections/"):
            return {"type": "Collection", "id": request.path.rpartition("/")[2], "links": [link("root", "/")]}
        if request.path != "/search":
            return None
        wanted = request.fields.get("collections")
        wanted = wanted.split(",") if isinstance(wanted, str) else wanted
        items = [item for item in self.items if not wanted or item["collection"] in wanted]
        start = int(request.fields.get("token", 0))
        end = start + self.page_size
        following = link("next", "/search", method="POST", body={"token": end}, merge=True)
        if self.method == "GET":
            following = link("next", f"/search?token={end}&collections={','.join(wanted or ())}")
        return {"features": items[start:end], "links": [following] if end < len(items) else []}


def _asset(style, band, metres, offset):
    if style == "copernicus":
        return f"{band}_{metres}m", {"raster:scale": 0.0001, "raster:offset": offset}
    if style in ("planetary", "harmonized"):
        return band, {}
    if band == "SCL":
        return "scl", {}
    return SPECTRAL[band].names[0], {"raster:bands": [{"nodata": 0, "scale": 0.0001, "offset": offset}]}


@contextmanager
def stac_server():
    """Yields a `Stac`. It filters by collection alone, and leaves place and time to the client."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            address = urlsplit(self.path)
            posted = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            fields = dict(parse_qsl(address.query)) | json.loads(posted or "{}")
            request = SimpleNamespace(
                method=self.command, path=address.path, fields=fields, headers=self.headers
            )
            stac.requests.append(request)
            fault, body = stac.fault(request), stac.answer(request)
            status, headers = 200, {"Accept-Ranges": "bytes"}
            if isinstance(fault, int) or body is None:
                status = fault if isinstance(fault, int) else 404
                body = {"description": "the server's own reason"}
            body = body if isinstance(body, bytes) else json.dumps(body).encode()
            if status == 200 and (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
                first, last = int(span[1]), min(int(span[2]), len(body) - 1)
                headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
                status, body = 206, body[first : last + 1]
            self.send_response(status)
            for name, value in (headers | {"Content-Length": str(len(body))}).items():
                self.send_header(name, value)
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body[: len(body) // 2] if fault == "cut" else body)

        do_GET = do_POST = do_HEAD = respond

        def log_message(self, *args):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        stac = Stac(f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield stac
        finally:
            server.shutdown()
