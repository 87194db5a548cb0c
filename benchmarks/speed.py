"""Time and peak memory against stock MMSeg and the plain softmax step.

python benchmarks/speed.py loss head step loader validation predict
"""

import argparse
import runpy
import tempfile
from collections.abc import Callable, Iterator
from copy import deepcopy
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.nn.functional as F
from mmengine.config import Config
from mmengine.dataset import pseudo_collate
from mmengine.device import get_device
from mmengine.registry import init_default_scope
from mmengine.structures import PixelData
from mmseg.apis import inference_model, init_model
from mmseg.evaluation import IoUMetric
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from PIL import Image
from timing import Work, measure, print_profile, table_rows
from torch import Tensor, nn

from mmseg_hess.apis import TrainedModel, load_config
from mmseg_hess.apis.run import build_runner, use_mixed_precision
from mmseg_hess.engine.compiling import CompileHook
from mmseg_hess.engine.optim import backward_outside_autocast
from mmseg_hess.evaluation import ExactIoUMetric
from mmseg_hess.models import DirichletCELoss, HyperEvidenceProjector
from mmseg_hess.models.segmentors.windowed import network_of
from mmseg_hess.sources.scenes import write_scenes

DEVICE = torch.device(get_device())
# Batch, classes, the head's width, its side, and the labels' side.
HEADS = {
    'V1 Pascal': (2, 21, 256, 81, 321),
    'V1 Cityscapes': (2, 19, 256, 201, 801),
    'V1 COCO': (2, 81, 256, 129, 513),
    'V2 Pascal': (4, 21, 64, 296, 518),
    'V2 ADE20K': (2, 150, 64, 296, 518),
}
V1, V2 = 'unimatch_r101_pascal_1-16', 'unimatchv2_dinov2-s_pascal_1-16'
STEPS = {'V1 small': (V1, 129), 'V1': (V1, 321), 'V2 small': (V2, 154), 'V2': (V2, 518)}
# The recipe, the classes, and the image's height and width.
IMAGES = {
    'V1, 21 classes': (V1, 21, 375, 500),
    'V1, 150 classes': (V1, 150, 512, 683),
    'V2, 21 classes': (V2, 21, 192, 256),
    'V2, 150 classes': (V2, 150, 512, 683),
}

Cases = Iterator[tuple[str, dict[str, Work]]]


def labels(batch: int, classes: int, height: int, width: int) -> Tensor:
    """Regions of one class, as in real masks."""
    coarse = torch.randint(classes, (batch, 1, 8, 8), device=DEVICE).float()
    return F.interpolate(coarse, (height, width))[:, 0].long()


def softmax_loss(logits: Tensor, target: Tensor) -> Tensor:
    dense = F.interpolate(logits, target.shape[1:], mode='bilinear', align_corners=True)
    return F.cross_entropy(dense, target, ignore_index=255)


def backward(layer: nn.Module, loss: Callable, inputs: Tensor, target: Tensor) -> None:
    torch.autograd.grad(loss(layer(inputs), target), [inputs, *layer.parameters()])


def head_cases(with_layer: bool, *_: Any) -> Cases:
    dirichlet = partial(DirichletCELoss().mean_loss, align_corners=True)
    for name, (batch, classes, width, side, size) in HEADS.items():
        inputs = torch.rand(batch, width if with_layer else classes, side, side, device=DEVICE)
        target = labels(batch, classes, size, size)
        layers: list[nn.Module] = [nn.Identity()] * 2
        if with_layer:
            layers = [nn.Conv2d(width, classes, 1), HyperEvidenceProjector(width, classes)]
        # Each side gets the layout that its recipe runs in.
        ours = inputs.contiguous(memory_format=torch.channels_last).requires_grad_()
        yield (
            name,
            {
                'softmax': partial(
                    backward, layers[0].to(DEVICE), softmax_loss, inputs.requires_grad_(), target
                ),
                'HESS': partial(backward, layers[1].to(DEVICE), dirichlet, ours, target),
            },
        )


def write_photos(root: Path) -> None:
    """JPEG images of about Pascal's size."""
    write_scenes(root, dict(labeled=16, unlabeled=16), size=432)
    for path in (root / 'images').glob('*.png'):
        Image.open(path).save(path.with_suffix('.jpg'), quality=90)
    for path in root.glob('*.txt'):
        path.write_text(path.read_text().replace('.png masks', '.jpg masks'))


def recipe(name: str, root: Path, crop: int, batch: int) -> Config:
    cfg = load_config(
        name,
        {
            'work_dir': tempfile.mkdtemp(dir=root),
            'log_level': 'ERROR',
            'bfloat16': False,
            'model.backbone.pretrained': None,
            'train_dataloader.num_workers': 0,
            'train_dataloader.batch_size': batch,
            'train_dataloader.dataset.data_root': str(root),
            'train_dataloader.dataset.labeled': 'labeled.txt',
            'train_dataloader.dataset.pipeline.2.crop_size': crop,
        },
    )
    cfg.val_dataloader = cfg.val_evaluator = cfg.val_cfg = None
    return cfg


def training_step(cfg: Config, amp: bool = False) -> Work:
    if amp:
        use_mixed_precision(cfg)
    runner = build_runner(cfg)
    model: Any = runner.model.train()
    model.init_weights()
    optimizer, batch = (
        runner.build_optim_wrapper(cfg.optim_wrapper),
        next(iter(runner.train_dataloader)),
    )
    if cfg.get('compile'):
        CompileHook(runner).before_train_iter(runner, 0)
    if model.teacher is not None:
        model.teacher.has_updater = True

    def step() -> None:
        with backward_outside_autocast():
            model.train_step(deepcopy(batch), optimizer)
        if model.teacher is not None:
            model.teacher.follow(model, step=1000)

    return step


def step_cases(root: Path, batch: int) -> Cases:
    for name, (config, crop) in STEPS.items():
        plain = recipe(f'baselines/{config}', root, crop, batch)
        plain.channels_last = plain.model.early_backward = False
        ours = partial(recipe, f'hess/{config}', root, crop, batch)
        contenders = {
            'plain softmax': training_step(plain),
            'HESS': training_step(ours()),
            'HESS --amp': training_step(ours(), amp=True),
        }
        if config == V2:
            frozen = recipe(f'fast/{config}', root, crop, batch)
            contenders['fast/, --amp'] = training_step(frozen, amp=True)
        if DEVICE.type == 'cuda':
            contenders['HESS --amp, compiled'] = training_step(
                load_config(ours(), dict(compile=True)), True
            )
        yield name, contenders


def loader_cases(root: Path, batch: int) -> Cases:
    for name, (config, crop) in STEPS.items():
        stock, ours = (recipe(f'hess/{config}', root, crop, batch) for _ in range(2))
        dataset = stock.train_dataloader.dataset
        dataset.pipeline[2:3] = [
            dict(type='RandomResize', scale=(432, 432), ratio_range=(0.5, 2.0), keep_ratio=True),
            dict(type='RandomCrop', crop_size=(crop, crop)),
            dict(type='Pad', size=(crop, crop)),
            dict(type='RandomFlip', prob=0.5),
        ]
        dataset.strong_pipeline = [dict(type='PhotoMetricDistortion')]
        loaders = {'MMSeg transforms, no blur': stock, 'ours': ours}
        yield (
            name,
            {
                key: iter(build_runner(cfg).train_dataloader).__next__
                for key, cfg in loaders.items()
            },
        )


def predicting_models(root: Path, config: str, classes: int) -> tuple[Any, TrainedModel]:
    """The recipe's network in a stock ``EncoderDecoder``, and under HESS."""
    metainfo = dict(classes=list(map(str, range(classes))))
    stock = load_config(f'baselines/{config}', {'model.decode_head.num_classes': classes})
    stock.model = network_of(stock.model).config
    stock.model.update(type='EncoderDecoder', test_cfg=dict(mode='whole'))
    ours = load_config(f'hess/{config}', {'model.decode_head.head.num_classes': classes})
    meta = dict(cfg=ours.pretty_text, dataset_meta=metainfo)
    torch.save(
        dict(meta=meta, state_dict=MODELS.build(ours.model).state_dict()), root / 'model.pth'
    )
    return init_model(stock, None, str(DEVICE)), TrainedModel(root / 'model.pth')


def on_torch_kernels(work: Callable, *arguments: Any) -> None:
    """The stock model has our DINOv2, whose faster layers stock MMSeg would not have."""
    with patch('mmseg_hess.functional.onednn.cpu_flags', set):
        work(*arguments)


@torch.no_grad()
def validate(model: Any, metric: Any, batch: dict) -> None:
    metric.process(batch, [sample.to_dict() for sample in model.val_step(batch)])


def validation_cases(root: Path, _: int) -> Cases:
    for name, (config, classes, *size) in IMAGES.items():
        stock, ours = predicting_models(root, config, classes)
        sample = SegDataSample(metainfo=dict(ori_shape=size, img_shape=size))
        sample.gt_sem_seg = PixelData(data=labels(1, classes, *size).cpu())
        batch = pseudo_collate(
            [dict(inputs=torch.randint(256, (3, *size)).byte(), data_samples=sample)]
        )
        metrics = IoUMetric(), ExactIoUMetric()
        for metric in metrics:
            metric.dataset_meta = ours.metainfo
        yield (
            name,
            {
                'MMSeg': partial(on_torch_kernels, validate, stock, metrics[0], batch),
                'HESS': partial(validate, ours.network, metrics[1], batch),
            },
        )


def predict_cases(root: Path, _: int) -> Cases:
    def stock_mask(model: Any, path: str) -> np.ndarray:
        return inference_model(model, path).pred_sem_seg.data.cpu().numpy()

    def mask_and_uncertainty(model: TrainedModel, path: str) -> tuple[np.ndarray, ...]:
        return model.segment(model.format.read(path))

    for name, (config, classes, height, width) in IMAGES.items():
        stock, ours = predicting_models(root, config, classes)
        path = str(root / 'photo.jpg')
        Image.open(root / 'images/labeled_0.jpg').resize((width, height)).save(path)
        yield (
            name,
            {
                'MMSeg, mask only': partial(on_torch_kernels, stock_mask, stock, path),
                'HESS': partial(mask_and_uncertainty, ours, path),
            },
        )


GROUPS: dict[str, Callable[[Path, int], Cases]] = dict(
    loss=partial(head_cases, False),
    head=partial(head_cases, True),
    step=step_cases,
    loader=loader_cases,
    validation=validation_cases,
    predict=predict_cases,
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('groups', nargs='+', choices=GROUPS)
    parser.add_argument('--only', nargs='+', help='the names of the cases to run')
    parser.add_argument('--batch', type=int, default=2, help='of a step, for each kind of image')
    parser.add_argument('--rounds', type=int, default=3)
    parser.add_argument('--profile', action='store_true', help='also list our costliest operators')
    parser.add_argument(
        '--peer',
        help='a Python file whose peer(group, config, crop, batch, root) returns a function that '
        "runs one step or loads one batch of another project's code. It becomes the baseline.",
    )
    parser.add_argument('--out', type=Path, help='also write the table to this file')
    options = parser.parse_args()
    peer = runpy.run_path(options.peer)['peer'] if options.peer else None

    init_default_scope('mmseg')
    device = torch.cuda.get_device_name() if DEVICE.type == 'cuda' else DEVICE
    lines = [
        f'torch {torch.__version__} on {device}, {torch.get_num_threads()} threads\n',
        '| case | contender | time | speed (range) | peak memory |',
        '| --- ' * 5 + '|',
    ]
    print(*lines, sep='\n')
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write_photos(root)
        for group in options.groups:
            for name, contenders in GROUPS[group](root, options.batch):
                if options.only and name not in options.only:
                    continue
                if peer and group in ('step', 'loader'):
                    contenders = (
                        dict(peer=peer(group, *STEPS[name], options.batch, root)) | contenders
                    )
                for row in table_rows(
                    f'{group}: {name}', measure(contenders, DEVICE, options.rounds)
                ):
                    print(row, flush=True)
                    lines.append(row)
                for key, work in contenders.items() if options.profile else ():
                    if key.startswith(('HESS', 'ours')):
                        print_profile(work, DEVICE)
    if options.out:
        options.out.parent.mkdir(parents=True, exist_ok=True)
        options.out.write_text('\n'.join([*lines, '']), encoding='utf-8')


if __name__ == '__main__':
    main()
