# UniMatch V2 under AdamW, shrunk to fit two CPU cores.
_base_ = [
    '../_base_/models/unimatchv2_dinov2-s.py',
    '../_base_/datasets/voc_mini.py',
    '../_base_/schedules/adamw.py',
    '../_base_/runtime.py',
]

model = dict(backbone=dict(frozen=True), ema_decay=0.99)  # 0.996 lags half of so short a run
_base_.train_dataloader.dataset.pipeline[2].crop_size = 154
train_dataloader = dict(batch_sampler=dict(total_batch_size=4), num_workers=0)
val_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=1.5e-5))
train_cfg = dict(max_iters=600, val_interval=600)
