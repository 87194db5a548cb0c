_base_ = ['unimatchv2_dinov2-s_pascal_1-16.py', '../_base_/models/dinov2_base.py']

model = _base_.base_sized
