"""The crop, scale and schedule of the presets that train UniMatch on the images themselves."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .folders import Labeled
from .machine import Machine

# What a step costs for each pixel of its labelled crops, in the FLOP of a matrix product.
UNIMATCH_PRESETS = {
    'dinov2-s-frozen': 1.1e6,
    'dinov2-s': 4.5e6,
    'dinov2-b': 16e6,
    'resnet18': 1.0e6,
}
# The largest crop and the batch, by a GPU's least memory in GB. The last is the CPU's.
_SIZES = {30: (518, 8), 10: (392, 4), 1: (252, 4), 0: (168, 4)}
_EPOCHS, _CPU_STEPS = 60, 1000
_PATCH = 14
_THINNEST = 2 * _PATCH  # pixels across, which shrinking leaves to every class
_LEAST_STEP_SECONDS = 0.05  # of the loader and the host


class UniMatchPlan(NamedTuple):
    preset: str
    crop: int
    batch: int
    steps: int
    shrink: int
    windows: bool
    workers: int
    seconds: tuple[float, float]  # the least and the most that are expected

    def describe(self) -> Iterator[str]:
        scale = f' of images shrunk {self.shrink} times' if self.shrink > 1 else ''
        crops = f'{self.batch} + {self.batch} crops of {self.crop}{scale}'
        yield f'Model:      {self.preset}, {self.steps} steps of {crops}'
        yield f'Prediction: {"in windows" if self.windows else "on whole images"}'


def unimatch_plan(
    labeled: Sequence[Labeled],
    pool: int,
    machine: Machine,
    preset: str,
    crop: int | None = None,
    steps: int | None = None,
    minutes: float | None = None,
) -> UniMatchPlan:
    """``pool`` is the number of unlabelled images."""
    largest_crop, batch = next(x for least, x in _SIZES.items() if machine.gigabytes >= least)
    sizes = np.array([item.file.size for item in labeled])
    short_side = float(np.median(sizes.min(1)))
    crop = crop or int(np.clip(round(short_side / _PATCH) * _PATCH, 4 * _PATCH, largest_crop))
    shrink, thinnest = 1, _widths(labeled).min()
    while thinnest >= 2 * shrink * _THINNEST and short_side >= 2 * shrink * crop:
        shrink *= 2

    flops = (machine.flops * machine.fast_flops) ** 0.5  # bfloat16 speeds up only part of a step
    step_seconds = _LEAST_STEP_SECONDS + UNIMATCH_PRESETS[preset] * batch * crop**2 / flops
    if minutes is not None:
        steps = max(int(60 * minutes / step_seconds), 1)
    elif steps is None:
        gpu_steps = int(np.clip(round(_EPOCHS * pool / batch, -3), 3000, 20_000))
        steps = gpu_steps if machine.gigabytes else _CPU_STEPS
    windows, workers = bool(sizes.max() > 2.5 * crop * shrink), 4 if machine.gigabytes else 0
    seconds = steps * step_seconds
    return UniMatchPlan(preset, crop, batch, steps, shrink, windows, workers, (seconds, seconds))


def _widths(labeled: Sequence[Labeled]) -> np.ndarray:
    """The mean width of each class's regions: a stripe has two edge pixels across."""
    pixels = np.sum([item.pixels for item in labeled], 0)
    edges = np.sum([item.edges for item in labeled], 0)
    return (2 * pixels / edges.clip(min=1))[pixels > 0]
