"""Items from a STAC API or a static catalogue."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urljoin, urlsplit

import pystac
import requests
import shapely
from odc.geo import Geometry
from pystac_client import ItemSearch
from pystac_client.stac_api_io import StacApiIO

from geogen.aoi.projections import WGS84, projected
from geogen.core import web
from geogen.errors import InputError, SourceError
from geogen.imagery.stac.dates import DateRange

CATALOGS = {
    "earth-search": "https://earth-search.aws.element84.com/v1",
    "planetary-computer": "https://planetarycomputer.microsoft.com/api/stac/v1",
}
PAGE = 100
"""Items asked for at once. Earth Search fails on much larger replies."""
MOST_ITEMS = 5000
"""Of one search; also the most files that a walk of a static catalogue reads."""
_READERS = 8
_NARROW = "Choose a smaller area or fewer dates, or give the address of one collection."


def open_catalog(catalog: str) -> Catalog:
    """From a name in `CATALOGS`, or the address of an API, a static catalogue, a collection or an item."""
    spelt = "".join(filter(str.isalnum, catalog)).lower()
    for name, url in CATALOGS.items():
        if spelt == name.replace("-", ""):
            return Catalog(url, name)
    if not catalog.strip().lower().startswith(("http://", "https://")):
        raise InputError(
            f"There is no catalogue '{web.redacted(catalog)}'. "
            f"Give {', '.join(CATALOGS)} or a STAC address that starts with https://."
        )
    return Catalog(catalog.strip(), web.host(catalog.strip()))


def footprint(item: pystac.Item) -> shapely.Geometry:
    """In degrees. An item that gives none may be anywhere."""
    if item.geometry:
        return shapely.make_valid(shapely.geometry.shape(item.geometry))
    return _box(item.bbox or (-180, -90, 180, 90))


def in_degrees(geometry: Geometry) -> shapely.Geometry:
    """The shape's box in longitude and latitude, cut in two if it crosses the antimeridian."""
    return _box(_bounds(geometry))


class Catalog:
    def __init__(self, url: str, label: str) -> None:
        self.label = label
        """Safe for messages and tags."""
        self._io = _Requests(url, label)
        with self._understanding():
            self._url, self._page = url, self._io.read_json(url)
            self.collection: str | None = self._page["id"] if self._page.get("type") == "Collection" else None
            """The one collection that the address names, if it does."""
            self._api_url, self._api = url, self._page
            if self.collection and (root := _link(self._page, url, "root")):
                self._api_url, self._api = root, self._io.read_json(root)

    def collections(self) -> list[str]:
        """The names that an API lists; none for a static catalogue."""
        with self._understanding():
            listing = _link(self._api, self._api_url, "data")
            pages = islice(self._io.get_pages(listing), PAGE) if listing else ()
            return [collection["id"] for page in pages for collection in page["collections"]]

    def search(
        self, geometry: Geometry, collections: Sequence[str] = (), dates: DateRange | None = None
    ) -> list[pystac.Item]:
        """The items that touch the shape's box. `collections` narrows the search of a whole API."""
        region, items = in_degrees(geometry), {}
        with self._understanding():
            if _link(self._api, self._api_url, "search"):
                found = self._ask(geometry, [self.collection] if self.collection else collections, dates)
            else:
                found = self._walk(region)
            for count, (fields, url) in enumerate(found):
                if count == MOST_ITEMS:
                    raise SourceError(f"{self.label} has more than {MOST_ITEMS:,} items for this. {_NARROW}")
                item = pystac.Item.from_dict(fields | {"links": []}, preserve_dict=False)
                base = _link(fields, url, "self") if url == self._api_url else url
                for asset in item.assets.values():
                    asset.href = urljoin(base or url, asset.href)
                item.collection_id = fields.get("collection")
                item.datetime = item.datetime or item.common_metadata.start_datetime
                in_time = not (dates and item.datetime) or dates.holds(item.datetime)
                if in_time and footprint(item).intersects(region):
                    items[item.collection_id, item.id] = item
        return list(items.values())

    def _ask(
        self, geometry: Geometry, collections: Sequence[str], dates: DateRange | None
    ) -> Iterator[tuple[dict[str, Any], str]]:
        links = [link for link in self._api["links"] if link["rel"] == "search"]
        link = max(links, key=lambda link: link.get("method") == "POST")
        search = ItemSearch(
            urljoin(self._api_url, link["href"]),
            method=link.get("method", "GET"),
            stac_io=self._io,
            collections=list(collections) or None,
            bbox=_bounds(geometry),
            datetime=dates,
            limit=PAGE,
        )
        return ((fields, self._api_url) for fields in search.items_as_dicts())

    def _walk(self, region: shapely.Geometry) -> Iterator[tuple[dict[str, Any], str]]:
        """A static catalogue's items, passing over the collections that lie elsewhere."""
        level, seen = {self._url: self._page}, {self._url}
        while level:
            yield from ((page, url) for url, page in level.items() if page.get("type") == "Feature")
            below = {href for url, page in level.items() for href in _below(page, url, region)} - seen
            seen |= below
            if len(seen) > MOST_ITEMS:
                raise SourceError(f"{self.label} has more than {MOST_ITEMS:,} files to read. {_NARROW}")
            with ThreadPoolExecutor(_READERS) as pool:
                level = dict(zip(sorted(below), pool.map(self._io.read_json, sorted(below)), strict=True))

    @contextmanager
    def _understanding(self) -> Iterator[None]:
        try:
            yield
        except (
            ValueError,
            LookupError,
            TypeError,
            AttributeError,
            pystac.STACError,
            pystac.STACTypeError,
            shapely.errors.ShapelyError,
        ) as error:
            raise SourceError(
                f"The reply of {self.label} is not valid STAC ({type(error).__name__}). "
                "Check that the address is the root of a STAC API or catalogue."
            ) from error


class _Requests(StacApiIO):
    """pystac-client's paging over our session, which has timeouts and retries POST too."""

    def __init__(self, url: str, label: str) -> None:
        super().__init__()
        self.session = web.session()
        self._url, self._label = url, label

    def read_json(self, source: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        page = super().read_json(source, *args, **kwargs)
        # An error in a 200 reply would pass for the last page.
        if not {"stac_version", "features", "collections", "links"} & page.keys():
            raise ValueError("no STAC field")
        return page

    def read_text(self, source: Any, *args: Any, **kwargs: Any) -> str:
        # The original opens any other text as a local file, which a server must not be able to ask for.
        if isinstance(source, pystac.Link):
            return super().read_text(source, *args, **kwargs)
        return self.request(str(source), *args, **kwargs)

    def request(
        self,
        href: str,
        method: str | None = None,
        headers: dict[str, str] | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> str:
        post = (method or "GET").upper() == "POST"
        query, login = {} if post else dict(parameters or {}), None
        if web.host(href) == web.host(self._url):  # the user's key or password goes to that server alone
            present = dict(parse_qsl(urlsplit(href).query))
            query |= {name: key for name, key in parse_qsl(urlsplit(self._url).query) if name not in present}
            user, password = requests.utils.get_auth_from_url(self._url)
            login = (user, password) if user else None
        with web.reaching("The catalogue", href):
            reply = self.session.request(
                "POST" if post else "GET",
                href,
                params=query,
                json=parameters if post else None,
                headers=headers,
                auth=login,
            )
        if not reply.ok:
            raise SourceError(
                f"The catalogue {self._label} refused a request ({web.reason(reply)}). "
                "Check the address, try again later, or use another catalogue."
            )
        return reply.content.decode("utf-8-sig")


def _link(page: dict[str, Any], url: str, relation: str) -> str | None:
    return next(
        (urljoin(url, link["href"]) for link in page.get("links", ()) if link["rel"] == relation), None
    )


def _below(page: dict[str, Any], url: str, region: shapely.Geometry) -> list[str]:
    boxes = page.get("extent", {}).get("spatial", {}).get("bbox")
    if page.get("type") == "Feature" or (boxes and not any(_box(box).intersects(region) for box in boxes)):
        return []
    return [urljoin(url, link["href"]) for link in page["links"] if link["rel"] in ("child", "item")]


def _bounds(geometry: Geometry) -> tuple[float, float, float, float]:
    """As STAC wants them: across the antimeridian, west is above east."""
    outline = projected(geometry, WGS84)
    west, south, east, north = outline.boundingbox
    if east - west > 180 and geometry.crs and geometry.crs.projected:
        longitudes = shapely.get_coordinates(outline.geom)[:, 0] % 360
        west, east = float(longitudes.min()), float(longitudes.max())
    west, east = (side - 360 * round(side / 360) for side in (west, east))
    return west, south, east, north


def _box(bounds: Sequence[float]) -> shapely.Geometry:
    (west, south), (east, north) = bounds[:2], bounds[len(bounds) // 2 :][:2]  # heights may lie between
    if west <= east:
        return shapely.box(west, south, east, north)
    return shapely.box(west, south, 180, north) | shapely.box(-180, south, east, north)
