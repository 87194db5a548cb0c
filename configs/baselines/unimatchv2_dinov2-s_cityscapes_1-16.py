_base_ = [
    '../_base_/models/unimatchv2_dinov2-s.py',
    '../_base_/datasets/cityscapes.py',
    '../_base_/schedules/adamw.py',
    '../_base_/runtime.py',
]

model = dict(
    decode_head=dict(num_classes=19, loss_decode=dict(type='OHEMCELoss')),
    test_cfg=dict(mode='windows', crop_size=(798, 798), stride=(532, 532), edge='shift'),
)
_base_.train_dataloader.dataset.pipeline[2].crop_size = 798
train_cfg = dict(epochs=180)
