_base_ = 'lists.py'

# For masks that lie on the stored pixels, whatever rotation a photograph's EXIF asks for.
_base_.train_dataloader.dataset.pipeline[0].color_type = 'color_ignore_orientation'
_base_.val_dataloader.dataset.pipeline[0].color_type = 'color_ignore_orientation'
_base_.test_dataloader.dataset.pipeline[0].color_type = 'color_ignore_orientation'
_base_.tta_pipeline[0].color_type = 'color_ignore_orientation'
