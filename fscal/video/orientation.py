"""How a stored picture is turned and mirrored for display."""

from dataclasses import dataclass

import numpy as np
from av.video.frame import VideoFrame
from numpy.typing import NDArray

Box = tuple[float, float, float, float]  # left, top, right, bottom, as shares of the picture
WHOLE: Box = (0.0, 0.0, 1.0, 1.0)


@dataclass(frozen=True)
class Orientation:
    """Rows and columns are swapped first, then the result is mirrored."""

    transposed: bool = False
    mirrored_x: bool = False
    mirrored_y: bool = False

    @classmethod
    def of(cls, frame: VideoFrame) -> "Orientation":
        """From the display matrix, where FFmpeg also puts a photo's EXIF orientation."""
        matrix = frame.side_data.get("DISPLAYMATRIX")
        if matrix is None:
            return cls()
        # A stored (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
        return cls(True, c < 0, b < 0) if abs(b) > abs(a) else cls(False, a < 0, d < 0)

    def swap[T](self, first: T, second: T) -> tuple[T, T]:
        """Stored sizes from shown ones, or the reverse."""
        return (second, first) if self.transposed else (first, second)

    def stored_box(self, shown: Box) -> Box:
        left, top, right, bottom = shown
        if self.mirrored_x:
            left, right = 1 - right, 1 - left
        if self.mirrored_y:
            top, bottom = 1 - bottom, 1 - top
        return *self.swap(left, top), *self.swap(right, bottom)

    def upright(self, picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """A view of a stored [H, W, 3] picture."""
        if self.transposed:
            picture = picture.swapaxes(0, 1)
        return picture[:: -1 if self.mirrored_y else 1, :: -1 if self.mirrored_x else 1]
