"""From bands as they are stored to a scene that knows what each of them is."""

import math
from collections.abc import Sequence
from dataclasses import replace

from geogen.errors import InputError
from geogen.imagery.recognition import names as naming
from geogen.imagery.recognition.repeats import find_repeat, has_steps
from geogen.imagery.recognition.samples import Sample, take_samples
from geogen.imagery.recognition.values import Light, bounded_meaning, find_bounds, looks_like_classes
from geogen.imagery.scene import Meaning, Scene, SceneBand
from geogen.imagery.sentinel2.bands import CLASSES, COLOURS, SPECTRAL, VISIBLE, is_index, is_layer


def recognise(scene: Scene, names: Sequence[str] | None, documented: bool = False) -> Scene:
    """`names` are the user's. A `documented` product's XML says all, and its pixels are slow to read."""
    if names is not None:
        scene = _renamed(scene, names)
    try:
        samples = [Sample()] * len(scene.bands) if documented else take_samples(scene.bands)
    finally:
        scene.close()
    return _Recognition(scene, samples, trust_names=names is not None).scene


class _Recognition:
    def __init__(self, scene: Scene, samples: Sequence[Sample], trust_names: bool) -> None:
        self._stored, self._samples, self._remarks = scene, samples, list[str]()
        self._landsat = bool(naming.landsat_bands(scene))
        ids = naming.named_ids(scene)
        self._bands = [self._with_repeat(*each) for each in zip(scene.bands, ids, samples, strict=True)]
        assumed = not trust_names and self._drop_false_names()
        assumed |= not any(band.id in SPECTRAL for band in self._bands)
        self._find_classes(assumed)
        self._find_bounds()
        assumed = assumed and self._assume_ids()
        if not assumed and set(VISIBLE) <= {band.id for band in self._bands}:
            self._mark_colours()
        self._find_meanings()
        found = replace(scene, bands=tuple(self._bands), remarks=tuple(self._remarks))
        self.scene = replace(found, is_sentinel2=naming.is_sentinel2(found, assumed))

    def _with_repeat(self, band: SceneBand, named: str | None, sample: Sample) -> SceneBand:
        metres, own = self._stored.metadata.pixel_size, None
        if metres:
            metres *= math.sqrt(
                abs(band.source.grid.affine.determinant / self._stored.grid.affine.determinant)
            )
        if named in SPECTRAL and not self._landsat:
            own = SPECTRAL[named].metres
        repeat = find_repeat(sample, metres, own)
        return replace(band, id=named, repeat=repeat, stepped=not repeat and has_steps(sample))

    def _drop_false_names(self) -> bool:
        """Those that only count, and one name on every band, which is an exporter's default."""
        named = [band for band in self._bands if not (band.info.categorical or is_layer(band.info.name))]
        counting = not self._landsat and naming.only_count(named)
        if counting:
            self._remarks.append(
                f"the names {named[0].info.name} to {named[-1].info.name} only count its bands."
            )
        elif len(named) < 2 or len({band.info.name for band in named}) > 1 or not named[0].info.name:
            return False
        self._bands = [replace(band, id=None) if band in named else band for band in self._bands]
        return True

    def _find_classes(self, assumed: bool) -> None:
        seen, at_end = [], True
        factors = (band.repeat.factor if band.repeat else 1 for band in self._bands)
        alike = list(map(looks_like_classes, self._samples, factors, strict=True))
        if len(alike) > 2 and all(alike) and self._samples[0].quantile(1) > 255:  # a scene of flat fields
            alike = [False] * len(alike)
        for index, band in reversed(list(enumerate(self._bands))):
            sample, suggested = self._samples[index], is_layer(band.info.name) or band.id == CLASSES
            if band.info.categorical or (suggested and band.id not in SPECTRAL):
                self._set_classes(index, CLASSES if band.id == CLASSES else None)
                continue
            # A dark band over water can be flat too, so its place in a usual stack speaks for it.
            in_stack = assumed and (
                (not at_end and len(self._bands) >= 10)
                or (index + 1 in naming.USUAL_COUNTS and sample.distinct.size < 2)
            )
            open_question = suggested or not (band.id or in_stack or is_index(band.info.name))
            if open_question and band.info.colour not in COLOURS.values() and alike[index]:
                self._set_classes(index, CLASSES if self._is_scene_classes(index) else None)
                seen.append(index)
            else:
                at_end = False
        if seen:
            self._remarks.append(
                f"classes or flags, by their values, which are only repeated: {self._listed(seen)}."
            )

    def _is_scene_classes(self, index: int) -> bool:
        """Sentinel-2's run from 0 to 11, and most ground is in those from 4 on."""
        sample = self._samples[index]
        whole = not (sample.distinct % 1).any() and 4 <= sample.quantile(0.5) <= sample.quantile(1) <= 11
        taken = any(band.id == CLASSES for band in self._bands)
        return whole and len(self._bands) > 3 and not (taken or self._bands[index].info.name)

    def _set_classes(self, index: int, named: str | None) -> None:
        band = self._bands[index]
        self._bands[index] = replace(band, id=named, info=replace(band.info, categorical=True), repeat=None)

    def _find_bounds(self) -> None:
        alone = len(self._bands) == 1
        for index, (band, sample) in enumerate(zip(self._bands, self._samples, strict=True)):
            name = band.info.name or (band.source.stem if alone else None)
            if not (band.id or band.info.categorical) and (bounds := find_bounds(name, band, sample, alone)):
                self._bands[index] = replace(band, meaning=bounded_meaning(bounds, sample, is_index(name)))
                kept = f"an index, kept from {bounds[0]:g} to {bounds[1]:g}"
                what = "a signed quantity, not reflectance" if math.isinf(bounds[1]) else kept
                self._remarks.append(f"{what}: {self._listed([index])}.")

    def _assume_ids(self) -> bool:
        light = self._light()
        guesses = naming.assume_ids([self._bands[i] for i in light], [self._samples[i] for i in light])
        for index, guess in zip(light, guesses, strict=True):
            self._bands[index] = replace(self._bands[index], id=guess)
        for index in light[len(SPECTRAL) :]:
            self._set_classes(index, None)
        said = f"assuming {', '.join(guess or '?' for guess in guesses[: len(SPECTRAL)])}"
        if light[len(SPECTRAL) :]:
            said += f", and that the layers after the {len(SPECTRAL)}th hold classes or quality"
        tagged = [self._bands[index].info.colour for index in light]
        if light and sorted(tagged) != sorted(COLOURS.values()):  # a picture says what its bands are
            said = said if any(guesses) else "taking each band on its own"
            self._remarks.append(f"no usable band names, so {said}. Use --bands to name them.")
        return bool(light)

    def _mark_colours(self) -> None:
        ids = [band.id for band in self._bands]
        colours = {ids.index(band): colour for band, colour in COLOURS.items()}
        for index, band in enumerate(self._bands):
            if not band.info.categorical:
                info = replace(band.info, colour=colours.get(index, "undefined"))
                self._bands[index] = replace(band, info=info)

    def _find_meanings(self) -> None:
        light = Light(replace(self._stored, bands=tuple(self._bands)), self._samples, self._landsat)
        for index in self._light():
            band = self._bands[index]
            self._bands[index] = replace(band, meaning=light.meaning(band, self._samples[index]))
        if light.found_offset:
            self._remarks.append(
                "its darkest ground shows ESA's offset of 1000, which no tag states. It is kept."
            )
        pairs = zip(self._bands, self._samples, strict=True)
        if fills := {fill for band, sample in pairs for fill in sample.fills if fill in band.meaning.fills}:
            listed = " and ".join(f"{fill:g}" for fill in sorted(fills))
            self._remarks.append(
                f"pixels of {listed} are taken for gaps and left as they are, though no tag says so."
            )

    def _light(self) -> list[int]:
        """The bands that are reflectance or colour."""
        return [
            i for i, band in enumerate(self._bands) if not band.info.categorical and band.meaning == Meaning()
        ]

    def _listed(self, indexes: Sequence[int]) -> str:
        return ", ".join(self._bands[index].info.name or f"band {index + 1}" for index in sorted(indexes))


def _renamed(scene: Scene, names: Sequence[str]) -> Scene:
    bands = list(scene.bands)
    if len(names) not in (len(bands), sum(band.info.colour != "alpha" for band in bands)):
        raise InputError(
            f"--bands gives {len(names)} names, but {scene.name} has {len(bands)} bands. "
            "Name every band in order, and pick from them with --only."
        )
    for index, name in enumerate(names):
        bands[index] = replace(bands[index], info=replace(bands[index].info, name=name))
    return replace(scene, bands=tuple(bands))
