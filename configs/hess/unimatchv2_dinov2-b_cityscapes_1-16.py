_base_ = '../baselines/unimatchv2_dinov2-b_cityscapes_1-16.py'

model = dict(
    type='EvidentialUniMatch',
    decode_head=dict(
        _delete_=True,
        type='EvidentialDecodeHead',
        head=dict(_base_.model.decode_head, loss_decode=None),
        loss_decode=dict(type='OHEMDirichletLoss'),
        evidence=dict(type='HyperEvidenceProjector'),
    ),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
)
