"""The one way from an image to a prediction, for validation, tests and deployment alike."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import cached_property, lru_cache
from itertools import groupby
from typing import Any

import torch
from mmseg.models import EncoderDecoder, SegDataPreProcessor
from mmseg.registry import MODELS
from mmseg.structures import SegDataSample
from torch import Tensor

from ...functional import nearest_multiple, resize
from ...functional.fast_layers import fast_layers
from ...functional.framing import Framing
from ...functional.rows import Rows, blended
from ..heads import OutputKind, output_kind
from ..heads.cascade import CascadeHead
from ..heads.contract import is_plain_head
from .network import PredictingNetwork, plain_network, predicts_like, without_downloads
from .results import store_result

PREFIXES_KEY = 'predicting_prefixes'
_BATCH_PIXELS = 2**18  # small windows go through the network together
_ACCELERATOR_BATCH_PIXELS = 2**21
_CACHED_VALUES = 2**25  # within this, reading an output twice runs the network once
_MANY_CLASSES = 16  # from here, resizing is faster with the classes innermost


@MODELS.register_module()
class RecipeEncoderDecoder(EncoderDecoder):
    """An ``EncoderDecoder`` that predicts in bounded memory, and reads more from ``test_cfg``.

    - ``mode='windows'``, with ``crop_size``, ``stride`` and ``edge``, averages probabilities
      where MMSeg's ``'slide'`` averages logits. Both average evidence.
    - ``shrink=n`` shows the network the image n times smaller, and ``pixels=n`` with about n
      pixels. ``size_multiple=n`` rounds the sides.

    ``decode_head`` may be a cascade's list, and ``num_stages`` is then taken but not needed.
    To predict differently, a subclass overrides ``extract_feat`` or ``window_output``.
    """

    # Where a checkpoint has the weights that predict. The first that has a weight gives it.
    predicting_prefixes: tuple[str, ...] = ('',)

    def __init__(self, *args: Any, num_stages: int | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        Framing.of(self.test_cfg)  # a mistake must not wait for the first validation

    def _init_decode_head(self, decode_head: Any) -> None:
        if isinstance(decode_head, list | tuple):
            decode_head = dict(type=CascadeHead, stages=decode_head)
        super()._init_decode_head(decode_head)

    @classmethod
    def predicting_network(cls, config: Mapping[str, Any]) -> PredictingNetwork:
        """The part of the segmentor of ``config`` that predicts, without what only trains."""
        if predicts_like(cls, RecipeEncoderDecoder):
            return plain_network(config, cls.predicting_prefixes)
        return PredictingNetwork(without_downloads(config), ('',), parts=None)

    @property
    def output_kind(self) -> OutputKind:
        return output_kind(self.decode_head)

    @property
    def is_evidential(self) -> bool:
        return self.output_kind.is_evidential

    @property
    def predictor(self) -> Any:
        """The network that makes predictions."""
        return self

    @property
    def framing(self) -> Framing:
        return Framing.of(self.test_cfg)

    @property
    def normalises_by_pixel(self) -> bool:
        """Whether normalising may wait for the windows, which spares a large image in floats."""
        preprocessor = self.data_preprocessor
        return type(preprocessor) is SegDataPreProcessor and not preprocessor.test_cfg

    def test_step(self, data: dict) -> list[SegDataSample]:
        images, device = data['inputs'], self.data_preprocessor.device
        samples = data.get('data_samples') or [SegDataSample() for _ in images]
        return [
            self._store(sample.to(device), self.image_output(image, sample))
            for image, sample in zip(images, samples, strict=True)
        ]

    val_step = test_step

    def predict(
        self, inputs: Tensor, data_samples: list[SegDataSample] | None = None
    ) -> list[SegDataSample]:
        samples = data_samples or [SegDataSample() for _ in inputs]
        return [
            self._store(sample, self._restored(self._output(image[None], self.framing), sample))
            for image, sample in zip(inputs, samples, strict=True)
        ]

    def inference(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        """Normalised ``(B, 3, H, W)`` to logits or evidence, ``(B, K, H, W)``."""
        return torch.cat([self._output(image[None], self.framing).whole() for image in inputs])

    def encode_decode(self, inputs: Tensor, batch_img_metas: list[dict]) -> Tensor:
        features = self.predictor.extract_feat(inputs)
        return self.predictor.decode_head.predict(features, batch_img_metas, self.test_cfg)

    def image_output(self, image: Tensor, sample: SegDataSample, tile: int | None = None) -> Rows:
        """What the test pipeline packed, ``(3, h, w)``, to the output at the file's own size."""
        framing = self.framing if tile is None else self.framing.tiled(tile)
        if self.normalises_by_pixel:
            images = image[None].to(self.data_preprocessor.device)
            return self._restored(self._output(images, framing, self.normalised), sample)
        batch = self.data_preprocessor(dict(inputs=[image], data_samples=[sample]), False)
        return self._restored(self._output(batch['inputs'], framing), batch['data_samples'][0])

    def normalised(self, images: Tensor) -> Tensor:
        """``(B, 3, H, W)`` BGR from 0 to 255, as the network takes it."""
        return self.data_preprocessor(dict(inputs=list(images)), False)['inputs']

    def window_output(self, windows: Tensor) -> Tensor:
        """Normalised ``(B, 3, H, W)`` to ``(B, K, h, w)``, at the head's own resolution."""
        head = self.predictor.decode_head
        with _same_draws() if self._draws_at_random else nullcontext():
            if self.is_evidential or is_plain_head(head):
                output = head(self.predictor.extract_feat(windows))
            else:
                output = self.encode_decode(windows, [dict(img_shape=windows.shape[-2:])])
        if self.out_channels == 1:  # a sigmoid is a softmax against its threshold
            threshold = torch.tensor(head.threshold).logit().item()
            output = torch.cat([torch.full_like(output, threshold), output], 1)
        return output.float()

    @cached_property
    def _draws_at_random(self) -> bool:
        """SegNeXt's head starts its matrix decomposition at random, even when it predicts."""
        return any(getattr(module, 'rand_init', False) for module in self.decode_head.modules())

    def _output(
        self, image: Tensor, framing: Framing, normalise: Callable[[Tensor], Tensor] | None = None
    ) -> Rows:
        """``(1, 3, H, W)`` to an output of that size. Windows run when their rows are read."""
        resized = framing.resize(image, self.align_corners)
        down, across = framing.spans(torch.tensor(resized.shape[-2:]))
        rows, columns = down.pairs(), across.pairs()

        # A strip reads the bands that overlap it, and the next strip must still find them.
        overlapping = int((down.weights > 0).sum(0).max())
        band_values = self.num_classes * rows[0][1] * sum(right - left for left, right in columns)

        batch_pixels = _ACCELERATOR_BATCH_PIXELS
        # On a CPU, batches round differently, and gain little on large windows.
        if image.device.type == 'cpu':
            batch_pixels = _BATCH_PIXELS if framing.edge == 'blend' else 0
        batch_pixels *= not self._draws_at_random

        @lru_cache(max(overlapping + 1, _CACHED_VALUES // band_values))
        @torch.no_grad()
        def band(index: int) -> list[Rows]:
            crops = [resized[0, :, slice(*rows[index]), left:right] for left, right in columns]
            windows = []
            for shape, group in groupby(crops, lambda crop: crop.shape):
                alike, count = list(group), max(batch_pixels // shape[1:].numel(), 1)
                for first in range(0, len(alike), count):
                    batch = torch.stack(alike[first : first + count])
                    windows += self._windows(normalise(batch) if normalise else batch, framing)
            return windows

        output = blended(band, down, across)
        if framing.averages_votes:
            output = output.mapped(self.output_kind.from_votes)
        return output.resized(image.shape[-2:], self.align_corners and not framing.antialias)

    def _windows(self, batch: Tensor, framing: Framing) -> list[Rows]:
        """Normalised ``(N, 3, H, W)`` to what each window adds to the mean, at its own size."""
        size, corners = batch.shape[-2:], self.align_corners
        fitted = nearest_multiple(size, framing.size_multiple)
        batch = batch if fitted == size else resize(batch, fitted, corners)
        with fast_layers(batch.device):
            outputs = self.window_output(batch)
        is_many = outputs.shape[1] >= _MANY_CLASSES
        layout = torch.channels_last if is_many else torch.contiguous_format
        windows = [
            Rows.of(output).resized(fitted, corners).resized(size, corners)
            for output in outputs.contiguous(memory_format=layout).split(1)
        ]
        if framing.averages_votes:
            return [window.mapped(self.output_kind.to_vote) for window in windows]
        return windows

    def _restored(self, output: Rows, sample: SegDataSample) -> Rows:
        """Undoes the padding, flip and resizing of the test pipeline, as MMSeg does."""
        padding = sample.get('img_padding_size', sample.get('padding_size', (0, 0, 0, 0)))
        output = output.unpadded(*map(int, padding))
        if sample.get('flip'):
            output = output.flipped(vertically=sample.flip_direction == 'vertical')
        size = sample.get('ori_shape', (output.height, output.width))
        return output.resized(size[:2], self.align_corners)

    def _store(self, sample: SegDataSample, output: Rows) -> SegDataSample:
        classes, device = max(self.out_channels, 2), self.data_preprocessor.device
        shape = classes, output.height, output.width
        return store_result(sample, lambda: output.strips(classes, device), shape)


@contextmanager
def _same_draws() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        yield


def network_of(config: Mapping[str, Any]) -> PredictingNetwork | None:
    """What the segmentor of ``config`` predicts with, if its class is known and can say."""
    segmentor = config.get('type')
    segmentor = MODELS.get(segmentor) if isinstance(segmentor, str) else segmentor
    if hasattr(segmentor, 'predicting_network'):
        return segmentor.predicting_network(config)  # type: ignore[union-attr]
    return plain_network(config) if segmentor and predicts_like(segmentor, EncoderDecoder) else None


def network_meta(config: Mapping[str, Any]) -> dict[str, Any]:
    """What a checkpoint must record to predict in a process that lacks its segmentor's class."""
    network = network_of(config)
    is_plain = network is not None and network == plain_network(config, network.prefixes)
    return {PREFIXES_KEY: list(network.prefixes)} if network and is_plain else {}
