"""`train --small`, beside its teacher and beside the same network on the labels alone.

python benchmarks/small_model.py --data FOLDER_OF_SETS

Run it again to continue where it stopped. sets.py describes a set's folder.
"""

import argparse
import contextlib
import io
import tempfile
import time
from functools import partial
from pathlib import Path

from accuracy import score_model, time_prediction, user_folders
from sets import PublicSet, find_sets, print_table, remembered, summary

from mmseg_hess import apis

# Each resumes the same finished teacher, so both students have its scale.
STUDENTS = {'small': {}, 'small, on the labels alone': {'small.train_cfg.pool_patches': 0}}


def measure(data: PublicSet, seed: int) -> dict:
    with tempfile.TemporaryDirectory() as name, contextlib.redirect_stdout(io.StringIO()):
        folder = Path(name)
        config = apis.init(**user_folders(data, 'own', folder), out=folder / 'set.py')

        def trained(overrides: dict, **options: bool) -> dict:
            overrides = overrides | {'randomness.seed': seed, 'log_level': 'ERROR'}
            start = time.process_time()
            runner = apis.train(config, work_dir=folder / 'run', cfg_options=overrides, **options)
            result = dict(cpu_seconds=time.process_time() - start)
            model = apis.TrainedModel(runner.work_dir)
            result |= score_model(model, data, 'val')
            return result | time_prediction(model.path, data.images('val'))

        results = dict(teacher=trained({}))
        for key, overrides in STUDENTS.items():
            results[key] = trained(overrides, small=True, resume=True)
            (folder / 'run' / 'small').rename(folder / key)
        return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='holds a folder for each set')
    parser.add_argument('--sets', nargs='+', help='by default all')
    parser.add_argument('--seeds', type=int, default=1)
    parser.add_argument('--out', type=Path, default=Path('work_dirs/small_model'))
    options = parser.parse_args()

    options.out.mkdir(parents=True, exist_ok=True)
    runs = {
        data.name: [
            remembered(options.out / f'{data.name}_{seed}.json', partial(measure, data, seed))
            for seed in range(options.seeds)
        ]
        for data in find_sets(options.data, options.sets)
    }
    forms = dict(mIoU='.1f', cpu_seconds='.0f', image_cpu_seconds='.2f', amp_cpu_seconds='.2f')
    for key, form in forms.items():
        rows = [
            [model, *(summary([x[model][key] for x in seeds], form) for seeds in runs.values())]
            for model in ('teacher', *STUDENTS)
        ]
        print_table([key, *runs], rows)


if __name__ == '__main__':
    main()
