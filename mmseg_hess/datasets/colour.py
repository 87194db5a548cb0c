"""torchvision's colour adjustments for ``(H, W, 3)`` uint8 BGR, on OpenCV's faster kernels."""

import cv2
import numpy as np


def brightness(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.convertScaleAbs(image, alpha=factor)


def contrast(image: np.ndarray, factor: float) -> np.ndarray:
    mean = cv2.mean(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY))[0]
    return cv2.addWeighted(image, factor, image, 0, (1 - factor) * mean)


def saturation(image: np.ndarray, factor: float) -> np.ndarray:
    return cv2.addWeighted(image, factor, greyscale(image), 1 - factor, 0)


def hue(image: np.ndarray, turn: float) -> np.ndarray:
    """``turn`` is a fraction of the colour circle."""
    hues, *others = cv2.split(cv2.cvtColor(image, cv2.COLOR_BGR2HSV_FULL))
    hues += np.uint8(round(turn * 256) % 256)  # wraps around, as the circle does
    return cv2.cvtColor(cv2.merge([hues, *others]), cv2.COLOR_HSV2BGR_FULL)


def greyscale(image: np.ndarray) -> np.ndarray:
    return cv2.cvtColor(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR)


ADJUSTMENTS = (brightness, contrast, saturation, hue)
