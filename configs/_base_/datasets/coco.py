import os

_base_ = 'unrotated.py'

source = dict(data_root=os.environ.get('DATA_ROOT', 'data/coco'), metainfo='coco')
train_dataloader = dict(dataset=dict(**source, labeled='splits/1_512/labeled.txt'))
val_dataloader = dict(dataset=dict(**source, ann_file='splits/val.txt'))
test_dataloader = val_dataloader
