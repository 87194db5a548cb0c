optim_wrapper = dict(
    type='OptimWrapper',
    constructor='GroupedOptimWrapperConstructor',
    optimizer=dict(type='AdamW', lr=5e-6, weight_decay=0.01),
    paramwise_cfg=dict(custom_keys=dict(decode_head=dict(lr_mult=40))),
)
param_scheduler = dict(type='PolyLR', power=0.9, by_epoch=False)  # ends with the last step
train_cfg = dict(type='RecipeTrainLoop')
