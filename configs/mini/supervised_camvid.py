_base_ = 'softmax_camvid.py'

for semi_key in ('pseudo_filter', 'ema_decay', 'feature_perturbation'):
    _base_.model.pop(semi_key, None)
model = dict(type='RecipeEncoderDecoder')
train_dataloader = dict(
    sampler=dict(type='InfiniteSampler'),
    dataset=dict(
        _delete_=True,
        type='ListDataset',
        ann_file=_base_.train_dataloader.dataset.labeled,
        pipeline=_base_.train_dataloader.dataset.pipeline,
        **_base_.source,
    ),
)
