const { layers, metres } = JSON.parse(document.getElementById("data").textContent);
const [swipe, divider, view, ndvi] = ["swipe", "divider", "view", "ndvi"].map((id) => document.getElementById(id));

// The map's unit is a metre of ground, so at zoom z a metre takes 2^z pixels.
const map = L.map("map", { crs: L.CRS.Simple, attributionControl: false, zoomSnap: 0, minZoom: -30 });
const extents = layers.map((layer) => L.latLngBounds(layer.bounds));
const size = (bounds) => (bounds.getEast() - bounds.getWest()) * (bounds.getNorth() - bounds.getSouth());
const all = L.latLngBounds(layers.flatMap((layer) => layer.bounds));
const home = extents.reduce((a, b) => (size(a) <= size(b) ? a : b));
map.fitBounds(home);
map.setMaxZoom(Math.max(map.getZoom(), Math.log2(16 / Math.min(...layers.map((layer) => layer.pixel)))));
map.setMinZoom(Math.min(map.getZoom(), map.getBoundsZoom(all)) - 1);
if (metres) L.control.scale({ imperial: false, maxWidth: 140 }).addTo(map);

const picture = (layer) => layer.pictures[view.value] ?? Object.values(layer.pictures)[0];
const overlays = layers.map((layer, index) => {
  map.createPane(`side${index}`);
  return L.imageOverlay(picture(layer), extents[index], { pane: `side${index}`, alt: layer.name }).addTo(map);
});

function refresh() {
  overlays.forEach((overlay, index) => {
    overlay.getElement().classList.toggle("enlarged", layers[index].pixel * 2 ** map.getZoom() > 2);
  });
  if (layers.length < 2) return;
  const { x: left, y: top } = map.containerPointToLayerPoint([0, 0]);
  const { x: width, y: height } = map.getSize();
  const edges = [left, left + (width * swipe.value) / 100, left + width];
  overlays.forEach((overlay, index) => {
    overlay.getPane().style.clipPath =
      `xywh(${edges[index]}px ${top}px ${edges[index + 1] - edges[index]}px ${height}px)`;
  });
  divider.parentElement.style.setProperty("--at", `${swipe.value}%`);
}

function show() {
  overlays.forEach((overlay, index) => overlay.setUrl(picture(layers[index])));
  if (ndvi) ndvi.hidden = view.value !== "NDVI";
}

swipe.hidden = divider.hidden = layers.length < 2;
view.hidden = view.length < 2;
swipe.addEventListener("input", refresh);
view.addEventListener("change", show);
map.on("move zoom viewreset resize", refresh);
// Until it is first used, the map fits its window, as when a phone is turned.
let used = false;
for (const kind of ["pointerdown", "wheel", "keydown"]) addEventListener(kind, () => (used = true), true);
new ResizeObserver(() => {
  map.invalidateSize();
  if (!used) map.fitBounds(home, { animate: false });
}).observe(map.getContainer());
show();
refresh();
