# UniMatch V1 under SGD, shrunk to fit two CPU cores.
_base_ = [
    '../_base_/models/unimatch_r101.py',
    '../_base_/datasets/camvid_mini.py',
    '../_base_/schedules/sgd.py',
    '../_base_/runtime.py',
]

model = dict(
    backbone=dict(
        pretrained='timm/resnet18.a1_in1k',
        depth=18,
        deep_stem=False,
        stem_channels=64,
        num_stages=3,
        strides=(1, 2, 2),
        dilations=(1, 1, 1),
        out_indices=(0, 2),
    ),
    decode_head=dict(
        in_channels=(64, 256), channels=64, detail_channels=32, dilations=(1, 2, 3), num_classes=11
    ),
)
_base_.train_dataloader.dataset.pipeline[2].crop_size = 128
train_dataloader = dict(
    batch_sampler=dict(total_batch_size=4), num_workers=0, dataset=dict(partner_crop=True)
)
val_dataloader = dict(num_workers=0)
optim_wrapper = dict(optimizer=dict(lr=0.005))
train_cfg = dict(max_iters=500, val_interval=500)
