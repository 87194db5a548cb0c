from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from mmseg_hess.functional import linear
from mmseg_hess.functional.linear import FastLinear, fast_linear_layers

pytestmark = pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason='needs oneDNN')
CPU = torch.device('cpu')
LAYOUTS = dict(
    rows=lambda: torch.randn(300, 128),
    tokens=lambda: torch.randn(2, 151, 128)[:, 1:],
    maps=lambda: torch.randn(2, 128, 10, 15).permute(0, 2, 3, 1),
    repeated=lambda: torch.randn(1, 128).expand(300, -1),
)


@pytest.fixture(autouse=True)
def _amd(monkeypatch):
    monkeypatch.setattr(linear, 'cpu_flags', lambda: {'AuthenticAMD'})


@pytest.mark.parametrize('bias', [True, False])
@pytest.mark.parametrize('layout', LAYOUTS)
def test_onednn_gives_the_layer_s_own_values(layout, bias):
    layer, rows = nn.Linear(128, 256, bias), LAYOUTS[layout]()
    with torch.no_grad(), torch.profiler.profile() as profile, fast_linear_layers(CPU):
        output = layer(rows)
    assert 'mkldnn::_linear_pointwise' in {event.name for event in profile.events()}
    assert_close(output, layer(rows))


@pytest.mark.parametrize(('width', 'bias'), [(256, True), (120, False)])
@pytest.mark.parametrize('layout', LAYOUTS)
def test_a_fast_layer_has_the_plain_one_s_gradients_even_if_recomputed(layout, width, bias):
    plain = nn.Sequential(nn.Linear(128, width, bias), nn.ELU(inplace=True))
    fast, rows = deepcopy(plain), LAYOUTS[layout]().requires_grad_()
    FastLinear.replace_in(fast)
    pull = torch.randn_like(plain(rows))

    def gradients(layer):
        output = checkpoint(layer, rows, use_reentrant=False)
        return output, *torch.autograd.grad(output, [rows, *layer.parameters()], pull)

    with torch.profiler.profile() as profile:
        found = gradients(fast)
    assert sum(x.name == 'mkldnn::_linear_pointwise' for x in profile.events()) == 4
    assert_close(found, gradients(plain), rtol=1e-4, atol=1e-4)


def test_gradients_and_other_precisions_are_left_to_torch():
    layer, rows = nn.Linear(128, 256), torch.randn(300, 128)
    with fast_linear_layers(CPU):
        layer(rows).sum().backward()
    assert_close(layer.bias.grad, torch.full((256,), 300.0))
    with torch.no_grad():
        with torch.autocast('cpu'), fast_linear_layers(CPU):
            assert layer(rows).dtype == torch.bfloat16
        with fast_linear_layers(CPU):
            assert layer.double()(rows.double()).dtype == torch.float64
