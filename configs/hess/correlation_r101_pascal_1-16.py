# The first of the recipe's 80 epochs, then confidence against accuracy on the unlabelled images.
_base_ = 'unimatch_r101_pascal_1-16.py'

train_cfg = dict(epochs=1)
param_scheduler = dict(end=80 * 1311)
val_dataloader = dict(dataset=dict(ann_file='splits/92/unlabeled.txt'))
val_evaluator = [
    _base_.val_evaluator,
    dict(type='UncertaintyMetric', confidence='evidence'),
    dict(type='UncertaintyMetric'),
    dict(type='PseudoLabelMetric'),
]
