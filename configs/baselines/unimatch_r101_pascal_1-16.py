_base_ = [
    '../_base_/models/unimatch_r101.py',
    '../_base_/datasets/pascal.py',
    '../_base_/schedules/sgd.py',
    '../_base_/runtime.py',
]

train_dataloader = dict(dataset=dict(partner_crop=True))
train_cfg = dict(epochs=80)
