_base_ = ['unimatchv2_dinov2-s_coco_1-512.py', '../_base_/models/dinov2_base.py']

model = _base_.base_sized
