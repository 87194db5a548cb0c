_base_ = 'softmax_v2_voc.py'

model = dict(
    type='EvidentialUniMatch',
    decode_head=dict(
        _delete_=True,
        type='EvidentialDecodeHead',
        head=_base_.model.decode_head,
        evidence=dict(type='HyperEvidenceProjector'),
        loss_decode=dict(type='DirichletCELoss'),
    ),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
)
