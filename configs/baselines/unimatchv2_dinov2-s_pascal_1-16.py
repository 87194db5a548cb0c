_base_ = [
    '../_base_/models/unimatchv2_dinov2-s.py',
    '../_base_/datasets/pascal.py',
    '../_base_/schedules/adamw.py',
    '../_base_/runtime.py',
]

_base_.train_dataloader.dataset.pipeline[2].crop_size = 518
train_dataloader = dict(batch_sampler=dict(total_batch_size=16))
train_cfg = dict(epochs=60)
