_base_ = 'softmax_v1_camvid.py'

head = dict(_base_.model.decode_head, loss_decode=None)
model = dict(
    type='EvidentialUniMatch',
    decode_head=dict(_delete_=True, type='EvidentialDecodeHead', head=head),
    pseudo_filter=dict(_delete_=True, type='UncertaintyFilter'),
)
