_base_ = 'unimatch_r101_pascal_1-16.py'

model = dict(decode_head=dict(evidence=dict(_delete_=True, type='ExclusiveEvidence')))
