"""Mixed precision, and what the device changes in an optimiser."""

import pytest
import torch
from helpers import scene_config
from mmengine.optim import OptimWrapper
from torch._functorch import config as tracing
from torch.testing import assert_close

from mmseg_hess.apis import train
from mmseg_hess.engine.optim import adapt_state, backward_outside_autocast, for_device
from mmseg_hess.functional import fast_dtype, precision
from mmseg_hess.models import HyperEvidenceProjector


def types_in_a_step(scenes, work_dir, amp=True, **options):
    seen = set()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda module, _, output: seen.add(getattr(output, 'dtype', None))
    ):
        train(scene_config(scenes, work_dir, 2), amp=amp, **options)
    return seen


def test_mixed_precision_runs_the_convolutions_in_half(scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(precision, '_cpu_has_bfloat16', lambda: True)
    assert types_in_a_step(scenes, tmp_path) & {torch.bfloat16, torch.float16}
    assert 'float32' not in capsys.readouterr().out


def test_a_cpu_without_bfloat16_stays_in_float32(scenes, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(precision, 'cpu_flags', lambda: {'avx2', 'avx512f', 'avx512bw'})
    assert torch.bfloat16 not in types_in_a_step(scenes, tmp_path, device='cpu')
    assert 'no fast bfloat16, so --amp trains in float32' in capsys.readouterr().out


@pytest.mark.parametrize('is_native', [True, False])
def test_the_bfloat16_key_follows_the_device_and_is_stored_as_it_is(
    scenes, tmp_path, monkeypatch, capsys, is_native
):
    monkeypatch.setattr(precision, '_cpu_has_bfloat16', lambda: is_native)
    seen = types_in_a_step(scenes, tmp_path, False, cfg_options=dict(bfloat16=True))
    assert (torch.bfloat16 in seen) == is_native
    assert 'float32' not in capsys.readouterr().out
    stored = torch.load(tmp_path / 'iter_2.pth', weights_only=True)['meta']['cfg']
    assert 'bfloat16 = True' in stored and 'AmpOptimWrapper' not in stored


@pytest.mark.parametrize(
    ('capability', 'given', 'wanted'),
    [
        ((8, 0), 'OptimWrapper', ('AmpOptimWrapper', 'bfloat16')),
        ((7, 5), 'OptimWrapper', ('OptimWrapper', None)),
        ((8, 0), 'AmpOptimWrapper', ('AmpOptimWrapper', None)),
    ],
)
def test_that_key_never_brings_float16_nor_replaces_a_chosen_wrapper(
    monkeypatch, capability, given, wanted
):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda _: capability)
    config = for_device(dict(type=given, optimizer=dict(type='SGD')), torch.device('cuda'), True)
    assert (config['type'], config.get('dtype')) == wanted


@pytest.mark.parametrize(('capability', 'dtype'), [((7, 5), torch.half), ((8, 0), torch.bfloat16)])
def test_a_gpu_takes_bfloat16_from_ampere_on(monkeypatch, capability, dtype):
    monkeypatch.setattr(torch.cuda, 'get_device_capability', lambda _: capability)
    assert fast_dtype('cuda:1') == dtype


@pytest.mark.skipif(not hasattr(tracing, 'backward_pass_autocast'), reason='torch has no choice')
def test_compiled_evidence_keeps_its_gradient_under_float16(scenes, tmp_path):
    layer, features = HyperEvidenceProjector(2, 3), torch.randn(1, 2, 4, 4)
    layer.conv.bias.data.fill_(15)  # evidence far beyond float16

    def gradients(network):
        with torch.autocast('cpu', torch.half):
            loss = network(features).log()[:, 0].mean()
        return torch.autograd.grad(loss, list(layer.parameters()))

    with backward_outside_autocast():
        assert_close(gradients(torch.compile(layer, backend='aot_eager')), gradients(layer))

    seen = set()
    with torch.nn.modules.module.register_module_forward_hook(
        lambda *_: seen.add(tracing.backward_pass_autocast)
    ):
        train(scene_config(scenes, tmp_path, 1))
    assert seen == {'off'}


@pytest.mark.skipif(torch.__version__ < '2.8', reason='this torch is not given fused optimisers')
@pytest.mark.parametrize(
    ('device', 'optimizer', 'fused'),
    [
        ('cuda', dict(type='AdamW'), True),
        ('cuda', dict(type='AdamW', fused=False), False),
        ('cuda', dict(type='AdamW', foreach=True), None),
        ('cuda', dict(type='SGD'), None),
        ('cpu', dict(type='AdamW'), None),
    ],
)
def test_adam_is_fused_on_a_gpu_unless_the_config_chooses(device, optimizer, fused):
    config = dict(optimizer=dict(optimizer))
    assert for_device(config, torch.device(device))['optimizer'].get('fused') is fused
    assert config == dict(optimizer=optimizer)


def test_a_state_from_a_gpu_resumes_with_the_optimiser_of_this_run():
    wrapper = OptimWrapper(torch.optim.AdamW([torch.zeros(1, requires_grad=True)]))
    state = wrapper.state_dict() | dict(loss_scaler={})  # which an enabled scaler would refuse
    state['param_groups'][0]['fused'] = True
    adapt_state(state, wrapper)
    assert 'loss_scaler' not in state
    wrapper.load_state_dict(state)
    assert not wrapper.param_groups[0]['fused']
