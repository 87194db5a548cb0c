# What changes in a UniMatch V2 model from DINOv2 small to base.
base_sized = dict(
    backbone=dict(arch='base', pretrained='timm/vit_base_patch14_dinov2.lvd142m'),
    decode_head=dict(in_channels=768, channels=128, level_channels=(96, 192, 384, 768)),
)
