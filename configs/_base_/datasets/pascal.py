import os

_base_ = 'lists.py'

source = dict(data_root=os.environ.get('DATA_ROOT', 'data/pascal'), metainfo='voc')
train_dataloader = dict(dataset=dict(**source, labeled='splits/92/labeled.txt'))
val_dataloader = dict(dataset=dict(**source, ann_file='splits/val.txt'))
test_dataloader = val_dataloader
