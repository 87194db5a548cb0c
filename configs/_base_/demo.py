# What `mmseg-hess demo` trains: UniMatch V2's step on a small ResNet, from random weights.
_base_ = ['models/segmentor.py', 'datasets/lists.py', 'schedules/adamw.py', 'runtime.py']

model = dict(
    type='EvidentialUniMatch',
    backbone=dict(
        type='ResNet',
        depth=18,
        stem_channels=16,
        base_channels=16,
        num_stages=2,
        strides=(1, 2),
        dilations=(1, 1),
        out_indices=(0, 1),
    ),
    decode_head=dict(
        type='EvidentialDecodeHead',
        head=dict(
            type='UniMatchDeepLabHead',
            in_channels=(16, 32),
            channels=32,
            detail_channels=16,
            dilations=(2, 4),
            align_corners=False,
            num_classes=5,
        ),
    ),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
    ema_decay=0.95,
    feature_perturbation='complementary',
)

source = dict(
    data_root='work_dirs/demo/data',
    metainfo=dict(classes=('sky', 'ground', 'sun', 'tree', 'house')),
)
_base_.train_dataloader.dataset.pipeline[2].update(crop_size=64, scale_range=(0.7, 1.4))
train_dataloader = dict(
    num_workers=0,
    dataset=dict(
        **source,
        labeled='labeled.txt',
        # Hue is what tells these classes apart.
        strong_pipeline=[dict(type='StrongView', jitter=(0.5, 0.5, 0.5, 0.05), grey_prob=0)],
    ),
)
val_dataloader = dict(num_workers=0, dataset=dict(**source, ann_file='val.txt'))
test_dataloader = val_dataloader

optim_wrapper = dict(optimizer=dict(lr=0.005), paramwise_cfg=None)
train_cfg = dict(max_iters=300, val_interval=1000)
default_hooks = dict(logger=dict(interval=25), checkpoint=dict(save_best=None))
log_processor = dict(window_size=25)
