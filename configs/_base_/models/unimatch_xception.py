_base_ = 'unimatch_r101.py'

model = dict(backbone=dict(_delete_=True, type='Xception65', pretrained='timm/xception65.tf_in1k'))
