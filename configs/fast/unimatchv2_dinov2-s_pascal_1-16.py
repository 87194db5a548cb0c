# Without a backward pass through the encoder. docs/performance.md says what that saves.
_base_ = '../hess/unimatchv2_dinov2-s_pascal_1-16.py'

model = dict(backbone=dict(frozen=True))
