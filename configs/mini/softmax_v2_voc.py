_base_ = ['softmax_v2_camvid.py', '../_base_/datasets/voc_mini.py']

model = dict(decode_head=dict(num_classes=21))
train_dataloader = dict(dataset=_base_.voc_mini)
val_dataloader = test_dataloader = dict(dataset=_base_.voc_mini)
