from copy import deepcopy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

from mmseg_hess.functional import fast_dtype, onednn
from mmseg_hess.functional.attention import attention
from mmseg_hess.functional.fast_layers import fast_layers
from mmseg_hess.functional.linear import FastLinear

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
    monkeypatch.setattr(onednn, 'cpu_flags', lambda: {'AuthenticAMD'})
    monkeypatch.setattr(torch, 'get_num_threads', lambda: 2)


def products(profile):
    return sum(event.name == 'mkldnn::_linear_pointwise' for event in profile.events())


@pytest.mark.parametrize('bias', [True, False])
@pytest.mark.parametrize('layout', LAYOUTS)
def test_onednn_gives_the_layer_s_own_values(layout, bias):
    layer, rows = nn.Linear(128, 256, bias), LAYOUTS[layout]()
    with torch.no_grad(), torch.profiler.profile() as profile, fast_layers(CPU):
        output = layer(rows)
    assert products(profile) == 1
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
    assert products(profile) == 4
    assert_close(found, gradients(plain), rtol=1e-4, atol=1e-4)


def test_gradients_and_other_precisions_are_left_to_torch():
    layer, rows = nn.Linear(128, 256), torch.randn(300, 128)
    with fast_layers(CPU):
        layer(rows).sum().backward()
    assert_close(layer.bias.grad, torch.full((256,), 300.0))
    with torch.no_grad():
        with torch.autocast('cpu'), fast_layers(CPU):
            assert layer(rows).dtype == torch.bfloat16
        with fast_layers(CPU):
            assert layer.double()(rows.double()).dtype == torch.float64


def tokens(count=601):
    """Queries, keys and values, in the layout that a transformer gives them."""
    return (torch.randn(2, count, 3, 2, 8) + 1).permute(2, 0, 3, 1, 4)


@pytest.mark.parametrize(('dtype', 'tolerance'), [(torch.float32, 1e-5), (torch.bfloat16, 2e-2)])
def test_attention_has_the_values_and_gradients_of_torch_s(dtype, tolerance):
    if dtype not in (torch.float32, fast_dtype(CPU)):
        pytest.skip('this CPU has no bfloat16')
    inputs = tokens().to(dtype)
    pull = torch.randn_like(inputs[0])

    def results(function, inputs):
        with torch.autocast('cpu', enabled=inputs.dtype == torch.bfloat16):
            output = function(*inputs.requires_grad_())
        return output, *torch.autograd.grad(output, inputs, pull.to(output))[0]

    expected = results(F.scaled_dot_product_attention, inputs.double())
    with torch.profiler.profile() as profile:
        found = results(attention, inputs)
    assert products(profile)
    for own, exact in zip(found, expected, strict=True):
        assert own.dtype == dtype
        assert (own - exact).norm() < tolerance * exact.norm()


@pytest.mark.parametrize(
    'options',
    [
        dict(attn_mask=None, dropout_p=0.0, is_causal=False),
        dict(attn_mask=torch.eye(601)),
        dict(is_causal=True),
        dict(scale=0.0),
    ],
)
def test_any_network_s_attention_keeps_its_options(options):
    inputs = tokens()
    with torch.no_grad(), torch.profiler.profile() as profile, fast_layers(CPU):
        output = F.scaled_dot_product_attention(*inputs, **options)
    assert bool(products(profile)) == (len(options) == 3)
    assert_close(output, F.scaled_dot_product_attention(*inputs, **options))
