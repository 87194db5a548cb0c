_base_ = 'unimatch_r101_pascal_1-16.py'

for semi_key in ('pseudo_filter', 'ema_decay', 'feature_perturbation'):
    _base_.model.pop(semi_key, None)
model = dict(type='RecipeEncoderDecoder')
train_dataloader = dict(dataset=dict(strong_views=0))
