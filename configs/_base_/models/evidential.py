# What turns a softmax UniMatch into HESS. A config adds the head to wrap as `decode_head.head`.
evidential = dict(
    type='EvidentialUniMatch',
    decode_head=dict(
        _delete_=True,
        type='EvidentialDecodeHead',
        loss_decode=dict(type='DirichletCELoss'),
        evidence=dict(type='HyperEvidenceProjector'),
    ),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
)
bfloat16 = True  # for training, where the device has it
