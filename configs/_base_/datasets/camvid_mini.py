import os

_base_ = 'lists.py'

classes = 'sky building pole road pavement tree sign fence car pedestrian bicyclist'
source = dict(
    data_root=os.environ.get('DATA_ROOT', '../shared/data/camvid-mini'),
    metainfo=dict(classes=classes.split()),
)
train_dataloader = dict(dataset=dict(**source, labeled='splits/labeled.txt'))
val_dataloader = dict(dataset=dict(**source, ann_file='splits/val.txt'))
test_dataloader = val_dataloader
