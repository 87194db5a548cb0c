_base_ = 'unimatch_r101_pascal_1-16.py'

model = dict(feature_perturbation=None)
train_dataloader = dict(dataset=dict(strong_views=1))
