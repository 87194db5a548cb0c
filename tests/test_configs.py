import pytest
import torch
from helpers import ROOT, scene_config
from mmseg.registry import MODELS

from mmseg_hess.apis import load_config
from mmseg_hess.apis.run import build_runner
from mmseg_hess.datasets import SemiDataset

SHIPPED = sorted(
    f'{path.parent.name}/{path.stem}'
    for path in (ROOT / 'configs').glob('*/*.py')
    if path.parent.name not in ('_base_', 'presets')
)
CLASSES = dict(pascal=21, voc=21, camvid=11, cityscapes=19, coco=81, ade20k=150)
# crop, batch, epochs, the encoder's rate, the decoder's factor, threshold, unlabelled images
RECIPES = {
    'unimatch_r101_pascal_1-16': (321, 8, 80, 0.001, 10, 0.95, 10490),
    'unimatch_r101_cityscapes_1-16': (801, 8, 240, 0.005, 1, 0, 2789),
    'unimatch_xception_coco_1-512': (513, 8, 30, 0.004, 10, 0.95, 118055),
}
for size in 'sb':
    RECIPES |= {
        f'unimatchv2_dinov2-{size}_pascal_1-16': (518, 16, 60, 5e-6, 40, 0.95, 10490),
        f'unimatchv2_dinov2-{size}_cityscapes_1-16': (798, 8, 180, 5e-6, 40, 0.95, 2789),
        f'unimatchv2_dinov2-{size}_coco_1-512': (518, 16, 20, 5e-6, 40, 0.95, 118055),
        f'unimatchv2_dinov2-{size}_ade20k_1-64': (518, 8, 60, 5e-6, 40, 0.95, 19894),
    }


@pytest.mark.parametrize('name', SHIPPED)
def test_shipped_configs_build_and_follow_data_root(name, monkeypatch):
    monkeypatch.setenv('DATA_ROOT', r"C:\it's my data")
    cfg = load_config(name)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        assert loader.dataset.data_root == r"C:\it's my data"
    with torch.device('meta'):
        model = MODELS.build(cfg.model)
    assert model.num_classes == next(count for data, count in CLASSES.items() if data in name)
    assert hasattr(model.decode_head, 'evidence') == (
        'baselines' not in name and 'softmax' not in name
    )


@pytest.mark.parametrize('name', RECIPES)
def test_the_three_folders_differ_only_in_head_filter_ramp_and_precision(name):
    hess, paper, baseline = (
        load_config(f'{folder}/{name}').to_dict() for folder in ('hess', 'paper', 'baselines')
    )
    assert paper['model']['decode_head']['sampler'] is None
    assert paper['model']['pseudo_filter'] == paper.pop('published_filter')
    evidence = paper['model']['decode_head']['evidence']
    assert evidence == paper.pop('published_evidence') | dict(width=evidence['width'])
    assert paper['model'].pop('ramp_steps') == paper.pop('published_ramp')
    assert [x.pop('bfloat16', False) for x in (hess, paper, baseline)] == [True, False, False]
    for cfg in (hess, paper, baseline):
        model = cfg['model']
        del model['type'], model['pseudo_filter']
        loss = model['decode_head'].pop('loss_decode', {})
        assert ('OHEM' in loss.get('type', '')) == ('cityscapes' in name)
        model['decode_head'] = model['decode_head'].get('head', model['decode_head'])
        model['decode_head'].pop('loss_decode', None)
    assert hess == paper == baseline


@pytest.mark.parametrize('name', RECIPES)
def test_settings_follow_the_recipes(scenes, tmp_path, monkeypatch, name):
    crop, batch, epochs, rate, factor, threshold, unlabeled = RECIPES[name]
    cfg, is_v2 = load_config(f'baselines/{name}'), 'v2' in name
    dataset, optimizer = cfg.train_dataloader.dataset, cfg.optim_wrapper.optimizer
    assert dataset.pipeline[2].crop_size == crop
    assert dataset.get('partner_crop', False) != is_v2
    assert cfg.model.get('ema_decay') == (0.996 if is_v2 else None)
    assert cfg.model.pseudo_filter.threshold == threshold
    assert (optimizer.type, optimizer.weight_decay) == (('AdamW', 0.01) if is_v2 else ('SGD', 1e-4))
    if 'cityscapes' in name:
        assert cfg.model.test_cfg.crop_size == (crop, crop)
        assert cfg.model.test_cfg.stride == (crop * 2 // 3,) * 2

    # The recipe's schedule drives a small model, over a list of the published length.
    small = scene_config(scenes, tmp_path)
    for key in ('train_cfg', 'optim_wrapper', 'param_scheduler'):
        small[key] = cfg[key]
    small.train_dataloader.batch_sampler = cfg.train_dataloader.batch_sampler
    monkeypatch.setattr(SemiDataset, '__len__', lambda self: unlabeled)
    runner = build_runner(small)
    assert runner.max_iters == epochs * (unlabeled // batch)
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    groups = runner.optim_wrapper.optimizer.param_groups
    rates = {tensor: group['lr'] for group in groups for tensor in group['params']}
    for part, expected in (
        (runner.model.backbone, rate),
        (runner.model.decode_head, rate * factor),
    ):
        assert {rates[tensor] for tensor in part.parameters()} == {expected}

    (schedule,) = runner.build_param_scheduler(runner.param_schedulers)
    for _ in range(1000):
        runner.optim_wrapper.step()
        schedule.step()
    assert groups[0]['lr'] == pytest.approx(rate * (1 - 1000 / runner.max_iters) ** 0.9, rel=1e-5)


@pytest.mark.parametrize(
    ('override', 'message'),
    [
        ('train_dataloder.num_workers', 'Did you mean train_dataloader'),
        ('crop_size', 'would have no effect'),
        ('model.test_cfg.mdoe', 'Did you mean mode'),
    ],
)
def test_an_override_that_nothing_reads_is_refused(override, message):
    with pytest.raises(ValueError, match=message):
        load_config('mini/hess_v2_voc', {override: 1})


def test_a_misspelt_key_in_a_file_is_refused_but_a_variable_is_not(tmp_path):
    (tmp_path / 'mine.py').write_text('train_loader_size = 2\ntest_dataloader2 = None')
    assert load_config(tmp_path / 'mine.py').train_loader_size == 2
    (tmp_path / 'mine.py').write_text("load_form = 'a.pth'")
    with pytest.raises(ValueError, match=r'load_form\. Did you mean load_from'):
        load_config(tmp_path / 'mine.py')
    with pytest.raises(FileNotFoundError, match=r'absent\.py'):
        load_config('absent.py')
