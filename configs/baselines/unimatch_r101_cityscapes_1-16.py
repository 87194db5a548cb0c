_base_ = [
    '../_base_/models/unimatch_r101.py',
    '../_base_/datasets/cityscapes.py',
    '../_base_/schedules/sgd.py',
    '../_base_/runtime.py',
]

model = dict(
    decode_head=dict(num_classes=19, loss_decode=dict(type='OHEMCELoss')),
    pseudo_filter=dict(threshold=0.0),
    test_cfg=dict(mode='windows', crop_size=(801, 801), stride=(534, 534), edge='truncate'),
)
_base_.train_dataloader.dataset.pipeline[2].crop_size = 801
train_dataloader = dict(dataset=dict(partner_crop=True))
optim_wrapper = dict(optimizer=dict(lr=0.005), paramwise_cfg=None)
train_cfg = dict(epochs=240)
