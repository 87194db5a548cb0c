_base_ = ['hess_v2_voc.py', '../_base_/published.py']

model = dict(
    decode_head=dict(evidence=_base_.published_evidence), pseudo_filter=_base_.published_filter
)
