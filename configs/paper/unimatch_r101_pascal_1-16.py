_base_ = ['../hess/unimatch_r101_pascal_1-16.py', '../_base_/published.py']

model = dict(
    decode_head=dict(evidence=_base_.published_evidence, sampler=None),
    pseudo_filter=_base_.published_filter,
    ramp_steps=_base_.published_ramp,
)
bfloat16 = False
