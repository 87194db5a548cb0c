"""Argument parsing for ``mmseg-hess`` and the scripts in ``tools/``."""

import argparse
import os
from collections.abc import Sequence

import torch
from mmengine.config import DictAction

from . import apis


def main(argv: Sequence[str] | None = None) -> None:
    arguments = vars(_parser().parse_args(argv))
    command = arguments.pop('command')
    os.environ.setdefault('LOCAL_RANK', str(arguments.pop('local_rank', 0)))
    command(**arguments)
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        # A rank that exits while gloo still finishes its last exchange can abort.
        torch.distributed.barrier()
        torch.distributed.destroy_process_group()


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog='mmseg-hess', description='Semi-supervised segmentation with Dirichlet evidence.'
    )
    commands = parser.add_subparsers(required=True)

    demo = commands.add_parser('demo', help='train on generated scenes and draw the result')
    demo.set_defaults(command=apis.demo)
    demo.add_argument('--work-dir', default=argparse.SUPPRESS, help='default: work_dirs/demo')
    demo.add_argument('--steps', type=int, default=argparse.SUPPRESS, help='default: 300')

    train = commands.add_parser('train', help='train a config')
    train.set_defaults(command=apis.train)
    _add_run_arguments(train)
    train.add_argument('--resume', action='store_true', help='continue from the last checkpoint')
    train.add_argument('--amp', action='store_true', help='use mixed precision')

    test = commands.add_parser('test', help='score a checkpoint')
    test.set_defaults(command=apis.evaluate)
    _add_run_arguments(test)
    test.add_argument('checkpoint')
    test.add_argument('--out', help='a folder for the predicted masks')
    test.add_argument('--show', action='store_true', help='open each result in a window')
    test.add_argument('--show-dir', help='a folder for pictures of the results')
    test.add_argument('--wait-time', type=float, default=2.0, help='seconds for each window')
    test.add_argument('--tta', action='store_true', help='average over scales and flips')
    test.add_argument(
        '--uncertainty', action='store_true', help='also score confidence and pseudo-labels'
    )

    prepare = commands.add_parser('prepare', help='turn official archives into masks and lists')
    prepare.set_defaults(command=apis.prepare)
    prepare.add_argument('dataset', choices=apis.PREPARED)
    prepare.add_argument('root', help='the folder with the archives, which becomes DATA_ROOT')
    prepare.add_argument('--splits', help='take the published lists from this folder')
    prepare.add_argument('--fraction', help='make a new split with this share labelled, as 1/16')
    prepare.add_argument('--seed', type=int, default=0, help='of the new split (default: 0)')
    prepare.add_argument('--workers', type=int, help='default: one for each core')
    return parser


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('config', help='a file, or a shipped name such as mini/hess_voc')
    parser.add_argument('--work-dir', help='default: work_dirs/<folder>/<config>')
    parser.add_argument(
        '--cfg-options',
        nargs='+',
        action=DictAction,
        metavar='KEY=VALUE',
        help='override config values, such as train_cfg.max_iters=100',
    )
    parser.add_argument('--launcher', choices=['none', 'pytorch', 'slurm', 'mpi'], default='none')
    parser.add_argument('--local_rank', '--local-rank', type=int, default=0, help=argparse.SUPPRESS)
