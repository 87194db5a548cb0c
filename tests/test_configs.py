import pytest
import torch
from helpers import ROOT, scene_config
from mmseg.registry import MODELS

from mmseg_hess.apis import load_config
from mmseg_hess.apis.run import build_runner

SHIPPED = sorted(
    f'{path.parent.name}/{path.stem}'
    for path in (ROOT / 'configs').glob('*/*.py')
    if path.parent.name != '_base_'
)
V1, V2 = 'unimatch_r101_pascal_1-16', 'unimatchv2_dinov2-s_pascal_1-16'


@pytest.mark.parametrize('name', SHIPPED)
def test_shipped_configs_build_and_follow_data_root(name, monkeypatch):
    monkeypatch.setenv('DATA_ROOT', r"C:\it's my data")
    cfg = load_config(name)
    for loader in (cfg.train_dataloader, cfg.val_dataloader, cfg.test_dataloader):
        assert loader.dataset.data_root == r"C:\it's my data"
    with torch.device('meta'):
        model = MODELS.build(cfg.model)
    assert model.num_classes == (11 if 'camvid' in name else 21)
    assert hasattr(model.decode_head, 'evidence') == ('hess' in name or 'paper' in name)


@pytest.mark.parametrize('name', [V1, V2])
def test_the_three_folders_differ_only_in_head_and_filter(name):
    hess, paper, baseline = (
        load_config(f'{folder}/{name}').to_dict() for folder in ('hess', 'paper', 'baselines')
    )
    assert paper['model']['pseudo_filter'] == paper.pop('published_filter')
    assert paper['model']['decode_head']['evidence'] == paper.pop('published_evidence')
    for cfg in (hess, paper, baseline):
        model = cfg['model']
        del model['type'], model['pseudo_filter']
        model['decode_head'] = model['decode_head'].get('head', model['decode_head'])
    assert hess == paper == baseline


@pytest.mark.parametrize(
    ('name', 'crop', 'batch', 'epochs', 'rate', 'factor'),
    [(V1, 321, 8, 80, 0.001, 10), (V2, 518, 16, 60, 5e-6, 40)],
)
def test_schedules_follow_the_recipes(scenes, tmp_path, name, crop, batch, epochs, rate, factor):
    cfg = load_config(f'hess/{name}')
    assert cfg.train_dataloader.dataset.pipeline[2].crop_size == crop
    assert cfg.train_dataloader.batch_sampler.total_batch_size == batch

    small = scene_config(scenes, tmp_path)
    for key in ('train_cfg', 'optim_wrapper', 'param_scheduler'):
        small[key] = cfg[key]
    runner = build_runner(small)
    assert runner.max_iters == epochs * (11 // 4)
    runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    encoder, decoder = runner.optim_wrapper.optimizer.param_groups
    assert (encoder['lr'], decoder['lr']) == pytest.approx((rate, rate * factor))
    assert len(encoder['params']) == len(list(runner.model.backbone.parameters()))
    assert len(decoder['params']) == len(list(runner.model.decode_head.parameters()))

    (schedule,) = runner.build_param_scheduler(runner.param_schedulers)
    for _ in range(runner.max_iters // 2):
        runner.optim_wrapper.step()
        schedule.step()
    assert decoder['lr'] == pytest.approx(rate * factor * 0.5**0.9, rel=0.01)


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
        load_config('mini/hess_voc', {override: 1})


def test_a_misspelt_key_in_a_file_is_refused_but_a_variable_is_not(tmp_path):
    (tmp_path / 'mine.py').write_text('train_loader_size = 2\ntest_dataloader2 = None')
    assert load_config(tmp_path / 'mine.py').train_loader_size == 2
    (tmp_path / 'mine.py').write_text("load_form = 'a.pth'")
    with pytest.raises(ValueError, match=r'load_form\. Did you mean load_from'):
        load_config(tmp_path / 'mine.py')
    with pytest.raises(FileNotFoundError, match=r'absent\.py'):
        load_config('absent.py')
