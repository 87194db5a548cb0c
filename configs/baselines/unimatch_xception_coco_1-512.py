_base_ = [
    '../_base_/models/unimatch_xception.py',
    '../_base_/datasets/coco.py',
    '../_base_/schedules/sgd.py',
    '../_base_/runtime.py',
]

model = dict(decode_head=dict(num_classes=81))
_base_.train_dataloader.dataset.pipeline[2].crop_size = 513
train_dataloader = dict(dataset=dict(partner_crop=True))
optim_wrapper = dict(optimizer=dict(lr=0.004))
train_cfg = dict(epochs=30)
