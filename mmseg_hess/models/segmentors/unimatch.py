"""The semi-supervised step, of which UniMatch V1, V2 and FixMatch are settings."""

from collections.abc import Sequence
from typing import Any, Literal

import torch
import torch.nn.functional as F
from mmseg.models import CrossEntropyLoss
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from mmseg.utils import add_prefix
from torch import Tensor

from ...functional import complementary_masks, resize
from ..heads.contract import require_plain_head
from .recipe import RecipeEncoderDecoder
from .teacher import PARTS, MeanTeacher
from .views import Crops, PseudoLabels, UnlabeledBatch, collect_views, cutmix

Features = Sequence[Tensor]


@MODELS.register_module()
class UniMatch(RecipeEncoderDecoder):
    """An ``EncoderDecoder`` that also learns from its own confident softmax predictions.

    ``SemiDataset`` sets the number of strong views and the CutMix partner.

    Args:
        pseudo_filter: Decides which pseudo-labels teach. By default a ``SoftmaxFilter``.
        ema_decay: ``None`` takes pseudo-labels from the student itself (V1). A number takes them,
            and predictions, from a moving average of it (V2), which needs ``MeanTeacherHook``.
        feature_perturbation: ``'dropout'`` adds a stream that decodes the weak view with half of
            its channels dropped (V1). ``'complementary'`` gives the two strong views opposite
            halves of the channels (V2). ``None`` is FixMatch.
    """

    default_filter = 'SoftmaxFilter'

    def __init__(
        self,
        backbone: dict,
        decode_head: dict,
        pseudo_filter: dict | None = None,
        ema_decay: float | None = None,
        feature_perturbation: Literal['dropout', 'complementary'] | None = 'dropout',
        **kwargs: Any,
    ) -> None:
        super().__init__(backbone, decode_head, **kwargs)
        if feature_perturbation not in ('dropout', 'complementary', None):
            raise ValueError(
                f"feature_perturbation must be 'dropout', 'complementary' or None, "
                f'got {feature_perturbation!r}'
            )
        self.feature_perturbation = feature_perturbation
        self.pseudo_filter = MODELS.build(
            dict(type=self.default_filter) | dict(pseudo_filter or {})
        )
        self._adopt_head()
        reads_evidence = getattr(self.pseudo_filter, 'reads_evidence', self.is_evidential)
        if reads_evidence != self.is_evidential:
            raise TypeError(
                f'{type(self.pseudo_filter).__name__} cannot read the output of '
                f'{type(self).__name__}: use {self.default_filter}.'
            )
        self.teacher = None if ema_decay is None else MeanTeacher(self, ema_decay)

    def loss(self, inputs: Tensor, data_samples: list[SegDataSample]) -> dict[str, Tensor]:
        """Half the labelled loss, plus half the mean of the strong and the dropout stream.

        Args:
            inputs: The labelled images, ``(B, 3, H, W)``.
            data_samples: Their masks, and the unlabelled views.
        """
        batch = collect_views(data_samples, self.data_preprocessor)
        self._check_batch(batch)
        partner_labels = None
        if batch.partner is not None:
            partner_labels, _ = self._label(self._teach(batch.partner.weak), batch.partner)

        features, labeled, weak, dropped = self._labeled_and_weak(inputs, batch.own.weak)
        labels, statistics = self._label(weak, batch.own)
        images, mixed_labels = cutmix(batch, labels, partner_labels)
        streams = dict(loss_strong=self._unlabeled_loss(self._strong(images), mixed_labels))
        if dropped is not None:
            streams['loss_dropout'] = self._unlabeled_loss(dropped, labels)

        supervised = add_prefix(self.decode_head.loss_by_feat(labeled, data_samples), 'decode')
        if self.with_auxiliary_head:
            supervised |= self._auxiliary_head_forward_train(features, data_samples)
        return (
            {name: value / 2 if 'loss' in name else value for name, value in supervised.items()}
            | {name: value / (2 * len(streams)) for name, value in streams.items()}
            | statistics
        )

    def _labeled_and_weak(
        self, labeled: Tensor, weak: Tensor
    ) -> tuple[Features, Tensor, Tensor, Tensor | None]:
        """The labelled features; then outputs for labelled, weak, and weak under dropout."""
        with_dropout = self.feature_perturbation == 'dropout'
        if self.teacher is not None and not with_dropout:
            features = self.extract_feat(labeled)
            return features, self.decode_head(features), self._teach(weak), None

        count = len(labeled)
        features = decoder_input = self.extract_feat(torch.cat([labeled, weak]))
        if with_dropout:
            # The dropped labelled quarter has no loss, but the recipe's BatchNorm sees it.
            decoder_input = [torch.cat([maps, F.dropout2d(maps, 0.5)]) for maps in features]
        outputs = self.decode_head(decoder_input).split(count)
        return (
            [maps[:count] for maps in features],
            outputs[0],
            outputs[1] if self.teacher is None else self._teach(weak),
            outputs[3] if with_dropout else None,
        )

    def _strong(self, images: Tensor) -> Tensor:
        """``(V, B, 3, H, W)`` to ``(V * B, K, h, w)``."""
        features = self.extract_feat(images.flatten(0, 1))
        if self.feature_perturbation == 'complementary':
            # Levels of one width share a mask, as the four of a transformer do.
            masks = {
                width: complementary_masks(images.shape[1], width, images.device)
                for width in sorted({maps.shape[1] for maps in features})
            }
            features = [maps * masks[maps.shape[1]].to(maps.dtype) for maps in features]
        return self.decode_head(features)

    @torch.no_grad()
    def _teach(self, images: Tensor) -> Tensor:
        """``(B, 3, H, W)`` to ``(B, K, h, w)``, in eval mode."""
        if self.teacher is not None:
            return self.teacher.decode_head(self.teacher.extract_feat(images))
        was_training = self.training
        self.train(False)
        output = self._forward(images)
        self.train(was_training)
        # Weights that autocast cached without gradients would get none in the next pass either.
        torch.clear_autocast_cache()
        return output

    @torch.no_grad()
    def _label(self, output: Tensor, crops: Crops) -> tuple[PseudoLabels, dict[str, Tensor]]:
        # Reductions over the classes are several times faster with them innermost.
        output = output.float().contiguous(memory_format=torch.channels_last)
        output = resize(output, crops.unpadded.shape[-2:], self.align_corners)
        accepted = self.pseudo_filter(output) & crops.unpadded
        labels = PseudoLabels(output.max(1).indices, accepted, crops.unpadded)
        return labels, self._statistics(output, labels)

    def _unlabeled_loss(self, output: Tensor, labels: PseudoLabels) -> Tensor:
        """For each view, the sum over accepted pixels by the unpadded count; then their mean."""
        losses = self._pixel_losses(output, labels.label.flatten(0, -3)).view_as(labels.label)
        view = (-3, -2, -1)
        return ((losses * labels.accepted).sum(view) / labels.unpadded.sum(view).clamp(1)).mean()

    def _pixel_losses(self, output: Tensor, label: Tensor) -> Tensor:
        """``(N, K, h, w)`` and ``(N, H, W)`` to ``(N, H, W)``."""
        logits = resize(output, label.shape[-2:], self.align_corners)
        return F.cross_entropy(logits, label, reduction='none')

    def _statistics(self, output: Tensor, labels: PseudoLabels) -> dict[str, Tensor]:
        return dict(accepted=labels.accepted.sum() / labels.unpadded.sum().clamp(1))

    def _adopt_head(self) -> None:
        if self.is_evidential:
            raise TypeError('An EvidentialDecodeHead needs EvidentialUniMatch, not UniMatch.')
        require_plain_head(self.decode_head, 'UniMatch')
        # MMSeg's default counts ignored pixels in the mean, which would shrink the labelled half.
        # With class weights it leaves them out already.
        for loss in self.decode_head.loss_decode.modules():
            if isinstance(loss, CrossEntropyLoss) and loss.class_weight is None:
                loss.avg_non_ignore = True

    def _check_batch(self, batch: UnlabeledBatch) -> None:
        if self.feature_perturbation == 'complementary' and len(batch.own.strong) != 2:
            raise ValueError(
                f"feature_perturbation='complementary' needs strong_views=2 in SemiDataset, "
                f'got {len(batch.own.strong)}'
            )
        if self.teacher is not None and not self.teacher.has_updater:
            raise RuntimeError(
                "Nothing updates the teacher: add dict(type='MeanTeacherHook') to custom_hooks."
            )

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        network = self if self.teacher is None else self.teacher
        features = network.extract_feat(inputs)
        return network.decode_head.predict(features, batch_img_metas, self.test_cfg)

    def init_weights(self) -> None:
        super().init_weights()
        if self.teacher is not None:
            self.teacher.follow(self, step=0)

    def _load_from_state_dict(self, state_dict: dict, prefix: str, *args: Any) -> None:
        """A checkpoint without a teacher fills it with the student."""
        has_teacher = any(key.startswith(f'{prefix}teacher.') for key in state_dict)
        if self.teacher is not None and not has_teacher:
            parts = tuple(f'{prefix}{part}.' for part in PARTS)
            for key in [key for key in state_dict if key.startswith(parts)]:
                state_dict[f'{prefix}teacher.{key.removeprefix(prefix)}'] = state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, *args)
