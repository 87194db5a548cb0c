_base_ = 'unimatchv2_dinov2-s_pascal_1-16.py'

for semi_key in ('pseudo_filter', 'ema_decay', 'feature_perturbation'):
    _base_.model.pop(semi_key, None)
model = dict(type='RecipeEncoderDecoder')
train_dataloader = dict(batch_sampler=dict(total_batch_size=32), dataset=dict(strong_views=0))
# The recipe doubles the batch, and repeats the list to 3,000 images for each of 60 epochs.
train_cfg = dict(max_iters=60 * 93, val_interval=93)
