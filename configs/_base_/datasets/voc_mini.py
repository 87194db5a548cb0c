import os

voc_mini = dict(data_root=os.environ.get('DATA_ROOT', '../shared/data/voc-mini'), metainfo='voc')
