_base_ = ['../hess/unimatchv2_dinov2-b_ade20k_1-64.py', '../_base_/published.py']

model = dict(
    decode_head=dict(evidence=dict(_base_.published_evidence, width=768), sampler=None),
    pseudo_filter=_base_.published_filter,
    ramp_steps=_base_.published_ramp,
)
bfloat16 = False
