"""Tests that need a process of their own. `test_devices.py` starts it."""

import pytest
import torch
from helpers import scene_config
from on_device import default_preset, go_through_the_commands, unimatch
from pretend_gpu import DEVICE, pretend_gpu
from torch.testing import assert_close

from mmseg_hess import apis
from mmseg_hess.engine import RecipeTrainLoop
from mmseg_hess.functional import dirichlet_cross_entropy
from mmseg_hess.functional.upload import uploaded
from mmseg_hess.models import DINOv2, DirichletCELoss, HyperEvidenceProjector


@pytest.fixture
def stalls(monkeypatch):
    """Turns the device on, and counts how often each step waits for it."""
    found, run_iter = [], RecipeTrainLoop.run_iter

    def counted(loop, batch):
        before = log.syncs.copy()
        run_iter(loop, batch)
        step = log.syncs - before
        print(*step.items(), sep='\n')
        found.append(sum(count for (kind, *_), count in step.items() if kind != 'queued'))

    monkeypatch.setattr(RecipeTrainLoop, 'run_iter', counted)
    with pretend_gpu() as log:
        yield found


@pytest.mark.parametrize('model', [unimatch, default_preset])
def test_a_model_goes_through_every_command(scenes, tmp_path, monkeypatch, stalls, model):
    monkeypatch.chdir(tmp_path)
    go_through_the_commands(*model(scenes), scenes, DEVICE, stalls)


def test_a_larger_batch_waits_no_more_and_learns_what_the_cpu_does(scenes, tmp_path, stalls):
    overrides = {'train_dataloader.batch_sampler.total_batch_size': 6}
    losses = [
        apis.train(scene_config(scenes, tmp_path / device, 3, overrides), device=device)
        .message_hub.get_scalar('train/loss')
        .data[0]
        for device in (DEVICE.type, 'cpu')
    ]
    assert stalls[1] == 1
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_step_uploads_its_batch_in_one_transfer(scenes, tmp_path):
    def transfers(steps):
        with pretend_gpu() as log:
            apis.train(
                scene_config(scenes, tmp_path / str(steps), steps, {'train_cfg.val_interval': 9})
            )
        return sum(count for (kind, *_), count in log.syncs.items() if kind == 'queued')

    assert transfers(3) - transfers(1) == 2


def test_an_upload_keeps_types_values_and_layouts():
    maps = torch.randn(2, 5, 3, 7).bfloat16().permute(0, 3, 1, 2)
    odd, sliced = torch.rand(3) > 0.5, torch.arange(40).view(4, 10)[1:, ::3]
    tensors = [odd, maps, sliced, torch.empty(0, 4), torch.tensor(0.5), odd.expand(2, 3)]
    with pretend_gpu():
        nothing, *moved = uploaded([None, *tensors], DEVICE)
        assert nothing is None and {x.device for x in moved} == {DEVICE}
        assert moved[1].stride() == maps.stride()
        assert_close([x.cpu() for x in moved], tensors, rtol=0, atol=0)


def test_a_planted_cpu_tensor_is_caught(scenes, tmp_path, stalls, monkeypatch):
    shares = HyperEvidenceProjector.shares
    monkeypatch.setattr(HyperEvidenceProjector, 'shares', lambda x: shares(x) * torch.ones(1))
    with pytest.raises(RuntimeError, match='on the same device'):
        apis.train(scene_config(scenes, tmp_path))


@pytest.mark.parametrize('loss', [DirichletCELoss().mean_loss, dirichlet_cross_entropy])
def test_an_unknown_label_fails_without_a_wait(loss):
    evidence = torch.rand(1, 2, 2, 3).permute(0, 3, 1, 2)
    with pretend_gpu() as log:
        known, unknown = (torch.tensor([[[x, 0], [255, 1]]]).to(DEVICE) for x in (2, 3))
        evidence = evidence.to(DEVICE)
        log.syncs.clear()
        loss(evidence, known)
        assert not log.syncs
        with pytest.raises(RuntimeError, match='none of the 3 classes'):
            loss(evidence, unknown)


def test_dinov2_has_the_same_gradients_when_it_must_be_deterministic():
    encoder = DINOv2(dict(embed_dims=8, num_layers=1, num_heads=2, feedforward_channels=8), (0,))
    table = encoder.vit.pos_embed
    table.data.normal_()
    images, pull = torch.randn(1, 3, 42, 70), torch.randn(1, 8, 3, 5)
    (output,) = encoder(images)
    expected = output, *torch.autograd.grad(output, table, pull)
    torch.use_deterministic_algorithms(True)
    try:
        with pretend_gpu():
            (output,) = encoder.to(DEVICE)(images.to(DEVICE))
            (gradient,) = torch.autograd.grad(output, encoder.vit.pos_embed, pull.to(DEVICE))
            assert_close((output.cpu(), gradient.cpu()), expected, rtol=1e-4, atol=1e-4)
    finally:
        torch.use_deterministic_algorithms(False)
