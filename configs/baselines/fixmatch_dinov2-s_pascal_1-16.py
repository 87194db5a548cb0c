_base_ = 'unimatchv2_dinov2-s_pascal_1-16.py'

model = dict(feature_perturbation=None)
train_dataloader = dict(dataset=dict(strong_views=1))
