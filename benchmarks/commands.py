"""The time and the peak memory of each command, as a user runs it.

python benchmarks/commands.py SETS/kvasir

sets.py describes a set's folder. Each command starts with an empty feature cache, but for
`report`, which has that of `train`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from PIL import Image
from sets import PublicSet, print_table

from mmseg_hess.sources.scenes import write_scenes

INIT = 'init --images images --masks masks --unlabeled pool --out set.py'
CHECK, TRAIN = 'check set.py', 'train set.py --work-dir run'
PREDICT = 'predict run new --out results'
_PHOTO, _MAP = (6000, 4000), (10_000, 10_000)


def typical(data: PublicSet, folder: Path) -> Sequence[str]:
    """100 labelled images, the rest of the set as the pool, and 30 new ones."""
    pairs, new = data.pairs('labeled') + data.pairs('tune'), data.pairs('val')[:30]
    images, masks = zip(*pairs[:100], strict=True)
    _link(folder / 'images', images)
    _link(folder / 'masks', masks)
    _link(folder / 'pool', set(data.images('unlabeled')) - set(images))
    _link(folder / 'new', (image for image, _ in new))
    _link(folder / 'new_masks', (mask for _, mask in new))
    return (
        '--help',
        'select new --count 10 --out round',
        *(INIT, CHECK, TRAIN, 'report run'),
        'test run --images new --masks new_masks',
        PREDICT,
        'predict run new --out quick_results --amp',
        'export run --out set.onnx',
    )


def photographs(data: PublicSet, folder: Path) -> Sequence[str]:
    """The set's images enlarged to 24 million pixels: 12 labelled, 12 unlabelled and 6 new."""
    pairs = data.pairs('val')
    for name, part in dict(images=pairs[:12], pool=pairs[12:24], new=pairs[24:30]).items():
        for image, _ in part:
            _enlarge(image, folder / name / f'{image.stem}.jpg', _PHOTO, Image.BICUBIC)
    for image, mask in pairs[:12]:
        _enlarge(mask, folder / 'masks' / f'{image.stem}.png', _PHOTO, Image.NEAREST)
    _enlarge(pairs[0][0], folder / 'map.jpg', _MAP, Image.BICUBIC)
    return (
        f'{INIT} --steps 300',
        CHECK,
        TRAIN,
        'report run',
        PREDICT,
        'predict run map.jpg --out map',
    )


def many(_: PublicSet, folder: Path) -> Sequence[str]:
    """Generated scenes of 128 × 128: 20 labelled, and 20,000 unlabelled."""
    write_scenes(folder, dict(scene=20), size=128)
    write_scenes(folder / 'more', dict(other=20_000), size=128, seed=1)
    (folder / 'more/images').rename(folder / 'pool')
    return f'{INIT} --steps 300', CHECK, TRAIN


CASES: dict[str, Callable[[PublicSet, Path], Sequence[str]]] = dict(
    typical=typical, photographs=photographs, many=many
)


def _link(folder: Path, files: Iterable[Path]) -> None:
    folder.mkdir()
    for path in files:
        (folder / path.name).symlink_to(path)


def _enlarge(source: Path, target: Path, size: tuple[int, int], resample: int) -> None:
    target.parent.mkdir(exist_ok=True)
    Image.open(source).resize(size, resample).save(target)


def measure(command: str, folder: Path) -> list[str]:
    cache = folder / ('cache' if command.startswith(('train', 'report')) else f'.{hash(command)}')
    start = time.monotonic()
    process = subprocess.Popen(
        [Path(sys.executable).with_name('mmseg-hess'), *command.split()],
        cwd=folder,
        env=os.environ | dict(MMSEG_HESS_CACHE=str(cache)),
        stdout=sys.stderr,
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f'`{command}` failed.')
    return [f'`{command}`', f'{time.monotonic() - start:.1f}', f'{usage.ru_maxrss / 1e6:.2f}']


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('set', type=Path)
    parser.add_argument('--cases', nargs='+', choices=CASES, default=list(CASES))
    options = parser.parse_args()

    for case in options.cases:
        with tempfile.TemporaryDirectory() as name:
            # A command's peak memory starts at this process's own, so that must stay low.
            with ProcessPoolExecutor(1) as other:
                data = PublicSet(options.set.resolve())
                commands = other.submit(CASES[case], data, Path(name)).result()
            rows = [measure(command, Path(name)) for command in commands]
        print_table([case, 'seconds', 'peak GB'], rows)


if __name__ == '__main__':
    main()
