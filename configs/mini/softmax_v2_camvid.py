# UniMatch V2 under AdamW, shrunk to fit two CPU cores.
_base_ = [
    '../_base_/models/unimatchv2_dinov2-s.py',
    '../_base_/datasets/camvid_mini.py',
    '../_base_/schedules/adamw.py',
    '../_base_/runtime.py',
]

model = dict(
    backbone=dict(frozen=True),
    # In so short a run, this learns far more than DPT does.
    decode_head=dict(
        _delete_=True,
        type='SegformerHead',
        in_channels=[384] * 4,
        in_index=[0, 1, 2, 3],
        channels=96,
        num_classes=11,
        dropout_ratio=0,
        norm_cfg=dict(type='SyncBN'),
        loss_decode=dict(type='CrossEntropyLoss', avg_non_ignore=True),
    ),
    ema_decay=0.99,  # 0.996 would lag by half of the run
)
_base_.train_dataloader.dataset.pipeline[2].crop_size = 126
train_dataloader = dict(batch_sampler=dict(total_batch_size=4), num_workers=0)
val_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=0.009), paramwise_cfg=None)
train_cfg = dict(max_iters=400, val_interval=400)
