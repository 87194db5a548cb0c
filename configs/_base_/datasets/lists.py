# Loaders over list files. A data set adds its root, lists and classes.
train_dataloader = dict(
    batch_size=None,  # for each process; None takes a share of total_batch_size
    batch_sampler=dict(type='SharedBatchSampler', total_batch_size=8),
    sampler=dict(type='TwoSourceSampler'),
    num_workers=4,
    dataset=dict(
        type='SemiDataset',
        pipeline=[
            dict(type='LoadImageFromFile'),
            dict(type='LoadMask'),
            dict(type='WeakView', crop_size=321),
            dict(type='PackSegInputs'),
        ],
    ),
)

test_pipeline = [dict(type='LoadImageFromFile'), dict(type='LoadMask'), dict(type='PackSegInputs')]
val_dataloader = dict(
    batch_size=1,
    num_workers=2,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='ListDataset', pipeline=test_pipeline),
)
test_dataloader = val_dataloader
val_evaluator = dict(type='ExactIoUMetric')
test_evaluator = val_evaluator

tta_model = dict(type='EvidentialTTAModel')
tta_pipeline = [
    dict(type='LoadImageFromFile'),
    dict(
        type='TestTimeAug',
        transforms=[
            [dict(type='Resize', scale_factor=scale) for scale in (0.75, 1.0, 1.25, 1.5)],
            [dict(type='RandomFlip', prob=prob) for prob in (0.0, 1.0)],
            [dict(type='LoadMask')],
            [dict(type='PackSegInputs')],
        ],
    ),
]
