_base_ = '../baselines/unimatchv2_dinov2-s_pascal_1-16.py'

model = dict(
    type='EvidentialUniMatch',
    decode_head=dict(
        _delete_=True,
        type='EvidentialDecodeHead',
        head=_base_.model.decode_head,
        loss_decode=dict(type='DirichletCELoss'),
        evidence=dict(type='HyperEvidenceProjector'),
    ),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
)
