_base_ = '../baselines/unimatch_r101_cityscapes_1-16.py'

model = dict(
    type='EvidentialUniMatch',
    decode_head=dict(
        _delete_=True,
        type='EvidentialDecodeHead',
        head=dict(_base_.model.decode_head, loss_decode=None),
        loss_decode=dict(type='OHEMDirichletLoss'),
        evidence=dict(type='HyperEvidenceProjector'),
    ),
    # The recipe sets no softmax threshold, so only uncertainty filters here.
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter', min_probability=0.0),
)
